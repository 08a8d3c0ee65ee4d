"""What is known of a message's content, worked out once however often it is sent."""

import re
from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import count, pairwise, takewhile
from sys import getsizeof

from msgspec.structs import replace

from leadline.conversation import Message, ToolCall
from leadline.fit import wording
from leadline.fit.cache import Cache
from leadline.fit.cuts import Span, passage_ends
from leadline.fit.terms import Terms
from leadline.tokens.meter import Meter

_LEAST_USER_TOKENS = 48
_SHORT_TURN_TOKENS = 80
_RULE = re.compile(
    r"\b(?:don.?t|do not|never|always|must|avoid|only|remember|from now on|make sure)\b"
    "|不要|必须|禁止|务必|ないで|必ず"
)


class Weight:
    def __init__(self, message: Message, scale: "Scale", size: int, thinking: int) -> None:
        self.serial = next(scale.serials)
        """Stands for the content in the keys of other caches."""
        self.size = size
        self.thinking = thinking
        """What the message costs on top of `size` until the next user message."""
        self.short = message.role == "user" and size <= _SHORT_TURN_TOKENS
        self._role, self._text, self._calls = message.role, message.text, message.calls
        self._ids = message.call_id, message.tool_name
        self.text_size = size
        """The size without attachments."""
        if message.attachments:
            self.text_size = scale.meter.message(replace(message, attachments=()))
        self._scale = scale
        self.quotable = message.text
        """What recall may quote: the text, then the calls."""
        if message.calls:
            self.quotable += "".join([f"\n{call.name} {call.arguments}" for call in message.calls])
        self.spans: Sequence[Span] = ()
        """The passages of `quotable`."""
        self.searchable: Sequence[str] = ()

    @cached_property
    def floor(self) -> int:
        """The smallest size that the message can be shrunk to."""
        if self._role == "system":
            return self.size
        calls = tuple(ToolCall(call.name, "{}", call.id) for call in self._calls)
        bare = Message(self._role, calls=calls, call_id=self._ids[0], tool_name=self._ids[1])
        text = self._scale.gap + (_LEAST_USER_TOKENS if self._role == "user" else 0)
        attached = self.size - self.text_size
        return min(self.size, self._scale.meter.message(bare) + attached + text)

    def index(self) -> Sequence[str]:
        """Fill in `spans` and `searchable`, which most messages never need."""
        text, convert = self.quotable, self._scale.terms.searchable
        self.spans = list(pairwise([0, *passage_ends(text, self.text_size)]))
        self.searchable = [convert(text[start:end]) for start, end in self.spans]
        return self.searchable

    @cached_property
    def standing(self) -> int:
        """How likely a user's turn is to hold for the rest of the conversation."""
        asks = self._text.rstrip().endswith(("?", "？"))
        return 0 if asks else 2 if _RULE.search(self._text.lower()) else 1


class History:
    """A request's messages, weighed."""

    def __init__(self, messages: Sequence[Message], weights: Sequence[Weight]) -> None:
        self.messages, self.weights = messages, weights
        self.serials = [weight.serial for weight in weights]
        self.first = sum(1 for _ in takewhile(lambda m: m.role == "system", messages))
        """How many system messages lead."""


class Scale:
    """Weighs messages for one model."""

    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self.terms = Terms()
        self.serials = count()
        self._known: Cache[Weight] = Cache(20 << 20)

    @cached_property
    def gap(self) -> int:
        """The most that a note of missing lines takes."""
        return self.meter.text(wording.gap(1, 9_999_999)) + 2

    @cached_property
    def marker(self) -> int:
        """The most that the marker takes."""
        return self.meter.text(wording.marker(99_999_999)) + 4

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
        meter = self.meter
        weight = Weight(message, self, meter.message(message), meter.loop_thinking(message))
        texts = (message.text, message.thinking, *(call.arguments for call in message.calls))
        return self._known.put(key, weight, 500 + 3 * sum(map(getsizeof, texts)))
