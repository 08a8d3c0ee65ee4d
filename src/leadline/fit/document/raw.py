"""A raw prompt that holds a document and an instruction, as opposed to a text to be continued."""

import re

from msgspec import Struct

from leadline.fit.document import cues
from leadline.fit.document.instruction import LONGEST, Split, split

_TEMPLATE_MARK = r"<\|[^<>\n]{1,40}\|>|</?(?:s|start_of_turn|end_of_turn|bos)>|\[/?INST\]|<</?SYS>>"
_OPENING = re.compile(rf"(?s:.*)(?:{_TEMPLATE_MARK})(?:user\n)?\s*")
_CLOSING = re.compile(rf"\s*(?:{_TEMPLATE_MARK}|\n(?P<label>[^\n:：]{{1,24}}[:：])\s*\Z)")
_CLOSING_REACH = 300


class Frame(Struct, frozen=True):
    """The start and the end of a raw prompt, with the instruction, which every call repeats."""

    start: str
    end: str


def unframed(prompt: str) -> tuple[Frame, Split] | None:
    """None for a chat's transcript, and for a story or code with no clear instruction."""
    opening = _OPENING.match(prompt, 0, min(2 * LONGEST, len(prompt) // 3))
    start = opening.end() if opening else 0
    closing = _CLOSING.search(prompt, max(start, len(prompt) - _CLOSING_REACH))
    end = closing.start() if closing else len(prompt)
    inner = prompt[start:end]
    label = closing and closing["label"]
    if re.search(_TEMPLATE_MARK, inner) or (label and inner.count(f"\n{label}") > 1):
        return None
    found = split(inner)
    if label and cues.names_a_job(label) and not found.sure:
        return Frame(prompt[:start], prompt[end:]), Split("", inner, label)
    said = found.instruction
    if not (found.sure and (cues.names_a_job(said) or cues.QUESTION.search(said))):
        return None
    return Frame(prompt[:start] + found.before, found.after + prompt[end:]), found
