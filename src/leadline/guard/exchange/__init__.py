"""Sends a planned request to its server, tries again if need be, and checks the reply."""

from leadline.guard.exchange.answer import Answer
from leadline.guard.exchange.exchange import Exchange, Runner

__all__ = ["Answer", "Exchange", "Runner"]
