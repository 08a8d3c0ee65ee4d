"""Knows an agent, which can read again for itself, and whose next action a reading would lose."""

import re
from collections.abc import Sequence

from leadline.conversation import Message

_REACH = 20_000
_ACTION_FORMAT = re.compile(r"```|</\w+>|^Action:", re.MULTILINE)
_ONE_AT_A_TIME = re.compile(
    r"\b(?:one|single)\W+(?:\w+\W+){0,3}?(?:tool|command|action)\b|^Observation:",
    re.IGNORECASE | re.MULTILINE,
)


def acts_in_text(first: Message) -> bool:
    """Whether system text shows how to write an action, and asks for one at a time."""
    text = first.text[:_REACH] if first.role == "system" else ""
    return bool(_ACTION_FORMAT.search(text) and _ONE_AT_A_TIME.search(text))


def is_output(messages: Sequence[Message], turn: range) -> bool:
    """Whether a run of user messages is a tool's output, or an agent has since gone to work."""
    if any(message.calls for message in messages[turn.start :]):
        return True
    return acts_in_text(messages[0]) and turn.start > 1
