"""A whole message, or a raw prompt, cut down to a size."""

from collections.abc import Callable
from sys import getsizeof

from msgspec import Struct
from msgspec.structs import replace

from leadline.conversation import Message, ToolCall
from leadline.fit.cache import Cache
from leadline.fit.plan import level
from leadline.fit.search.ranking import Ranker, question_of
from leadline.fit.shrink.arguments import shrink_arguments
from leadline.fit.shrink.cuts import Span
from leadline.fit.shrink.text import Shrunk, shrink
from leadline.fit.weights import Scale, Weight

_LEAST_TO_MATCH = 100
_FIRST_FEW = 3
_TROUBLE = "error failed failure fatal exception traceback panic"
"""The line of a log that matters seldom shares a word with "Why did it crash?"."""

Parts = tuple[list[Shrunk], int]
"""A message's text and each call's arguments, cut down, and its size with those."""


class Abridged(Struct, frozen=True):
    message: Message
    size: int
    """In an open tool loop, where it is largest."""
    recalled: int
    words: int


class Abridger:
    def __init__(self, scale: Scale, known: Cache[Parts], ranker: Ranker) -> None:
        self._scale, self._known, self._ranker = scale, known, ranker
        self._count = scale.meter.text

    def abridge(
        self,
        message: Message,
        weight: Weight,
        tokens: int,
        question: str,
        marker: str = "",
        *,
        raw: bool = False,
        system: str = "",
    ) -> Abridged:
        """Cut to `tokens`, besides the `marker`. Thinking goes first, and goes whole.

        The `system` text may hold the question, where a turn is only a document.
        """
        itself, question = question is message.text, question_of(question)
        key = weight.serial, tokens, question, itself, system, marker, raw, self._ranker.name
        if message.thinking:
            message = message.with_thinking("")
        known = self._known.get(key)
        if known is None:
            measure = (lambda m: self._count(m.text)) if raw else self._scale.in_loop
            worth_it = question and tokens > _LEAST_TO_MATCH
            matches = self._matches(weight, question, itself, system) if worth_it else []
            known = self._shrink(message, weight, tokens, matches, marker, measure)
            texts = (question, system, marker, *(part.text for part in known[0]))
            self._known.put(key, known, sum(map(getsizeof, texts)))
        parts, size = known
        recalled, words = sum(p.recalled for p in parts), sum(p.words for p in parts)
        return Abridged(_rewritten(message, parts), size, recalled, words)

    def _matches(self, weight: Weight, question: str, itself: bool, system: str) -> list[Span]:
        places = self._ranker.rank(question, [weight], itself)
        by_words = self._ranker.by_words()
        for hint in filter(None, (_TROUBLE, system)):
            places[_FIRST_FEW:_FIRST_FEW] = by_words.rank(hint, [weight])[:_FIRST_FEW]
        return [(weight.bounds[place], weight.bounds[place + 1]) for place in places]

    def _shrink(
        self,
        message: Message,
        weight: Weight,
        tokens: int,
        matches: list[Span],
        marker: str,
        measure: Callable[[Message], int],
    ) -> Parts:
        count = self._count
        texts = [message.text, *(call.arguments for call in message.calls)]
        sizes = [count(text) for text in texts] if message.calls else [weight.size]
        bare = _rewritten(message, [Shrunk(""), *(Shrunk("{}") for _ in message.calls)])
        frame = measure(bare)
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


def _rewritten(message: Message, parts: list[Shrunk]) -> Message:
    if parts[0].text != message.text:
        message = message.with_text(parts[0].text)
    calls: list[ToolCall] = [
        replace(call, arguments=part.text)
        for call, part in zip(message.calls, parts[1:], strict=True)
    ]
    return message if tuple(calls) == message.calls else message.with_calls(calls)
