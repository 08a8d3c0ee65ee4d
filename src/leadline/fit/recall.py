"""Quoting what was left out: the passages that a question needs, and short user turns."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate, chain

from leadline.conversation import Message
from leadline.fit import wording
from leadline.fit.cache import Cache, digest
from leadline.fit.ranking import rank
from leadline.fit.shrink import Shrunk
from leadline.fit.units import call_of
from leadline.fit.weights import Scale, Weight

Pick = tuple[int, int, int]
"""A message's index, and a span of its quotable text."""

_FENCE_TOKENS = 20
_LABEL_TOKENS = 4
_MOST_MISSES = 8


class Recaller:
    """Quotes from one request. The cache holds places, so the text is always the request's own."""

    def __init__(
        self,
        scale: Scale,
        known: Cache[list[Pick]],
        messages: Sequence[Message],
        weights: Sequence[Weight],
    ) -> None:
        self._count, self._terms, self._known = scale.meter.text, scale.terms, known
        self._messages, self._weights = messages, weights

    def passages(
        self, question: str, sources: Sequence[int], shown: Mapping[int, str], tokens: int
    ) -> Shrunk:
        """The best of `sources`, less what the prompt has already `shown` of each."""
        contents = b"".join([self._weights[index].digest for index in sources])
        key = digest(contents, question, tokens, *shown, *shown.values())
        picks = self._known.get(key)
        if picks is None:
            picks = self._choose(question, sources, shown, tokens)
            self._known.put(key, picks, 100 * len(picks))
        picks = [(sources[place], start, stop) for place, start, stop in picks]
        return self._quote(wording.RECALLED, picks, tokens)

    def standing(self, evicted: Sequence[int], tokens: int) -> Shrunk:
        """Short user turns: a rule laid down early shares no words with later questions."""
        weights, picks, seen = self._weights, [], set()
        turns = [index for index in reversed(evicted) if weights[index].short]
        turns.sort(key=lambda index: weights[index].standing, reverse=True)
        left = tokens - _FENCE_TOKENS
        for index in turns:
            text = self._messages[index].text
            if text.strip() and text not in seen:
                seen.add(text)
                left -= self._count(text) + _LABEL_TOKENS
                if left < 0:
                    break
                picks.append((index, 0, len(text)))
        return self._quote(wording.STANDING, picks, tokens)

    def _choose(
        self, question: str, sources: Sequence[int], shown: Mapping[int, str], tokens: int
    ) -> list[Pick]:
        """Picks, best first, each under its message's place in `sources`."""
        each = [self._weights[index].searchable for index in sources]
        firsts = [0, *accumulate(map(len, each))]
        picks, seen = [], {question.strip()}
        left, misses = tokens - _FENCE_TOKENS, 0
        for found in rank(question, list(chain.from_iterable(each)), self._terms):
            place = bisect_right(firsts, found) - 1
            weight = self._weights[sources[place]]
            start, stop = weight.spans[found - firsts[place]]
            text = weight.quotable[start:stop].strip()
            if text in seen or text in shown.get(sources[place], ""):
                continue
            seen.add(text)
            cost = self._count(text) + _LABEL_TOKENS
            if cost <= left:
                picks.append((place, start, stop))
                left -= cost
            elif (misses := misses + 1) > _MOST_MISSES:
                break
        return picks

    def _quote(self, title: str, picks: list[Pick], tokens: int) -> Shrunk:
        while picks:
            quotes: list[tuple[str, str]] = []
            last = (-1, -1)
            for index, start, stop in sorted(picks):
                text = self._weights[index].quotable[start:stop]
                if last == (index, start):
                    quotes[-1] = quotes[-1][0], quotes[-1][1] + text
                else:
                    quotes.append((self._source(index), text))
                last = index, stop
            quotes = [(name, text.strip("\n")) for name, text in quotes]
            fenced = wording.fence(title, quotes)
            size = self._count(fenced)
            if size <= tokens - 2:
                recalled = min(size, self._count("\n".join(text for _, text in quotes)))
                return Shrunk(fenced, recalled, size - recalled)
            picks = picks[: min(len(picks) - 1, len(picks) * tokens // size)]
        return Shrunk("")

    def _source(self, index: int) -> str:
        message = self._messages[index]
        if message.role != "tool":
            return message.role
        call = call_of(self._messages, index)
        name = message.tool_name or (call.name if call else "")
        return f"tool {name}" if name.replace("-", "_").isidentifier() else "tool"
