"""Texts that may be quoted, ready to search."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cache
from itertools import accumulate

from leadline.fit import wording
from leadline.fit.history import History
from leadline.fit.history.files import Files
from leadline.fit.layout import Quote
from leadline.fit.recall.corrections import Corrections
from leadline.fit.recall.sources import Source, of_files, of_messages, of_plans
from leadline.fit.scene import Scene
from leadline.fit.search.scoring import Index

_SOURCE_BYTES = 200


class Corpus:
    """It outlives its request, so it keeps no message, and its methods are given the history."""

    def __init__(self, files: Files) -> None:
        """An empty corpus."""
        self.files = files
        self.stop = 0
        """It knows nothing of the messages from this index on."""
        self.sources: list[Source] = []
        self.firsts = [0]
        """The place of each source's first passage, and then the number of passages."""
        self.index = Index(())
        self._dates: dict[int, str] = {}
        self._dated: list[int] = []
        self.corrections = Corrections(self.index)

    @classmethod
    def of(cls, scene: Scene) -> "Corpus":
        """Everything before the cut."""
        history = scene.history
        files = Files().after(history, scene.events)
        sources = [
            *of_messages(scene, files),
            *of_plans(scene),
            *of_files(history, files.newest_first()),
        ]
        return cls(files).extended(history, sources, range(history.first, scene.cut))

    def extended(
        self, history: History, sources: Iterable[Source], span: range = range(0)
    ) -> "Corpus":
        """With later sources. `span` is the messages whose dates and corrections now count."""
        corpus, added = Corpus(self.files), sorted(sources, key=lambda source: source.index)
        lengths = (len(source.passages.searchable) for source in added)
        corpus.stop = span.stop
        corpus.sources = self.sources + added
        corpus.firsts = [*self.firsts[:-1], *accumulate(lengths, initial=self.firsts[-1])]
        corpus._dates = self._dates | history.dates(span)
        corpus._dated = sorted(corpus._dates)
        searchable: list[str] = []
        terms = cache(history.scale.terms.searchable)
        for source in added:
            own, more = (
                source.passages.searchable,
                terms(corpus._date(source.index)) + terms(source.about),
            )
            searchable += [f"{passage}\1{more}" for passage in own] if more else own
        corpus.index = Index(searchable, self.index)
        earlier = self.corrections if self.sources else Corrections(corpus.index)
        corpus.corrections = earlier.extended(history, span)
        return corpus

    @property
    def bytes(self) -> int:
        texts = sum(len(source.text or "") for source in self.sources)
        return self.index.bytes + texts + _SOURCE_BYTES * len(self.sources)

    def places_of(self, index: int) -> slice:
        """The passages of one message."""
        first, last = (
            find(self.sources, index, key=lambda s: s.index) for find in (bisect_left, bisect_right)
        )
        return slice(self.firsts[first], self.firsts[last])

    def locate(self, place: int) -> tuple[Source, int, int]:
        """A passage's source, and its span in that source's text."""
        number = bisect_right(self.firsts, place) - 1
        source, nth = self.sources[number], place - self.firsts[number]
        return source, source.passages.bounds[nth], source.passages.bounds[nth + 1]

    def text(
        self, history: History, source: Source, start: int = 0, stop: int | None = None
    ) -> str:
        text = history.messages[source.index].text if source.text is None else source.text
        return text[start : source.passages.bounds[-1] if stop is None else stop]

    def passage_texts(self, history: History) -> list[str]:
        return [self.text(history, *self.locate(place)) for place in range(self.index.size)]

    def quote(self, history: History, source: Source, start: int, stop: int) -> Quote:
        text = self.text(history, source)
        quoted = text[start:stop].strip("\n")
        if source.kind == "plan":
            return Quote(source.index, start, wording.OPEN_ITEMS, quoted)
        if source.view is None:
            return Quote(source.index, start, self.speaker(history, source.index), quoted)
        start += len(text[start:stop]) - len(text[start:stop].lstrip("\n"))
        first = source.view.first_line + text.count("\n", 0, start)
        known = source.view.first_line and not source.view.changes
        label = wording.file_part(
            source.path, (first, first + quoted.count("\n")) if known else None
        )
        if source.view.changes:
            quoted = f"{quoted}\n{wording.changed_since(source.view.changes)}"
        return Quote(source.index, start, label, quoted)

    def speaker(self, history: History, index: int) -> str:
        if history.is_order(index) or history.messages[index].role == "assistant":
            role = "user" if history.is_order(index) else "assistant"
            return wording.speaker(role, history.turn_of(index), self._date(index))
        event = history.results.get(index)
        return wording.result_of(event.action.label) if event else history.source_of(index)

    def said(self, history: History, index: int, text: str) -> Quote:
        return Quote(index, 0, self.speaker(history, index), text)

    def _date(self, index: int) -> str:
        place = bisect_right(self._dated, index)
        return self._dates[self._dated[place - 1]] if place else ""
