"""A whole message, or a raw prompt, cut down to a size."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from leadline.conversation import Message, ToolCall
from leadline.fit.arguments import shrink_arguments
from leadline.fit.cache import Cache, digest
from leadline.fit.cuts import Span
from leadline.fit.plan import level
from leadline.fit.ranking import rank
from leadline.fit.shrink import Shrunk, shrink
from leadline.fit.weights import Scale, Weight

_LEAST_TO_MATCH = 100


class Abridged(Struct, frozen=True):
    message: Message
    size: int
    recalled: int
    words: int


class Abridger:
    def __init__(self, scale: Scale) -> None:
        self._scale = scale
        self._count = scale.meter.text
        self._known: Cache[tuple[list[Shrunk], int]] = Cache(4 << 20)

    def abridge(
        self,
        message: Message,
        weight: Weight,
        tokens: int,
        question: str,
        marker: str = "",
        *,
        raw: bool = False,
    ) -> Abridged:
        """Cut to `tokens`, besides the `marker`. Thinking goes first, and goes whole."""
        key = digest(
            weight.digest, message.call_id, message.tool_name, tokens, question, marker, raw
        )
        if message.thinking:
            message = message.with_thinking("")
        known = self._known.get(key)
        if known is None:
            measure = (lambda m: self._count(m.text)) if raw else self._scale.meter.message
            known = self._shrink(message, weight, tokens, question, marker, measure)
            self._known.put(key, known, sum(2 * len(part.text) for part in known[0]))
        parts, size = known
        recalled, words = sum(p.recalled for p in parts), sum(p.words for p in parts)
        return Abridged(_rewritten(message, parts), size, recalled, words)

    def _shrink(
        self,
        message: Message,
        weight: Weight,
        tokens: int,
        question: str,
        marker: str,
        measure: Callable[[Message], int],
    ) -> tuple[list[Shrunk], int]:
        count = self._count
        texts = [message.text, *(call.arguments for call in message.calls)]
        sizes = [count(text) for text in texts] if message.calls else [weight.size]
        bare = _rewritten(message, [Shrunk(""), *(Shrunk("{}") for _ in message.calls)])
        frame = measure(bare)
        matches = self._matches(message, weight, question) if tokens > _LEAST_TO_MATCH else []
        limit = tokens + (count(marker) + 2 if marker else 0)
        room = max(0, tokens - frame)
        while True:  # A template may escape the text, so only the meter knows what it costs.
            shares = level(sizes, [0] * len(sizes), room)
            parts = [Shrunk(message.text)]
            if message.text and shares[0] < sizes[0]:
                asks = message.role == "user"
                parts = [
                    shrink(
                        message.text, shares[0], count, matches=matches, marker=marker, asks=asks
                    )
                ]
            for text, share in zip(texts[1:], shares[1:], strict=True):
                parts.append(shrink_arguments(text, share, count))
            size = measure(_rewritten(message, parts))
            if size <= limit or not room:
                return parts, size
            room = max(0, min(room - 4, room * 49 * (limit - frame) // (50 * max(1, size - frame))))

    def _matches(self, message: Message, weight: Weight, question: str) -> list[Span]:
        if not question:
            return []
        spans, passages = weight.spans, weight.searchable
        # The lines that ask the question would otherwise be its best match.
        if question is message.text and len(spans) > 2:
            spans, passages = spans[1:-1], passages[1:-1]
        return [spans[place] for place in rank(question, passages, self._scale.terms)]


def _rewritten(message: Message, parts: list[Shrunk]) -> Message:
    if parts[0].text != message.text:
        message = message.with_text(parts[0].text)
    calls: list[ToolCall] = [
        replace(call, arguments=part.text)
        for call, part in zip(message.calls, parts[1:], strict=True)
    ]
    return message if tuple(calls) == message.calls else message.with_calls(calls)
