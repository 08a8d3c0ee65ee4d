"""Turns that take something back, and the earlier words that each is about."""

from bisect import bisect_right
from copy import copy

from leadline.conversation.abandon import checkpoint
from leadline.fit.history import History
from leadline.fit.search.scoring import Index

_MOST_FOR_A_QUOTE, _TURNS_BACK = 2, 64
_RARE_SHARE, _RARE_HOLDERS = 0.01, 6
"""A word that so few passages hold ties a correction to what it corrects."""
_READ_CHARACTERS = 300


class Corrections:
    def __init__(self, index: Index) -> None:
        """The `index` tells which words are rare."""
        self._index = index
        self._turns: list[int] = []
        self._known_terms: dict[tuple[int, ...], set[str]] = {}
        self._rare: dict[str, bool] = {}

    def extended(self, history: History, span: range) -> "Corrections":
        more = copy(self)
        more._turns = self._turns + [
            i for i in history.orders_in(span) if history.signs(i).corrects
        ]
        return more

    def of(self, history: History, index: int, text: str) -> list[int]:
        """The later corrections that share a rare word with a text from a message."""
        later = self._turns[bisect_right(self._turns, index) :][-_TURNS_BACK:]
        if not later:
            return []
        held = history.scale.terms.searchable(text + _answer(history, index))
        linked = [
            turn
            for turn in later
            if any(term in held and self._is_rare(term) for term in self._terms(history, turn))
        ]
        return linked[-_MOST_FOR_A_QUOTE:]

    def _terms(self, history: History, turn: int) -> set[str]:
        key = tuple(history.keys[turn : turn + 2])
        if key not in self._known_terms:
            checkpoint()
            said = " ".join(each.text for each in history.signs(turn).statements if each.corrects)
            terms = history.scale.terms.sought(said[:_READ_CHARACTERS] + _answer(history, turn))
            self._known_terms[key] = set(terms)
        return self._known_terms[key]

    def _is_rare(self, term: str) -> bool:
        if term not in self._rare:
            most = max(_RARE_HOLDERS, _RARE_SHARE * self._index.size)
            self._rare[term] = len(self._index.holders_of(term)) <= most
        return self._rare[term]


def _answer(history: History, index: int) -> str:
    """The start of the reply to a user's turn, which often names what the turn only points at."""
    follows = history.messages[index + 1 : index + 2]
    replies = [m.text for m in follows if m.role == "assistant" and history.is_order(index)]
    return "\n" + "".join(replies)[:_READ_CHARACTERS]
