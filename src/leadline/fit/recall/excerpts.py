"""What to keep of a message that can't stay whole."""

from bisect import bisect
from collections.abc import Sequence
from itertools import pairwise
from sys import getsizeof

from leadline.fit.cache import Cache
from leadline.fit.document.outline import outline, sections_asked
from leadline.fit.history import History
from leadline.fit.history.signs import is_question
from leadline.fit.lines import verdict
from leadline.fit.search import scoring
from leadline.fit.search.queries import (
    QUESTION_CHARACTERS,
    Likeness,
    in_turns,
    queries,
    question_of,
    runs_on,
)
from leadline.fit.shrink.brief import job_spans
from leadline.fit.shrink.cuts import Span
from leadline.fit.shrink.message import Cut, cut_message
from leadline.fit.shrink.text import Wanted

_LEAST_TO_MATCH = 100
"""In fewer tokens than this a message is a stub: its ends, and a result's verdict."""
_FIRST_FEW, _FOR_A_CALL = 3, 12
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
            message, wanted = history.messages[index], self._wanted(index, questions)
            cut = cut_message(
                message, tokens, wanted, marker, history.scale.count, history.scale.in_loop
            )
            texts = (*questions, marker, *(part.text for part in cut.parts))
            self._known.put(key, cut, sum(map(getsizeof, texts)))
        return cut

    def questions(self, index: int) -> tuple[str, ...]:
        """What a message is read for. The first is the question in the user's words."""
        history = self._history
        if not self._recall or history.messages[index].role == "assistant":
            return ()
        order = history.order_at(index)
        question = "" if order is None else question_of(history.words(order))
        if event := history.results.get(index):
            remarks = history.remarks(event.reply)[-QUESTION_CHARACTERS:]
            return question, f"{remarks}\n{event.action.label}"
        # A turn that is only a document may have its question in the system text.
        system = history.messages[history.first - 1].text if history.first else ""
        return question, question_of(system)

    def passages(self, index: int) -> list[str]:
        text = self._history.messages[index].text
        bounds = self._history.passages(index, text).bounds
        return [text[start:stop] for start, stop in pairwise(bounds)]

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
        search = _Search(history, index, questions[0], self._likeness)
        if answers := search.answers():
            return Wanted(first, answers, suffice=True)
        matches = search.matches(questions[1:])
        job, plain = job_spans(text) if is_order else ((), ())
        if job:
            matches = [*job, *matches[:_FIRST_FEW], *plain]
        return Wanted(first, matches, first_line=first_line)

    def _pieces(self, index: int, section: str) -> list[Span]:
        """A section in pieces, so that its start is kept if all of it can't be."""
        start = self._history.messages[index].text.find(section)
        stop = start + len(section)
        bounds = self._history.passages(index, self._history.messages[index].text).bounds
        inner = [start, *(bound for bound in bounds if start < bound < stop), stop]
        return list(pairwise(inner))


class _Search:
    """A question put to the passages of one message."""

    def __init__(self, history: History, index: int, question: str, likeness: Likeness | None):
        self._text, self._terms = history.messages[index].text, history.scale.terms
        self._is_turn, self._queries = history.is_order(index), queries(question) or [""]
        passages = history.passages(index, self._text)
        bounds, first, stop = passages.bounds, 0, len(passages.searchable)
        if self._is_turn:  # The lines that ask are no answer.
            reach = QUESTION_CHARACTERS // 2
            first, stop = bisect(bounds, reach), max(0, bisect(bounds, bounds[-1] - reach) - 1)
        self._spans = list(pairwise(bounds))[first:stop]
        self._index = scoring.Index(passages.searchable[first:stop])
        self._found = [self._index.match(self._terms.sought(query)) for query in self._queries]
        self._scores = [match.own for match in self._found]
        if likeness and self._spans:
            alike = likeness.scores(question, [self._text[a:b] for a, b in self._spans])
            self._scores = [scoring.with_likeness(scores, alike) for scores in self._scores]

    def answers(self) -> list[Span]:
        """The few passages that answer a turn's own question, if any does."""
        match, query = self._found[0], self._queries[0]
        if not (self._is_turn and is_question(query.strip()) and match.coverage >= _ANSWERED):
            return []
        exact = match.covered + match.phrases + self._scores[0] * scoring.TIE_BREAK
        best, *others = scoring.descending(exact, _WEAKEST_BESIDE_AN_ANSWER)[: 2 * _FIRST_FEW]
        start, stop = self._spans[best]
        goes_on = runs_on(self._text[start:stop], self._terms.sought(query), self._terms)
        places = [best, *[best + 1] * goes_on, *scoring.leading(match), *others]
        return [self._spans[place] for place in places if place < len(self._spans)]

    def matches(self, hints: Sequence[str]) -> list[Span]:
        """Best first. After the first few come lines that tell of trouble, or match the hints."""
        rankings = [
            [*scoring.leading(match), *scoring.descending(scoring.spread(scores), _WEAKEST)]
            for match, scores in zip(self._found, self._scores, strict=True)
            if self._spans
        ]
        places, for_a_hint = in_turns(rankings), _FIRST_FEW if self._is_turn else _FOR_A_CALL
        for hint, most in [(_TROUBLE, _FIRST_FEW), *((hint, for_a_hint) for hint in hints)]:
            scores = self._index.match(self._terms.sought(hint)).own
            places[_FIRST_FEW:_FIRST_FEW] = scoring.descending(scores, _WEAKEST)[:most]
        return [self._spans[place] for place in places]


def _gist_spans(text: str) -> list[Span]:
    """What stands for a long turn that is done with: the job that it set, and its headings."""
    headings = sorted(outline(text[:_OUTLINED_CHARACTERS]), key=lambda heading: heading.level)
    ends = ((h.start, text.find(h.title, h.start) + len(h.title)) for h in headings)
    return [*job_spans(text)[0], *ends]
