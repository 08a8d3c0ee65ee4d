"""Knows the requests of programs that are better off without a reading.

An agent can read again for itself, and a reading would lose its next action.
"""

import re
from collections.abc import Sequence

from leadline.conversation import Message, Request
from leadline.fit.document.instruction import Split
from leadline.fit.history import is_tool_output
from leadline.fit.history.voices import own_words
from leadline.fit.history.written import written_action

_REACH = 20_000
_ACTION_FORMAT = re.compile(r"```|</\w+>|^Action:", re.MULTILINE)
_ASKS_FOR_ACTIONS = re.compile(
    r"\b(?:one|single)\W+(?:\w+\W+){0,3}?(?:tool|command|action)\b|^Observation:"
    r"|\bSEARCH/REPLACE\b|\b(?:file listing|unified diff|diff format|edit format)",
    re.IGNORECASE | re.MULTILINE,
)
_HANDED_OVER = re.compile(r"^<(?:document|source|context|attach|paste|text|article)", re.I | re.M)
_CHORE = re.compile(r"\b(?:title|tags|follow-up|search quer|emoji|autocomplet)", re.IGNORECASE)
_CHORE_REACH = 400
_SPEAKER = re.compile(r"^\W{0,3}(?:user|assistant|human|ai):", re.IGNORECASE | re.MULTILINE)


def is_chore(text: str) -> bool:
    """Whether a chat window is quoting its own chat, to get a title or tags for it."""
    ends = text[:_CHORE_REACH], text[-_CHORE_REACH:]
    return any(map(_CHORE.search, ends)) and _SPEAKER.search(text, 0, _REACH) is not None


def acts_in_text(first: Message) -> bool:
    """Whether system text shows how to write an action or an edit, and asks for them."""
    text = first.text[:_REACH] if first.role == "system" else ""
    return bool(_ACTION_FORMAT.search(text) and _ASKS_FOR_ACTIONS.search(text))


def is_output(messages: Sequence[Message], turn: range) -> bool:
    """Whether a run of user messages is a tool's output, or an agent has since gone to work."""
    if any(message.calls for message in messages[turn.start :]):
        return True
    if is_tool_output(messages, turn.start) or is_tool_output(messages, len(messages) - 1):
        return True
    return acts_in_text(messages[0]) and any(m.role == "assistant" for m in messages[: turn.start])


def may_be_an_agents(request: Request, turn: range, found: Split) -> bool:
    """Whether a turn may be an agent's task or its output, and so is better not read in parts."""
    messages = request.messages
    if acts_in_text(messages[0]):
        return True
    before = messages[max(0, turn.start - 1)]
    if before.role == "tool":
        return True
    if before.role == "assistant" and not found.sure and written_action(before.text):
        return True
    # An agent's client wraps rule files and the like around the person's words.
    longest = max((messages[index] for index in turn), key=lambda message: len(message.text))
    if not request.tools or _HANDED_OVER.search(longest.text, 0, _REACH):
        return False
    return 2 * len(own_words(longest)) < len(longest.text)
