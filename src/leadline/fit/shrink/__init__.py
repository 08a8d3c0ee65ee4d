"""Cutting a text, a call or a message down to a size."""
