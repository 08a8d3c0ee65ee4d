"""A raw prompt that is a chat, as role-play front ends send it: standing text, and then turns."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from leadline.conversation import Message

_TEMPLATE_LABEL = re.compile(
    r"<\|im_start\|>\w+\n|<\|start_(?:header_id|of_role)\|>\w+<\|end_(?:header_id|of_role)\|>\n*"
    r"|<start_of_turn>\w+\n|<\|turn>\w+\n|<[|｜](?i:user|assistant|model)[|｜]>\n?|\[/?INST\] ?"
    r"|\n### (?:Instruction|Response|Input|User|Assistant|Human):?\n"
)
_NAME_LABEL = re.compile(r"(?<=\n)[^\W\d][\w .'-]{0,30}[:：]")
_TRAIL = re.compile(r"(?:\s|<[|｜/][^<>\s]{1,30}>|<\w+\|>|<end_of_turn>)*+\Z")
_LEAST_TURNS = 3
"""A label must come this often to be a speaker's."""
_OPEN_TURN_CHARACTERS, _TRAIL_CHARACTERS = 200, 60


class Transcript(Struct, frozen=True):
    messages: list[Message]
    """The standing text as a system message, and each turn."""
    frames: list[tuple[str, str]]
    """What stands before and after each message's text."""
    ending: str
    """The opening of the turn that the model is to write."""

    def joined(self, kept: Sequence[int], messages: Sequence[Message]) -> str:
        pairs = zip([self.frames[index] for index in kept], messages, strict=True)
        return (
            "".join(lead + message.text + trail for (lead, trail), message in pairs) + self.ending
        )


def transcript_of(prompt: str) -> Transcript | None:
    """It is a chat if speakers take turns, and it ends by handing one of them the word."""
    for pattern in (_TEMPLATE_LABEL, _NAME_LABEL):
        if not pattern.search(prompt, max(0, len(prompt) - _OPEN_TURN_CHARACTERS)):
            continue
        labels = list(pattern.finditer(prompt))
        times = Counter(label[0] for label in labels)
        turns = [label for label in labels if times[label[0]] >= _LEAST_TURNS]
        if len({label[0] for label in turns}) > 1 and _is_open(prompt[turns[-1].end() :], pattern):
            return _split(prompt, turns, names=pattern is _NAME_LABEL)
    return None


def _is_open(last_turn: str, pattern: re.Pattern[str]) -> bool:
    one_line = pattern is _TEMPLATE_LABEL or "\n" not in last_turn.strip()
    return len(last_turn) < _OPEN_TURN_CHARACTERS and one_line


def _split(prompt: str, turns: list[re.Match[str]], *, names: bool) -> Transcript:
    messages, frames = [Message("system", prompt[: turns[0].start()])], [("", "")]
    for label, following in itertools.pairwise(turns):
        start = label.start() if names else label.end()  # A name is part of what is quoted.
        text = prompt[start : following.start()]
        found = _TRAIL.search(text, max(0, len(text) - _TRAIL_CHARACTERS))
        stop = found.start() if found else len(text)
        messages.append(Message("assistant" if label[0] == turns[-1][0] else "user", text[:stop]))
        frames.append((prompt[label.start() : start], text[stop:]))
    return Transcript(messages, frames, prompt[turns[-1].start() :])
