"""What to keep of a message that can't stay whole."""

import itertools
from bisect import bisect
from sys import getsizeof

from leadline.fit.cache import Cache
from leadline.fit.document.outline import outline, sections_asked
from leadline.fit.history import History
from leadline.fit.lines import verdict
from leadline.fit.search import scoring
from leadline.fit.search.queries import (
    QUESTION_CHARACTERS,
    Likeness,
    in_turns,
    queries,
    question_of,
)
from leadline.fit.shrink.brief import job_spans
from leadline.fit.shrink.cuts import Span
from leadline.fit.shrink.message import Cut, cut_message
from leadline.fit.shrink.text import Wanted

_LEAST_TO_MATCH = 100
"""In fewer tokens than this a message is a stub: its ends, and a result's verdict."""
_FIRST_FEW = 3
_TROUBLE = "error failed failure fatal exception traceback panic"
"""The line of a log that matters seldom shares a word with "Why did it crash?"."""
_ANSWERED = 0.6
"""A passage that holds this share of a question is taken to answer it."""
_WEAKEST, _WEAKEST_BESIDE_AN_ANSWER = 0.12, 0.75
_VERDICT_CHARACTERS, _OUTLINED_CHARACTERS = 200, 1 << 18


class Excerpts:
    """Cuts the messages of one request."""

    def __init__(
        self, history: History, known: Cache[Cut], recall: bool, likeness: Likeness | None = None
    ) -> None:
        self._history, self._known, self._recall, self._likeness = history, known, recall, likeness

    def cut(self, index: int, tokens: int, *, fresh: bool, marker: str = "") -> Cut:
        """A `fresh` message is the one that the model is to answer, or the instruction in hand."""
        history = self._history
        questions = self.questions(index) if fresh and tokens > _LEAST_TO_MATCH else ()
        name = self._likeness.name if self._likeness else ""
        key = history.keys[index], tokens, questions, marker, name, self._first_line(index)
        if (cut := self._known.get(key)) is None:
            wanted, scale = self._wanted(index, questions), history.scale
            cut = cut_message(
                history.messages[index], tokens, wanted, marker, scale.count, scale.in_loop
            )
            texts = (*questions, marker, *(part.text for part in cut.parts))
            self._known.put(key, cut, sum(map(getsizeof, texts)))
        return cut

    def questions(self, index: int) -> tuple[str, ...]:
        """What a message is read for. The first is the question in the user's words."""
        history = self._history
        if not self._recall or history.messages[index].role == "assistant":
            return ()
        asked = [i for i in history.orders[history.turn_of(index) - 1 :][:1] if i <= index]
        question = question_of(history.words(asked[0])) if asked else ""
        if event := history.results.get(index):
            reply = history.messages[event.reply]
            remarks = reply.text if reply.calls else reply.text[: event.action.start]
            return question, f"{remarks[-QUESTION_CHARACTERS:]}\n{event.action.label}"
        # A turn that is only a document may have its question in the system text.
        return question, question_of(
            history.messages[history.first - 1].text if history.first else ""
        )

    def passages(self, index: int) -> list[str]:
        text = self._history.messages[index].text
        bounds = self._history.passages(index, text).bounds
        return [text[start:stop] for start, stop in itertools.pairwise(bounds)]

    def _first_line(self, index: int) -> int:
        event, role = self._history.results.get(index), self._history.messages[index].role
        effects = event.action.effects if event and role == "tool" else ()
        return max(1, effects[0].first_line) if effects else 1

    def _wanted(self, index: int, questions: tuple[str, ...]) -> Wanted:
        history, first_line = self._history, self._first_line(index)
        text, is_order = history.messages[index].text, history.is_order(index)
        pins = history.pinned_texts(index) if is_order else ()
        first = [(text.find(pinned), text.find(pinned) + len(pinned)) for pinned in pins]
        if index in history.results and (line := verdict(text)):
            start = text.rfind(line)
            first.append((start, start + min(len(line), _VERDICT_CHARACTERS)))
        if not any(questions) or not text:
            return Wanted(first, _gist_spans(text) if is_order else (), first_line=first_line)
        short = queries(questions[0])
        if sections := [section for query in short for section in sections_asked(query, text)]:
            spans = [span for section in sections for span in self._pieces(index, section)]
            return Wanted(first, spans, is_order, first_line)
        matches, answered = self._matches(index, questions, is_order)
        job, plain = job_spans(text) if is_order else ((), ())
        if job and not (answered and short[0].endswith(("?", "？"))):
            return Wanted(first, [*job, *matches[:_FIRST_FEW], *plain])
        return Wanted(first, matches, answered and is_order, first_line)

    def _pieces(self, index: int, section: str) -> list[Span]:
        """A section in pieces, so that its start is kept if all of it can't be."""
        start = self._history.messages[index].text.find(section)
        stop = start + len(section)
        bounds = self._history.passages(index, self._history.messages[index].text).bounds
        inner = [start, *(bound for bound in bounds if start < bound < stop), stop]
        return list(itertools.pairwise(inner))

    def _matches(
        self, index: int, questions: tuple[str, ...], itself: bool
    ) -> tuple[list[Span], bool]:
        """The spans that match, best first, and whether one of them answers the question."""
        history = self._history
        passages = history.passages(index, history.messages[index].text)
        bounds, inner = passages.bounds, slice(0, len(passages.searchable))
        if itself:  # The lines that ask are no answer.
            reach = QUESTION_CHARACTERS // 2
            inner = slice(bisect(bounds, reach), max(0, bisect(bounds, bounds[-1] - reach) - 1))
        if not passages.searchable[inner]:
            return [], False
        search, sought = scoring.Index(passages.searchable[inner]), history.scale.terms.sought
        question, *hints = questions
        found = [search.match(sought(query)) for query in queries(question) or [""]]
        best = max(found, key=lambda match: match.coverage)
        asks = any(query.endswith(("?", "？")) for query in queries(question))
        answered = asks and best.coverage >= _ANSWERED and itself
        scores = [match.own for match in found]
        if self._likeness:
            alike = self._likeness.scores(question, self.passages(index)[inner])
            scores = [scoring.with_likeness(each, alike) for each in scores]
        if answered:
            strong = scoring.descending(
                best.covered + best.phrases + scores[found.index(best)] / 8,
                _WEAKEST_BESIDE_AN_ANSWER,
            )
            places = strong[: 2 * _FIRST_FEW]
        else:
            pairs = zip(found, scores, strict=True)
            places = in_turns(
                [
                    [*scoring.leading(m), *scoring.descending(scoring.spread(s), _WEAKEST)]
                    for m, s in pairs
                ]
            )
            for hint in filter(None, (_TROUBLE, *hints)):
                hinted = scoring.descending(search.match(sought(hint)).own, _WEAKEST)
                places[_FIRST_FEW:_FIRST_FEW] = hinted[
                    : _FIRST_FEW if itself or hint == _TROUBLE else 4 * _FIRST_FEW
                ]
        return [
            (bounds[place + inner.start], bounds[place + inner.start + 1]) for place in places
        ], answered


def _gist_spans(text: str) -> list[Span]:
    """What stands for a long turn that is done with: the job that it set, and its headings."""
    headings = sorted(outline(text[:_OUTLINED_CHARACTERS]), key=lambda heading: heading.level)
    ends = ((h.start, text.find(h.title, h.start) + len(h.title)) for h in headings)
    return [*job_spans(text)[0], *ends]
