"""Lets long work in a thread stop early, once nobody waits for its result."""

from contextvars import ContextVar
from threading import Event

given_up: ContextVar[Event | None] = ContextVar("given_up", default=None)
"""Whoever starts the work puts an event here, and sets the event to stop it."""


class Abandoned(Exception):
    pass


def checkpoint() -> None:
    """Raise `Abandoned` if the work that is running has been given up."""
    if (event := given_up.get()) and event.is_set():
        raise Abandoned
