"""What is known of a request as it runs, and once it is over."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from leadline.conversation import Receipt, Request, TooLong, Usage
from leadline.conversation.warmed import Warmed


class Record(Struct, kw_only=True):
    """`request` holds the prompt, and the receipt's flags and checks may quote a reply. So an
    observer doesn't keep a record once the request is over."""

    id: str
    started: float
    """Seconds since the epoch."""
    route: str
    model: str = ""
    stream: bool = False
    status: int = 200
    """The status that the outcome stands for, even in a stream. 499 if the client hung up."""
    error: str = ""
    """The error's code."""
    receipt: Receipt | None = None
    request: Request | None = None
    """The request as it was fitted, or as it was decoded if it wasn't."""
    sizes: Sequence[int] = ()
    """The tokens of each of its messages, if they were counted."""
    too_long: TooLong | None = None
    """The refusal, with its sizes, of a prompt that couldn't be fitted."""
    safe_depth: int | None = None
    warmed: Warmed | None = None
    usage: Usage | None = None
    fit_seconds: float | None = None
    """From the request's arrival until it was fitted, a model's loading included."""
    first_piece_seconds: float | None = None
    seconds: float = 0


class Observer(Protocol):
    """Its methods are called on the event loop, so they must not wait or raise."""

    def begin(self, record: Record) -> None:
        """A request has arrived."""

    def observe(self, record: Record) -> None:
        """A request is over."""
