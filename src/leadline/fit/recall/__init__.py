"""Choosing the text that comes back: for a turn, for a step, and inside a message that is cut."""
