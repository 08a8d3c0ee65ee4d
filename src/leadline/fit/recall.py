"""Quoting what was left out: the passages that a question needs, and short user turns."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import accumulate
from sys import getsizeof

from msgspec import Struct

from leadline.fit import wording
from leadline.fit.cache import Cache
from leadline.fit.search.ranking import Ranker, in_turns, question_of
from leadline.fit.shrink.cuts import Count
from leadline.fit.units import source_of
from leadline.fit.weights import History

Pick = tuple[int, int, int]
"""A message's index, and a span of its quotable text."""

_FENCE_TOKENS = 20
_LABEL_TOKENS = 3
_MOST_MISSES = 8
_MESSAGES_BACK = 6


class Quotes(Struct, frozen=True):
    text: str = ""
    recalled: int = 0
    """The tokens of `text` less its fence and labels."""
    passages: Sequence[tuple[int, str]] = ()
    """Each quote, after its message's index."""


class Recaller:
    """Quotes from one request."""

    def __init__(self, history: History, count: Count, known: Cache[Quotes], ranker: Ranker):
        self._count, self._known, self._ranker = count, known, ranker
        self._messages, self._weights = history.messages, history.weights
        self._serials = history.serials

    def passages(
        self, asker: int, sources: Sequence[int], shown: Mapping[int, str], tokens: int
    ) -> Quotes:
        """The best of `sources` for a user's turn, less what the prompt has `shown` of each."""
        questions = self._questions(asker)

        def write() -> Quotes:
            picks = self._choose(questions, sources, shown, tokens)
            return self._quote(wording.RECALLED, picks, tokens)

        texts = (*questions, self._ranker.name, *(shown[i] for i in shown.keys() & sources))
        return self._once(sources, tokens, texts, write)

    def standing(self, evicted: Sequence[int], tokens: int) -> Quotes:
        """Short user turns: a rule laid down early shares no words with later questions."""
        return self._once(evicted, tokens, (), lambda: self._standing(evicted, tokens))

    def _questions(self, asker: int) -> list[str]:
        """A turn with little subject of its own may be carrying on from those before it."""
        questions = [question_of(self._messages[asker].text)]
        for message in reversed(self._messages[max(0, asker - _MESSAGES_BACK) : asker]):
            if message.role == "user" and self._ranker.asks_little(questions[-1]):
                questions.append(question_of(message.text))
        return questions

    def _once(
        self, sources: Sequence[int], tokens: int, texts: Sequence[str], write: Callable[[], Quotes]
    ) -> Quotes:
        if not sources or not tokens:
            return Quotes()
        # A result is labelled with its call's name, so the key covers more than the sources.
        contents = array("q", self._serials[: sources[-1] + 1]).tobytes()
        key: Hashable = contents, array("q", sources).tobytes(), tokens, texts
        if (quotes := self._known.get(key)) is None:
            quotes = write()
            size = 2 * len(contents) + 4 * getsizeof(quotes.text) + sum(map(getsizeof, texts))
            self._known.put(key, quotes, size)
        return quotes

    def _standing(self, evicted: Sequence[int], tokens: int) -> Quotes:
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
        self, questions: list[str], sources: Sequence[int], shown: Mapping[int, str], tokens: int
    ) -> list[Pick]:
        """Best first. Their sizes are guessed here, and `_quote` drops any that are too many."""
        weights = [self._weights[index] for index in sources]
        ranked = in_turns([self._ranker.rank(question, weights) for question in questions])
        firsts = [0, *accumulate([len(weight.searchable) for weight in weights])]
        picks, seen = [], set(questions)
        left, misses = tokens - _FENCE_TOKENS, 0
        for found in ranked:
            place = bisect_right(firsts, found) - 1
            weight = weights[place]
            nth = found - firsts[place]
            start, stop = weight.bounds[nth : nth + 2]
            text = weight.quotable[start:stop].strip()
            if text in seen or text in shown.get(sources[place], ""):
                continue
            seen.add(text)
            cost = weight.text_size * (stop - start) // len(weight.quotable)
            if cost <= left:
                picks.append((sources[place], start, stop))
                left -= cost
            elif (misses := misses + 1) > _MOST_MISSES:
                break
        return picks

    def _quote(self, title: str, picks: list[Pick], tokens: int) -> Quotes:
        while picks:
            runs: list[Pick] = []
            for index, start, stop in sorted(picks):
                joins = runs and runs[-1][0] == index and runs[-1][2] == start
                runs.append((index, runs.pop()[1] if joins else start, stop))
            quotes = [(i, self._weights[i].quotable[a:b].strip("\n")) for i, a, b in runs]
            fenced = wording.fence(
                title, [(source_of(self._messages, i), text) for i, text in quotes]
            )
            size = self._count(fenced)
            if size <= tokens - 2:
                recalled = min(size, self._count("\n".join(text for _, text in quotes)))
                return Quotes(fenced, recalled, quotes)
            picks = picks[: min(len(picks) - 1, len(picks) * tokens // size)]
        return Quotes()
