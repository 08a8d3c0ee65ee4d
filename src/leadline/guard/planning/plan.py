"""What has been decided for one request."""

from collections.abc import Sequence

from msgspec import Struct

from leadline.backends import Model
from leadline.conversation import Flag, Receipt, Request
from leadline.fit import Rendered, Room
from leadline.guard.settings import Settings


class Prepared(Struct, frozen=True):
    """A request and the facts about it, before fitting."""

    request: Request
    """It has the settings applied, and its system text tidied."""
    model: Model
    room: Room
    settings: Settings
    reserve: int
    safe_depth: int | None
    flags: list[Flag]


class Plan(Struct, frozen=True):
    prepared: Request
    """The request with the settings applied and its system text tidied, before fitting."""
    forwarded: Request
    receipt: Receipt
    model: Model
    room: Room
    settings: Settings
    reserve: int
    safe_depth: int | None
    window_limits: bool
    """The reply would meet the window's end before any cap of the client's."""
    rendered: Rendered | None = None
    sizes: Sequence[int] = ()
    """The tokens of each message of `prepared`."""
