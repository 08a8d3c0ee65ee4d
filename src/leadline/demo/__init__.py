"""The demo: one over-long conversation, sent straight to a server and then through the guard."""

from leadline.demo.trial import Answer, Side, Trial, demo_engine, prepare

__all__ = ["Answer", "Side", "Trial", "demo_engine", "prepare"]
