"""What is known of a message's content, worked out once however often it is sent."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from leadline.conversation import Message, ToolCall
from leadline.fit.cache import Cache, digest
from leadline.fit.cuts import Span, passage_ends
from leadline.fit.terms import Terms
from leadline.tokens.meter import Meter

_GAP_TOKENS = 16
_LEAST_USER_TOKENS = 64
_SHORT_TURN_TOKENS = 80
_RULE = re.compile(
    r"\b(?:don.?t|do not|never|always|must|avoid|only|remember|from now on|make sure)\b"
    "|不要|必须|禁止|务必|ないで|必ず",
    re.IGNORECASE,
)


class Weight:
    def __init__(self, message: Message, scale: "Scale", size: int, thinking: int) -> None:
        self.size = size
        self.thinking = thinking
        """What the message costs on top of `size` until the next user message."""
        self.short = message.role == "user" and size <= _SHORT_TURN_TOKENS
        self._role, self._text, self._calls = message.role, message.text, message.calls
        self._ids = message.call_id, message.tool_name
        self._attached = (
            size - scale.meter.message(Message(message.role, message.text))
            if message.attachments
            else 0
        )
        self._scale = scale

    @cached_property
    def digest(self) -> bytes:
        return digest(self._role, self.size, len(self._text), self.quotable)

    @cached_property
    def floor(self) -> int:
        """The smallest size that the message can be shrunk to."""
        if self._role == "system":
            return self.size
        calls = tuple(ToolCall(call.name, "{}", call.id) for call in self._calls)
        bare = Message(self._role, calls=calls, call_id=self._ids[0], tool_name=self._ids[1])
        text = _LEAST_USER_TOKENS if self._role == "user" else _GAP_TOKENS
        return min(self.size, self._scale.meter.message(bare) + self._attached + text)

    @cached_property
    def quotable(self) -> str:
        """What recall may quote: the text, then the calls."""
        calls = [f"\n{call.name} {call.arguments}" for call in self._calls]
        return "".join([self._text, *calls])

    @cached_property
    def spans(self) -> list[Span]:
        """The passages of `quotable`."""
        return list(pairwise([0, *passage_ends(self.quotable, self.size - self._attached)]))

    @cached_property
    def searchable(self) -> list[str]:
        text, convert = self.quotable, self._scale.terms.searchable
        return [convert(text[start:end]) for start, end in self.spans]

    @cached_property
    def standing(self) -> int:
        """How likely a user's turn is to hold for the rest of the conversation."""
        asks = self._text.rstrip().endswith(("?", "？"))
        return 0 if asks else 2 if _RULE.search(self._text) else 1


class Scale:
    """Weighs messages for one model."""

    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self.terms = Terms()
        self._known: Cache[Weight] = Cache(24 << 20)

    def weigh(self, messages: Sequence[Message]) -> list[Weight]:
        known, weights = self._known.get, []
        for m in messages:
            key = m.role, m.text, m.thinking, m.calls, m.call_id, m.tool_name
            if m.attachments:  # Images stay out of the cache.
                weights.append(self._weigh(m))
            elif weight := known(key):
                weights.append(weight)
            else:
                length = len(m.text) + len(m.thinking) + sum(len(c.arguments) for c in m.calls)
                weights.append(self._known.put(key, self._weigh(m), 600 + 3 * length))
        return weights

    def _weigh(self, message: Message) -> Weight:
        thinking = self.meter.loop_thinking(message) if message.thinking else 0
        return Weight(message, self, self.meter.message(message), thinking)
