"""All that may be quoted after a compaction, ready to search. Outdated text is not in it."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Literal

from msgspec import Struct

from leadline.fit import wording
from leadline.fit.history import Event, History
from leadline.fit.history.files import File, Files, View
from leadline.fit.history.weights import Passages
from leadline.fit.layout import Quote
from leadline.fit.scene import Scene
from leadline.fit.search.scoring import Index

_MOST_CORRECTIONS = 2
_RARE_SHARE, _RARE_HOLDERS = 0.01, 6
"""A word that so few passages hold ties a correction to what it corrects."""
_CORRECTION_CHARACTERS = 300
_SOURCE_BYTES = 200


class Source(Struct, frozen=True, gc=False):
    index: int
    kind: Literal["user", "assistant", "result", "file"]
    passages: Passages
    tokens: int
    text: str | None = None
    """None if it is the start of its message's text."""
    path: str = ""
    view: View | None = None


class Corpus:
    """It outlives its request, so it keeps no message, and its methods are given the history."""

    def __init__(self, scene: Scene) -> None:
        history = scene.history
        self.events = [event for event in history.events if event.reply < scene.newest.start]
        self.files = Files(history, self.events)
        self.sources = [*self._messages(scene), *self._views(history)]
        self.sources.sort(key=lambda source: source.index)
        self.firsts = [0, *accumulate(len(s.passages.searchable) for s in self.sources)]
        """The place of each source's first passage."""
        dates = history.dates(scene.cut)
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
        self._corrections = self._find_corrections(scene)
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

    def _find_corrections(self, scene: Scene) -> list[tuple[int, list[str]]]:
        history, found = scene.history, []
        most = max(_RARE_HOLDERS, _RARE_SHARE * self.index.size)
        for index in scene.before(history.orders):
            if (signs := history.signs(index)).corrects:
                said = " ".join(each.text for each in signs.statements if each.corrects)
                terms = history.scale.terms.sought(
                    said[:_CORRECTION_CHARACTERS] + _answer(history, index)
                )
                found.append((index, [t for t in set(terms) if self.index.holding(t) <= most]))
        return found

    def _messages(self, scene: Scene) -> Iterator[Source]:
        history = scene.history
        newest = {
            event.action.key: event.result
            for event in self.events
            if event.result not in history.repeats
        }
        planned = {plan.index for plan in history.plans if not plan.kind}
        for index in range(history.first, scene.cut):
            message, event = history.messages[index], history.results.get(index)
            if message.role == "system":
                continue
            kind: Literal["user", "assistant", "result"] = "result"
            text = message.text
            if history.is_order(index):
                kind, text = "user", history.words(index)
            elif message.role == "assistant":
                is_old_plan = index in planned and bool(history.steps)
                kind, text = "assistant", "" if is_old_plan else _remarks(history, index)
            elif event and not self._holds_good(history, event, newest.get(event.action.key)):
                continue
            if text.strip():
                passages = history.passages(index, text)
                tokens = (
                    history.weights[index].text_size
                    * len(text)
                    // max(len(message.text), len(text))
                )
                if message.calls:
                    tokens = history.scale.count(text)
                yield Source(
                    index, kind, passages, tokens, None if message.text.startswith(text) else text
                )

    def _holds_good(self, history: History, event: Event, newest: int | None) -> bool:
        """Whether a result may be quoted as it is. A file that was read is quoted from its view."""
        action = event.action
        if action.purpose == "plan" or event.result in history.repeats:
            return False
        if event.result != newest and (action.effects or action.purpose == "command"):
            return False
        for effect in action.effects:
            if effect.kind == "read" and not history.failed(event):
                return False
            if (self.files.file(effect.subject).changed or 0) > event.reply:
                return False
        return True

    def _views(self, history: History) -> Iterator[Source]:
        files: Sequence[File] = self.files.newest_first()
        for file in files:
            for view in file.views:
                if view.text.strip():
                    passages, tokens = history.scale.passages(view.text)
                    yield Source(view.index, "file", passages, tokens, view.text, file.path, view)


def _remarks(history: History, index: int) -> str:
    """A reply's words, and those of its calls that no file or plan holds."""
    message, actions = history.messages[index], history.actions(index)
    if not message.calls:
        carried_out = actions and index + 1 in history.results and actions[0].effects
        return message.text[: actions[0].start] if carried_out else message.text
    pairs = zip(message.calls, actions, strict=True)
    calls = [f"\n{c.name} {c.arguments}" for c, a in pairs if a.purpose == "work" and not a.effects]
    return "".join([message.text, *calls])


def _answer(history: History, index: int) -> str:
    """The start of the reply to a user's turn, which often names what the turn only points at."""
    follows = history.messages[index + 1 : index + 2]
    replies = [m.text for m in follows if m.role == "assistant" and history.is_order(index)]
    return "\n" + "".join(replies)[:_CORRECTION_CHARACTERS]
