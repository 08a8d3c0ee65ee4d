"""Finds the document that a request is about, and decides whether all of it must be read."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from leadline.conversation import Message, Request
from leadline.fit.document import cues
from leadline.fit.document.agents import is_chore, is_output, may_be_an_agents
from leadline.fit.document.instruction import LONGEST, Split, split
from leadline.fit.document.lookup import is_lookup, shares_a_topic
from leadline.fit.document.outline import sections_asked
from leadline.fit.document.raw import Frame, unframed

_PROBES, _PROBE_LENGTH = 400, 32
_SHORT_REPLY = 200
"""A reply of no more characters than this only acknowledges a document."""
_LONGEST_FOLLOW_UP = 400
_NEAR_TURNS = 3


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


def large_turns(request: Request, sizes: Sequence[int], room: int) -> list[range]:
    """The runs of user messages that may be a document, newest first. This is a quick look.

    `sizes` are the messages' tokens, and `room` is their budget.
    """
    messages = request.messages
    if request.kind == "infill" or messages[-1].role != "user":
        return []
    return [
        turn
        for turn in _user_turns(messages)
        if sum(sizes[turn.start : turn.stop]) > (room // 2 if turn.stop == len(messages) else room)
    ]


def find(request: Request, forwarded: Request, sizes: Sequence[int], room: int) -> Document | None:
    """The document that the newest turn is about, if `forwarded` holds only a part of it."""
    messages = request.messages
    turns = large_turns(request, sizes, room)
    shown = "\n\n".join(message.text for message in forwarded.messages)
    turn = next((turn for turn in turns if any(messages[i].text not in shown for i in turn)), None)
    if turn is None or is_output(messages, turn):
        return None
    newest, frame = next(_user_turns(messages)), None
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
    if not text or text.isspace():
        return None
    tokens = sum(sizes[i] for i in turn) * len(text) // sum(len(messages[i].text) + 2 for i in turn)
    if not cues.EXTENT.search(instruction) and (sections := sections_asked(instruction, text)):
        text = "".join(sections)
        whole = not all(line.strip() in shown for line in text.splitlines())
    else:
        # A guessed instruction is still in the material, where it would match itself.
        material = text.replace(found.guess, " ") if found.guess else text
        others = [m.text for at, m in enumerate(messages[: newest.start]) if at not in turn]
        asked = (
            replace(found, guess="").instruction if found.sure and turn == newest else instruction
        )
        whole = not is_lookup(asked, [material, *others], tokens)
    return Document(
        text=text,
        instruction=instruction,
        whole=whole and not (is_chore(messages[-1].text) or may_be_an_agents(request, turn, found)),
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
        elif (found := split(message.text)).sure:
            yield found.instruction


def _user_turns(messages: Sequence[Message]) -> Iterator[range]:
    """Each run of user messages, newest first."""
    stop = 0
    for index in reversed(range(len(messages))):
        if messages[index].role == "user":
            stop = stop or index + 1
            if not index or messages[index - 1].role != "user":
                yield range(index, stop)
                stop = 0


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
    thanks = cues.THANKS.search(instruction[:40]) and not cues.ADDRESSES.search(instruction)
    if not asks and (brief or thanks):
        return False
    turns_since = sum(message.role == "user" for message in between)
    waiting = not turns_since and sum(len(message.text) for message in between) <= _SHORT_REPLY
    if not turns_since and not found.sure and (waiting or not found.guess):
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
