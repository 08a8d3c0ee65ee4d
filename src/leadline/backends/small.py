"""Requests so small that a change in their model's facts wouldn't change what is sent."""

from leadline.conversation import Request

_SMALL_TOKENS = 1024
"""The most that a prompt and its reply's cap may come to, for the window not to matter."""
SMALL_SECONDS = 600
"""How long a model's facts are trusted for such a request."""
_MOST_PER_MESSAGE = 16
"""Tokens that a template puts around a message."""


def is_small(request: Request, window: int) -> bool:
    """Whether the same bytes would be sent in any likely window, at a token a byte."""
    messages, room = request.messages, min(_SMALL_TOKENS, window // 2)
    if not (messages and request.max_tokens) or request.tools or len(messages) > room:
        return False
    if any(m.calls or m.thinking or m.attachments or len(m.text) > room for m in messages):
        return False
    prompt = sum(len(message.text.encode()) + _MOST_PER_MESSAGE for message in messages)
    return prompt + request.max_tokens <= room
