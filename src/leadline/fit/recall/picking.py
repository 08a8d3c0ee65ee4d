"""Turning ranked passages into quotes: whole thoughts, each with whatever corrects it."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from leadline.fit.history.signs import sentences
from leadline.fit.layout import FENCE_TOKENS, Bundles, Quote
from leadline.fit.policy import Policy
from leadline.fit.recall.corpus import Corpus
from leadline.fit.recall.said import correction
from leadline.fit.recall.sources import Source
from leadline.fit.recall.view import InView
from leadline.fit.scene import Scene
from leadline.fit.search.queries import runs_on
from leadline.fit.shrink.cuts import Span

_LIST = re.compile(r"(?m)(?:^[ \t]*(?:[-*•]|\d\d?[.)、]) .*\n{0,2}){2,}")
_LIST_REACH = 1500
_MOST_MISSES = 4

Outdated = Callable[[Source, str], bool]


class Picker:
    """Gathers quotes in about `tokens`. Passages that touch become one quote."""

    def __init__(
        self,
        scene: Scene,
        corpus: Corpus,
        tokens: int,
        in_view: InView,
        outdated: Outdated | None = None,
    ) -> None:
        self._history, self._policy, self._corpus = scene.history, scene.policy, corpus
        self._in_view, self._outdated = in_view, outdated
        self._left = tokens - FENCE_TOKENS
        self._spans: dict[int, tuple[Source, list[Span]]] = {}
        self._corrections: dict[int, list[Quote]] = {}
        self._seen: set[str] = set()
        self._sought: list[str] = []

    def pick(self, places: Iterable[int], question: str = "") -> Bundles:
        misses, self._sought = 0, self._history.scale.terms.sought(question)
        for place in places:
            source, start, stop = self._corpus.locate(place)
            if self._is_worth_it(source, start, stop) and not self._take(source, start, stop):
                misses += 1
                if misses > _MOST_MISSES:
                    break
        quoted = {source.index for source, _ in self._spans.values() if source.kind == "user"}
        return [
            [
                self._corpus.quote(self._history, source, *span),
                *(quote for quote in self._corrections[key] if quote.index not in quoted),
            ]
            for key, (source, spans) in self._spans.items()
            for span in spans
        ]

    def _taken(self, source: Source) -> list[Span]:
        return self._spans.get(id(source), (source, []))[1]

    def _is_worth_it(self, source: Source, start: int, stop: int) -> bool:
        passage = self._corpus.text(self._history, source, start, stop).strip()
        if passage in self._seen or any(a <= start and stop <= b for a, b in self._taken(source)):
            return False
        self._seen.add(passage)
        if self._in_view.shows(passage) or (self._outdated and self._outdated(source, passage)):
            return False
        is_current = source.kind in ("user", "file")
        return is_current or not self._corpus.files.is_outdated(passage, source.index)

    def _forms(self, text: str, source: Source, start: int, stop: int) -> Iterator[Span]:
        """The ways to quote a passage, longest first. Only the best one grows or shrinks."""
        if (thought := _thought(text, source, start, stop, self._policy)) != (start, stop):
            yield thought
        terms, bounds = self._history.scale.terms, source.passages.bounds
        is_paste = source.kind == "user" and source.tokens > self._policy.whole_turn_tokens
        if not self._spans and stop < bounds[-1] and runs_on(text[start:stop], self._sought, terms):
            yield start, bounds[bounds.index(stop) + 1]
        elif not self._spans and is_paste:
            yield from self._around_the_answer(text, start, stop)
        yield start, stop
        if self._sought and not self._spans:
            best = max(sentences(text[start:stop]), key=partial(terms.held, self._sought))
            at = text.index(best, start)
            yield at, at + len(best)

    def _around_the_answer(self, text: str, start: int, stop: int) -> list[Span]:
        """In a paste, a statement that holds the whole question needs only its two neighbours."""
        terms, parts = self._history.scale.terms, sentences(text[start:stop])
        whole = [n for n, s in enumerate(parts) if terms.held(self._sought, s) == len(self._sought)]
        if len(whole) != 1 or not parts[whole[0]].endswith((".", "。")):
            return []
        spans = []
        for part in parts[: whole[0] + 2]:
            at = text.index(part, start)
            spans.append((at, start := at + len(part)))
        return [(spans[max(whole[0] - 1, 0)][0], spans[-1][1])]

    def _take(self, source: Source, start: int, stop: int) -> bool:
        history, corpus, count = self._history, self._corpus, self._history.scale.count
        text, taken = corpus.text(history, source), self._taken(source)
        added: list[Quote] = []
        if source.kind in ("user", "assistant"):
            for index in corpus.corrections.of(history, source.index, text[start:stop]):
                added += correction(history, corpus, index, self._policy)
        known = {quote for quotes in self._corrections.values() for quote in quotes}
        extra = sum(quote.size(count) for quote in added if quote not in known)
        for span in self._forms(text, source, start, stop):
            joined = _merged([*taken, span])
            cost = extra
            for sign, spans in ((1, set(joined) - set(taken)), (-1, set(taken) - set(joined))):
                cost += sign * sum(corpus.quote(history, source, *s).size(count) for s in spans)
            if cost <= self._left:
                self._spans[id(source)], self._left = (source, joined), self._left - cost
                self._corrections.setdefault(id(source), []).extend(added)
                return True
        return False


def _thought(text: str, source: Source, start: int, stop: int, policy: Policy) -> Span:
    """The whole of a short message, or of the list that a passage is in."""
    most = policy.whole_turn_tokens if source.kind == "user" else policy.whole_thought_tokens
    if source.tokens <= most:
        return 0, len(text)
    if source.kind == "assistant":
        for found in _LIST.finditer(text, max(0, start - _LIST_REACH), stop + _LIST_REACH):
            short = source.tokens * len(found[0]) <= policy.whole_thought_tokens * len(text)
            if short and found.start() < stop and start < found.end():
                return min(start, found.start()), max(stop, found.end())
    return start, stop


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, stop in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, stop = merged[-1][0], max(stop, merged.pop()[1])
        merged.append((start, stop))
    return merged
