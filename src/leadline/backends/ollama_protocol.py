"""Moved to `leadline.backends.ollama.protocol`."""

from leadline.backends.ollama.protocol import CHAT, encode

__all__ = ["CHAT", "encode"]
