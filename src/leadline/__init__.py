"""Leadline keeps requests to local models inside the context they can really use."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from leadline.library import (
        FittedMessages,
        LeadlineError,
        Receipt,
        Settings,
        TooLong,
        fit_messages,
    )

__all__ = ["FittedMessages", "LeadlineError", "Receipt", "Settings", "TooLong", "fit_messages"]


def __getattr__(name: str) -> object:
    """The library is imported on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'leadline' has no attribute {name!r}")
    return getattr(import_module("leadline.library"), name)
