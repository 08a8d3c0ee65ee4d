"""Moved to `Backend.beside`."""

from leadline.backends.ollama.loading import beside

__all__ = ["beside"]
