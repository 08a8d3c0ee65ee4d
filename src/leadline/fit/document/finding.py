"""Finds the document that a request is about, and decides whether all of it must be read."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec import Struct

from leadline.conversation import Message, Request
from leadline.fit.document import cues
from leadline.fit.document.agents import acts_in_text, is_output
from leadline.fit.document.instruction import LONGEST, Split, split
from leadline.fit.document.lookup import is_lookup, shares_a_topic
from leadline.fit.document.outline import sections_asked
from leadline.fit.document.raw import Frame, unframed
from leadline.fit.shrink.cuts import Count

_PROBES, _PROBE_LENGTH = 400, 32
_SHORT_REPLY = 200
"""A reply of no more characters than this only acknowledges a document."""
_LONGEST_FOLLOW_UP = 400
_NEAR_TURNS = 3
_MOST_TOKENS_A_CHARACTER = 3


class Document(Struct, frozen=True, kw_only=True):
    text: str
    """What there is to read: the material, or the sections of it that were asked for."""
    instruction: str
    whole: bool
    """The instruction needs all of `text`."""
    tokens: int
    """The size of all the material."""
    portion: float
    """How much of the material `text` is."""
    shown: float
    """How much of the material ordinary fitting shows the model."""
    turn: range
    """The messages that hold it."""
    asked: range
    """The messages of the newest turn."""
    frame: Frame | None
    """What stands around it in a raw prompt."""


def may_hold_one(request: Request, room: int) -> bool:
    """A quick look, which spares most requests the search. `room` is the messages' budget."""
    messages = request.messages
    if request.kind == "infill" or messages[-1].role != "user":
        return False
    newest, *earlier = _user_turns(messages, room)
    return bool(earlier) or _MOST_TOKENS_A_CHARACTER * len(_text(messages, newest)) > room // 2


def find(request: Request, forwarded: Request, room: int, count: Count) -> Document | None:
    """The document that the newest turn is about, if `forwarded` holds only a part of it."""
    messages = request.messages
    turns = list(_user_turns(messages, room))
    shown = "\n\n".join(message.text for message in forwarded.messages)
    turn = next((turn for turn in turns if any(messages[i].text not in shown for i in turn)), None)
    if turn is None or is_output(messages, turn):
        return None
    newest, frame = turns[0], None
    if request.kind == "chat":
        found = _split(messages, turn)
    elif raw := unframed(messages[0].text):
        frame, found = raw
    else:
        return None
    text, instruction = found.material, found.instruction
    if turn != newest:
        instruction = _text(messages, newest)
        if not _is_about(instruction, found, messages[turn.stop : newest.start]):
            return None
    tokens = count(text)
    if not text.strip() or (turn != newest and tokens <= room):
        return None
    if not cues.EXTENT.search(instruction) and (sections := sections_asked(instruction, text)):
        text = "".join(sections)
        whole = not all(line.strip() in shown for line in text.splitlines())
    else:
        # A guessed instruction is still in the material, where it would match itself.
        material = text if found.sure else text.replace(instruction, " ")
        others = [m.text for at, m in enumerate(messages[: newest.start]) if at not in turn]
        whole = not is_lookup(instruction, [material, *others], tokens)
    return Document(
        text=text,
        instruction=instruction,
        whole=whole and not acts_in_text(messages[0]),
        tokens=tokens,
        portion=len(text) / len(found.material),
        shown=_share(found.material, shown),
        turn=turn,
        asked=newest,
        frame=frame,
    )


def earlier_words(messages: Sequence[Message], document: Document) -> Iterator[str]:
    """What the user said before the instruction, newest first, with pastes left out."""
    for index in reversed(range(document.asked.start)):
        message = messages[index]
        if message.role != "user" or message.pinned or index in document.turn:
            continue
        if len(message.text) <= LONGEST:
            yield message.text
        elif (found := split(message.text)).sure and found.instruction:
            yield found.instruction


def _user_turns(messages: Sequence[Message], room: int) -> Iterator[range]:
    """The newest run of user messages, then each earlier one that may be larger than `room`."""
    for is_user, run in groupby(
        reversed(range(len(messages))), lambda i: messages[i].role == "user"
    ):
        if is_user:
            last, *before = indices = list(run)
            size = sum(len(messages[index].text) for index in indices)
            if last == len(messages) - 1 or size > room:
                yield range(last - len(before), last + 1)


def _text(messages: Sequence[Message], turn: range) -> str:
    return "\n\n".join(messages[index].text for index in turn if not messages[index].pinned)


def _split(messages: Sequence[Message], turn: range) -> Split:
    """A short message beside the long ones is their instruction."""
    texts = [messages[index].text for index in turn if not messages[index].pinned]
    after = texts.pop() if texts[1:] and len(texts[-1]) <= LONGEST else ""
    before = texts.pop(0) if texts[1:] and len(texts[0]) <= _LONGEST_FOLLOW_UP else ""
    text = "\n\n".join(texts)
    told = messages[0].role == "system" and cues.names_a_job(messages[0].text)
    return Split(before, text, after) if before or after else split(text, told=told)


def _is_about(instruction: str, found: Split, between: Sequence[Message]) -> bool:
    """Whether a later turn asks about the document. `between` are the messages since it came."""
    job, extent = cues.names_a_job(instruction), bool(cues.EXTENT.search(instruction))
    named = bool(cues.DOCUMENT.search(instruction))
    asks = job or cues.QUESTION.search(instruction)
    brief = len(instruction.split()) <= 2 and len(instruction) < 16
    if not asks and (brief or cues.THANKS.search(instruction[:40])):
        return False
    turns_since = sum(message.role == "user" for message in between)
    waiting = not turns_since and sum(len(message.text) for message in between) <= _SHORT_REPLY
    if not turns_since and not (found.sure and found.instruction):
        return True  # It was handed over for this question.
    if len(instruction) > _LONGEST_FOLLOW_UP:
        return False
    signs = job + extent + waiting + named * (2 if turns_since < _NEAR_TURNS else 1)
    if signs >= 2 or sections_asked(instruction, found.material):
        return True
    return signs == 1 and turns_since < _NEAR_TURNS and shares_a_topic(instruction, found.material)


def _share(text: str, shown: str) -> float:
    """The share of evenly spaced samples of the text that the model is shown."""
    starts = range(0, len(text), max(1, len(text) // _PROBES))
    found = sum(text[start : start + _PROBE_LENGTH] in shown for start in starts)
    return round(min(found / len(starts), len(shown) / len(text), 0.99), 3)
