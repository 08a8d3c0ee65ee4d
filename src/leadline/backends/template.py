"""Moved to `leadline.backends.counting`."""

from leadline.backends.counting import Template

__all__ = ["Template"]
