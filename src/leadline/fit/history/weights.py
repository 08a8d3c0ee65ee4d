"""What is known of a message's content, worked out once however often it is sent."""

from collections.abc import Hashable, Sequence
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from leadline.conversation import Message
from leadline.conversation.abandon import checkpoint
from leadline.fit import wording
from leadline.fit.cache import Cache
from leadline.fit.history.actions import Action
from leadline.fit.history.signs import Signs
from leadline.fit.history.voices import Look
from leadline.fit.search.terms import Terms
from leadline.fit.shrink.cuts import ends_by_width, passage_width
from leadline.tokens.meter import Meter, loop_start

_WEIGHT_BYTES = 24 << 20
_BLOCK = 1 << 14
"""A long text is split this many characters at a time."""
_BLOCK_BYTES = 4 << 20


class Passages(Struct, frozen=True, gc=False):
    """A text in pieces that can be searched."""

    bounds: tuple[int, ...]
    """Where each passage starts, and where the last ends."""
    searchable: tuple[str, ...]


class Weight(Struct, gc=False):
    """A message's sizes. `History` fills in the other fields when it first needs them."""

    key: int
    """Stands for the message's content in the keys of caches."""
    size: int
    text_size: int
    """The size without images."""
    thinking: int
    """What the message costs on top of `size` until the next user message."""
    floor: int | None = None
    actions: tuple[Action, ...] | None = None
    checklist: str = ""
    form: str = ""
    bare: str | None = None
    look: Look | None = None
    pins: tuple[str, ...] | None = None
    signs: Signs | None = None
    failed: bool | None = None
    passages: tuple[int, Passages] | None = None
    """For the text of this length, as a reply is searched with or without its calls."""


class Scale:
    """One model's measures of text."""

    def __init__(self, meter: Meter, raw_frame: int | None = None) -> None:
        """`raw_frame` is what each turn costs besides its text, where there is no template."""
        self.count, self.terms = meter.text, Terms()
        self._meter, self._raw_frame = meter, raw_frame
        self.gap = meter.text(wording.gap(1, wording.LARGEST)) + 2
        """The most that a note of missing lines takes."""
        self.marker = meter.text(wording.marker(wording.LARGEST)) + 4
        """The most that the marker takes."""
        self._weights: Cache[Weight] = Cache(_WEIGHT_BYTES)
        self._blocks: Cache[Passages] = Cache(_BLOCK_BYTES)

    def weigh(self, messages: Sequence[Message]) -> list[Weight]:
        # Python's hash of text is keyed at random and has 64 bits, so no caller can aim at one.
        keys = [
            hash(
                (m.role, m.text, m.thinking, m.calls, m.call_id, m.tool_name, m.failed, m.pinned)
                + (_rarer_fields(m) if m.attachments or m.folded else ())
            )
            for m in messages
        ]
        new: dict[Hashable, tuple[Weight, int]] = {}
        weights = []
        for known, key, message in zip(self._weights.get_all(keys), keys, messages, strict=True):
            if known is None and key not in new:
                length = len(message.text) + 2 * sum(len(call.arguments) for call in message.calls)
                new[key] = self._weight(key, message), length
            weights.append(known or new[key][0])
        self._weights.put_all(new)
        return weights

    def _weight(self, key: int, message: Message) -> Weight:
        checkpoint()
        if self._raw_frame is not None:
            size = self.in_loop(message)
            return Weight(key, size, size, 0)
        size = text_size = self._meter.message(message)
        if message.attachments:
            text_size = self._meter.message(replace(message, attachments=()))
        return Weight(key, size, text_size, self._meter.loop_thinking(message))

    def in_loop(self, message: Message) -> int:
        """A message's size until the next user message, where it is largest."""
        if self._raw_frame is not None:
            return self._raw_frame + self.count(message.text)
        return self._meter.in_loop(message)

    def sizes(self, messages: Sequence[Message], weights: Sequence[Weight]) -> list[int]:
        """Each message's size in its place."""
        sizes = [weight.size for weight in weights]
        for index in range(loop_start(messages), len(messages)):
            sizes[index] += weights[index].thinking
        return sizes

    def split(self, text: str, tokens: int) -> Passages:
        """`tokens` is about the text's size. A text that grew at its end is split only there."""
        width, bounds, searchable = passage_width(text, tokens), [0], list[str]()
        while (start := bounds[-1]) < len(text):
            checkpoint()
            block = text[start : start + _BLOCK]
            if start + _BLOCK >= len(text):
                part = self._split(block, ends_by_width(block, width))
            elif known := self._blocks.get(key := (hash(block), width)):
                part = known
            else:  # The block's last passage may go on in the next block.
                part = self._split(block, ends_by_width(block, width)[:-1])
                self._blocks.put(key, part, _BLOCK)
            bounds += [start + bound for bound in part.bounds[1:]]
            searchable += part.searchable
        return Passages(tuple(bounds), tuple(searchable))

    def _split(self, text: str, ends: Sequence[int]) -> Passages:
        bounds = (0, *ends)
        pieces = [text[start:stop] for start, stop in pairwise(bounds)]
        return Passages(bounds, tuple(map(self.terms.searchable, pieces)))

    def size_of(self, text: str) -> int:
        """At least the tokens of a text that is asked about again and again."""
        return self.weigh([Message("user", text)])[0].size

    def passages(self, text: str, tokens: int) -> Passages:
        """The passages of a text that is no message's own."""
        key = hash(text), tokens, None
        return self._blocks.get(key) or self._blocks.put(key, self.split(text, tokens), len(text))


def _rarer_fields(message: Message) -> tuple[Hashable, ...]:
    return message.folded, *[(part.at, part.tokens) for part in message.attachments]
