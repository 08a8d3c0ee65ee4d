"""A request's messages, with what each one is and does."""

from leadline.fit.history.history import History
from leadline.fit.history.notes import Event
from leadline.fit.history.signs import is_acknowledgement
from leadline.fit.history.units import Unit
from leadline.fit.history.voices import is_tool_output
from leadline.fit.history.weighed import leading
from leadline.fit.history.weights import Scale

__all__ = ["Event", "History", "Scale", "Unit", "is_acknowledgement", "is_tool_output", "leading"]
