"""The account of a warm-up."""

from msgspec import Struct


class Warmed(Struct, frozen=True):
    """What the server read ahead of a request, while it was idle."""

    tokens: int
    seconds: float
    hit: bool
    """Whether the request's prompt began as was guessed."""
