"""Fitting a prompt that goes through no chat template."""

from collections.abc import Sequence
from threading import Lock

from cachetools import LRUCache
from msgspec.structs import replace

from leadline.conversation import Message, Section
from leadline.fit.compactor import Aids, Compactor, Needs
from leadline.fit.history import Scale
from leadline.fit.policy import Policy
from leadline.fit.render import Rendered
from leadline.fit.shrink.infill import around_cursor
from leadline.fit.transcript import Transcript, transcript_of
from leadline.tokens.meter import Meter

_LEAST_TOKENS = 64
_MOST_STANDING = 0.85
"""Standing text that takes more of the room than this is cut like any other."""
_RETRIES = 4


class RawFitter:
    def __init__(self, meter: Meter) -> None:
        self._meter, self._lock = meter, Lock()
        self._compactors: LRUCache[int, Compactor] = LRUCache(3)

    def infill(self, messages: Sequence[Message], tokens: int) -> Rendered | None:
        if tokens < _LEAST_TOKENS:
            return None
        sides = around_cursor(messages, tokens, self._meter.text)
        sizes = [self._meter.text(side.text) for side in sides]
        section = Section("recent", "it is nearest the cursor", sum(sizes), [(0, len(sides) - 1)])
        shrunk = [index for index, side in enumerate(sides) if side is not messages[index]]
        holders = dict.fromkeys(range(len(sides)), section)
        return Rendered(
            messages=sides, sizes=sizes, shrunk=shrunk, sections=[section], holders=holders
        )

    def compact(self, message: Message, tokens: int, policy: Policy, aids: Aids) -> Rendered | None:
        for transcript, compactor in self._readings(message.text, tokens):
            turns, room = transcript.messages, tokens - self._meter.text(transcript.ending)
            weights = compactor.scale.weigh(turns)
            for _ in range(_RETRIES):
                if (done := compactor.compact(turns, weights, room, policy, aids)) is None:
                    break
                gone = set(done.evicted)
                text = transcript.joined(
                    [i for i in range(len(turns)) if i not in gone], done.messages
                )
                if (size := self._meter.text(text)) <= tokens:
                    return _as_one(done, message.with_text(text), size)
                room -= max(size - tokens, room // 16)
        return None

    def needs(self, message: Message, tokens: int, policy: Policy) -> Needs | None:
        transcript, compactor = self._readings(message.text, tokens)[0]
        room, turns = tokens - self._meter.text(transcript.ending), transcript.messages
        return compactor.needs(turns, compactor.scale.weigh(turns), room, policy)

    def _readings(self, prompt: str, tokens: int) -> list[tuple[Transcript, Compactor]]:
        """As a chat, if it is one, and else as one long turn."""
        one_turn = Transcript([Message("user", prompt)], [("", "")], ""), self._compactor(0)
        if chat := transcript_of(prompt):
            compactor = self._compactor(max(self._meter.text(a + b) for a, b in set(chat.frames)))
            if compactor.scale.weigh(chat.messages[:1])[0].size <= tokens * _MOST_STANDING:
                return [(chat, compactor), one_turn]
        return [one_turn]

    def _compactor(self, frame: int) -> Compactor:
        with self._lock:
            if frame not in self._compactors:
                self._compactors[frame] = Compactor(Scale(self._meter, frame))
            return self._compactors[frame]


def _as_one(done: Rendered, message: Message, size: int) -> Rendered:
    """The client sent one text, so all that is told of its turns is told of that."""
    sections = [replace(section, messages=[(0, 0)]) for section in done.sections]
    return Rendered(
        messages=[message],
        sizes=[size],
        recalled=done.recalled,
        words=done.words,
        shrunk=[0],
        sections=sections,
        holders={0: sections[0]},
        quotes=[(name, replace(quote, index=0)) for name, quote in done.quotes],
        cut=done.cut,
    )
