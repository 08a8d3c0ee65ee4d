"""Texts that may be quoted, ready to search."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from leadline.fit import wording
from leadline.fit.history import History
from leadline.fit.history.files import Files
from leadline.fit.layout import Quote
from leadline.fit.recall.sources import Source, of_files, of_messages
from leadline.fit.scene import Scene
from leadline.fit.search.scoring import Index

_MOST_CORRECTIONS = 2
_RARE_SHARE, _RARE_HOLDERS = 0.01, 6
"""A word that so few passages hold ties a correction to what it corrects."""
_CORRECTION_CHARACTERS = 300
_SOURCE_BYTES = 200


class Corpus:
    """It outlives its request, so it keeps no message, and its methods are given the history."""

    @classmethod
    def of(cls, scene: Scene) -> "Corpus":
        """Everything before the cut."""
        history = scene.history
        files = Files().after(history, scene.events)
        sources = [*of_messages(scene, files), *of_files(history, files.newest_first())]
        return cls(history, sources, files, history.dates(scene.cut), scene.before(history.orders))

    def __init__(
        self,
        history: History,
        sources: Iterable[Source],
        files: Files,
        dates: dict[int, str],
        orders: list[int],
    ) -> None:
        self.sources, self.files = sorted(sources, key=lambda source: source.index), files
        self.firsts = [0, *accumulate(len(s.passages.searchable) for s in self.sources)]
        """The place of each source's first passage."""
        self._dated, self._dates = list(dates), list(dates.values())
        terms = {date: history.scale.terms.searchable(date) for date in {*self._dates, ""}}
        searchable: list[str] = []
        for source in self.sources:
            date = terms[self._date(source.index)]
            searchable += (
                [p + date for p in source.passages.searchable]
                if date
                else source.passages.searchable
            )
        self.index = Index(searchable)
        self._corrections = self._find_corrections(history, orders)
        texts = sum(len(source.text or "") for source in self.sources)
        self.bytes = self.index.bytes + texts + _SOURCE_BYTES * len(self.sources)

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
        return history.source_of(index)

    def said(self, history: History, index: int, text: str) -> Quote:
        return Quote(index, 0, self.speaker(history, index), text)

    def corrections_of(self, history: History, quote: Quote) -> list[int]:
        """The later turns that take something back, and share a rare word with a quote."""
        later = [(index, rare) for index, rare in self._corrections if index > quote.index]
        if not later:
            return []
        terms = history.scale.terms.searchable(quote.text + _answer(history, quote.index))
        linked = [index for index, rare in later if any(term in terms for term in rare)]
        return linked[-_MOST_CORRECTIONS:]

    def _date(self, index: int) -> str:
        place = bisect_right(self._dated, index)
        return self._dates[place - 1] if place else ""

    def _find_corrections(self, history: History, orders: list[int]) -> list[tuple[int, list[str]]]:
        found = []
        most = max(_RARE_HOLDERS, _RARE_SHARE * self.index.size)
        for index in orders:
            if (signs := history.signs(index)).corrects:
                said = " ".join(each.text for each in signs.statements if each.corrects)
                terms = history.scale.terms.sought(
                    said[:_CORRECTION_CHARACTERS] + _answer(history, index)
                )
                found.append(
                    (index, [t for t in set(terms) if len(self.index.holders_of(t)) <= most])
                )
        return found


def _answer(history: History, index: int) -> str:
    """The start of the reply to a user's turn, which often names what the turn only points at."""
    follows = history.messages[index + 1 : index + 2]
    replies = [m.text for m in follows if m.role == "assistant" and history.is_order(index)]
    return "\n" + "".join(replies)[:_CORRECTION_CHARACTERS]
