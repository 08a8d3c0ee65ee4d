"""Moved to `leadline.backends.openai.protocol`."""

from leadline.backends.openai.protocol import CHAT, encode

__all__ = ["CHAT", "encode"]
