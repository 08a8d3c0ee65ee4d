"""A request's messages, with what each one is and does."""

from leadline.fit.history.history import Event, History
from leadline.fit.history.units import Unit
from leadline.fit.history.voices import is_tool_output
from leadline.fit.history.weights import Scale

__all__ = ["Event", "History", "Scale", "Unit", "is_tool_output"]
