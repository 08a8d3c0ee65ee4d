"""What is known of a message's content, worked out once however often it is sent."""

import re
from collections.abc import Hashable, Sequence
from itertools import count, pairwise, takewhile
from sys import getsizeof

from msgspec.structs import replace

from leadline.conversation import Message, ToolCall
from leadline.fit import wording
from leadline.fit.cache import Cache
from leadline.fit.search.terms import Terms
from leadline.fit.shrink.cuts import passage_ends
from leadline.tokens.meter import Meter

_LEAST_USER_TOKENS = 48
_SHORT_TURN_TOKENS = 80
_RULE = re.compile(
    r"\b(?:don.?t|do not|never|always|must|avoid|only|remember|from now on|make sure)\b"
    "|不要|必须|禁止|务必|ないで|必ず"
)


class Scale:
    """One model's measures of text."""

    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self.terms = Terms()
        self._notes: tuple[int, int] | None = None

    @property
    def gap(self) -> int:
        """The most that a note of missing lines takes."""
        return self._note_sizes()[0] + 2

    @property
    def marker(self) -> int:
        """The most that the marker takes."""
        return self._note_sizes()[1] + 4

    def in_loop(self, message: Message) -> int:
        """A message's size until the next user message."""
        return self.meter.message(message) + self.meter.loop_thinking(message)

    def _note_sizes(self) -> tuple[int, int]:
        if self._notes is None:  # Not at once: a remote meter can't count on the event loop.
            text, most = self.meter.text, wording.LARGEST
            self._notes = text(wording.gap(1, most)), text(wording.marker(most))
        return self._notes


class Weight:
    """Its lazy parts are plain fields: `cached_property` would make threads wait on each other."""

    def __init__(self, message: Message, scale: Scale, serial: int) -> None:
        meter = scale.meter
        self.serial = serial
        """Stands for the content in the keys of other caches."""
        self.size = self.text_size = meter.message(message)
        if message.attachments:
            self.text_size = meter.message(replace(message, attachments=()))
        self.thinking = meter.loop_thinking(message)
        """What the message costs on top of `size` until the next user message."""
        self.short = message.role == "user" and self.size <= _SHORT_TURN_TOKENS
        self.standing = _standing(message.text) if self.short else 0
        self.quotable = quotable(message)
        self.bounds: Sequence[int] = ()
        """Where the passages of `quotable` start, and where the last ends."""
        self.searchable: Sequence[str] = ()
        self._shape = message.role, message.calls, message.call_id, message.tool_name
        self._scale, self._floor = scale, 0

    @property
    def floor(self) -> int:
        """The smallest size that the message can be shrunk to."""
        role, calls, call_id, tool_name = self._shape
        if not self._floor and role != "system":
            calls = tuple([ToolCall(call.name, "{}", call.id) for call in calls])
            bare = Message(role, calls=calls, call_id=call_id, tool_name=tool_name)
            text = self._scale.gap + (_LEAST_USER_TOKENS if role == "user" else 0)
            attached = self.size - self.text_size
            self._floor = min(self.size, self._scale.in_loop(bare) + attached + text)
        return self._floor or self.size

    def index(self) -> Sequence[str]:
        """Fill in `bounds` and `searchable`, which most messages never need."""
        self.bounds = (0, *passage_ends(self.quotable, self.text_size))
        self.searchable = tuple(map(self._scale.terms.searchable, self.passages()))
        return self.searchable

    def passages(self) -> list[str]:
        return [self.quotable[start:stop] for start, stop in pairwise(self.bounds)]


def quotable(message: Message) -> str:
    """What recall may quote: the text, then the calls."""
    if not message.calls:
        return message.text
    return "".join([message.text, *(f"\n{call.name} {call.arguments}" for call in message.calls)])


def _standing(turn: str) -> int:
    """How likely a user's turn is to hold for the rest of the conversation."""
    asks = turn.rstrip().endswith(("?", "？"))
    return 0 if asks else 2 if _RULE.search(turn.lower()) else 1


class History:
    """A request's messages, weighed."""

    def __init__(self, messages: Sequence[Message], weights: Sequence[Weight]) -> None:
        self.messages, self.weights = messages, weights
        self.serials = [weight.serial for weight in weights]
        self.first = sum(1 for _ in takewhile(lambda m: m.role == "system", messages))
        """How many system messages lead."""


class Weigher:
    def __init__(self, scale: Scale) -> None:
        self._scale, self._serials = scale, count()
        self._known: Cache[Weight] = Cache(32 << 20)

    def weigh(self, messages: Sequence[Message]) -> list[Weight]:
        keys = [
            (m.role, m.text, m.thinking, m.calls, m.call_id, m.tool_name, len(m.attachments))
            for m in messages
        ]
        known = zip(self._known.get_all(keys), keys, messages, strict=True)
        return [weight or self._learn(key, message) for weight, key, message in known]

    def _learn(self, key: Hashable, message: Message) -> Weight:
        if repeated := self._known.get(key):
            return repeated
        weight = Weight(message, self._scale, next(self._serials))
        texts = (message.text, message.thinking, *(call.arguments for call in message.calls))
        return self._known.put(key, weight, 300 + 5 * sum(map(getsizeof, filter(None, texts))) // 2)
