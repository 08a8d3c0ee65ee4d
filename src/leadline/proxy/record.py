"""What is known of a request once it is over."""

from collections.abc import Callable

from msgspec import Struct

from leadline.conversation import Receipt, TooLong, Usage


class Record(Struct, kw_only=True):
    """The receipt's flags and checks may quote a reply. Nothing else here holds any text."""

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
    too_long: TooLong | None = None
    """The refusal, with its sizes, of a prompt that couldn't be fitted."""
    safe_depth: int | None = None
    usage: Usage | None = None
    fit_seconds: float | None = None
    """From the request's arrival until it was fitted, a model's loading included."""
    first_piece_seconds: float | None = None
    seconds: float = 0


Observer = Callable[[Record], None]
"""Called on the event loop, so it must not wait or raise."""
