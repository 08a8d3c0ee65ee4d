"""What the user said, numbered and in order.

Where all of it can't stay, an agent's newest orders come first. Then come rules and corrections,
what the user said of themselves, their other statements, and last their questions.
"""

from leadline.fit import wording
from leadline.fit.layout import FENCE_TOKENS, LABEL_TOKENS, Quote
from leadline.fit.recall.said import correction, gist, short_answer
from leadline.fit.scene import Scene
from leadline.fit.sections.base import Claim, Draft, SectionWriter

_ACKNOWLEDGEMENTS_BACK = 60
_MOST_MISSES = 12
_FIRST_TURNS = 4
"""People introduce themselves in about this many turns."""
_IN_HAND, _STANDING, _PERSONAL, _STATED, _PASSING = range(5)


def _in_hand(scene: Scene) -> list[int]:
    """An agent's newest orders, newest first. Acknowledgements among them don't count."""
    history, found = scene.history, list[int]()
    left = scene.policy.orders_in_hand if scene.is_agent else 0
    for index in reversed(scene.last(history.orders, _ACKNOWLEDGEMENTS_BACK) if left else ()):
        found.append(index)
        left -= not history.is_acknowledgement(index)
        if not left:
            break
    return found


def _claim(scene: Scene) -> Claim:
    history, policy = scene.history, scene.policy
    orders = scene.before(history.orders)
    if len(orders) < 2:
        return Claim()
    each = 2 * LABEL_TOKENS + policy.short_reply_tokens // 2  # With a label, and a short reply.
    everything = scene.order_tokens - history.size(orders[0]) + each * len(orders)
    share = policy.orders_of_peers if scene.is_between_peers else policy.orders_of_chat
    tokens = scene.share(policy.orders_of_agent if scene.is_agent else share)
    in_hand = sum(history.size(index) + each for index in _in_hand(scene) if index != orders[0])
    tokens = max(tokens, min(in_hand, scene.share(policy.newest_orders)))
    return Claim(FENCE_TOKENS + min(everything, tokens))


def _rank(draft: Draft, index: int) -> int:
    history = draft.history
    signs, short = history.signs(index), history.weights[index].size <= draft.policy.gist_tokens
    if not signs.statements:
        return _PASSING
    lays_down = any(each.rule or each.corrects for each in signs.statements)
    personal = any(each.personal for each in signs.statements)
    if (lays_down and (short or not signs.asks)) or history.turn_of(index) <= _FIRST_TURNS:
        return _STANDING
    if not signs.asks and (personal or _is_only_acknowledged(draft, index)):
        return _PERSONAL
    return _STATED if personal or lays_down or not signs.asks else _PASSING


def _is_only_acknowledged(draft: Draft, index: int) -> bool:
    """A short reply shows, in any language, that the turn told something and asked for little."""
    weights = draft.history.weights[index + 1 : min(index + 2, draft.scene.cut)]
    return any(weight.size <= draft.policy.short_reply_tokens for weight in weights)


class _Turns:
    """The turns chosen so far. Each comes with whatever corrects it."""

    def __init__(self, draft: Draft, tokens: int) -> None:
        self._draft, self.left = draft, tokens - FENCE_TOKENS
        self.bundles: dict[int, list[Quote]] = {}

    def take(self, index: int, text: str, *, answered: bool) -> bool:
        """Add a turn, or replace its text, if there is room."""
        draft = self._draft
        history, corpus, policy = draft.history, draft.corpus, draft.policy
        others = short_answer(history, corpus, index, policy) if answered else []
        for later in corpus.corrections.of(history, index, text):
            others += [] if later in self.bundles else correction(history, corpus, later, policy)
        others = [quote for quote in others if quote.index not in draft.held]
        quotes = [corpus.said(history, index, text), *others]
        cost = _cost(draft, quotes) - _cost(draft, self.bundles.get(index, []))
        if not text or cost > self.left:
            return False
        self.bundles[index], self.left = quotes, self.left - cost
        self.bundles |= {quote.index: [quote] for quote in others if history.is_order(quote.index)}
        return True

    def take_whole(self, index: int, *, answered: bool) -> bool:
        history = self._draft.history
        may_fit = history.size(index) < self.left
        return may_fit and self.take(index, history.words(index), answered=answered)


def _write(draft: Draft, tokens: int) -> None:
    history, scene, turns = draft.history, draft.scene, _Turns(draft, tokens)
    distinct = {_plain(history.words(i)): i for i in scene.before(history.orders)}.values()
    missing = [index for index in distinct if index not in draft.held or _is_stub(draft, index)]
    in_hand, with_answers, misses = set(_in_hand(scene)), not scene.is_between_peers, 0
    ranks = {index: _IN_HAND if index in in_hand else _rank(draft, index) for index in missing}
    for index in _best_first(ranks, scene):
        if index in turns.bundles or (index in in_hand and turns.take_whole(index, answered=True)):
            continue
        answered = with_answers and ranks[index] != _PASSING
        misses += not turns.take(index, gist(history, index, scene.policy), answered=answered)
        if misses > _MOST_MISSES and turns.left < 2 * scene.policy.gist_tokens:
            break
    for index in list(turns.bundles):  # Spare room makes gists whole.
        turns.take_whole(index, answered=with_answers)
    draft.add(wording.ORDERS, list(turns.bundles.values()), tokens, anchor=draft.opening_anchor)


def _plain(words: str) -> int:
    """The same for a turn that was typed again."""
    return hash(" ".join(words.casefold().split()))


def _best_first(ranks: dict[int, int], scene: Scene) -> list[int]:
    """Of one rank, the newest come first. But an assistant's standing orders come from both ends
    in turn, so that no number of later rules can push out what the user said at the start."""
    standing = [] if scene.is_between_peers else sorted(i for i in ranks if ranks[i] == _STANDING)
    from_end = {index: min(n, len(standing) - 1 - n) for n, index in enumerate(standing)}
    return sorted(ranks, key=lambda index: (ranks[index], from_end.get(index, 0), -index))


def _is_stub(draft: Draft, index: int) -> bool:
    """An order inside a result, which was shrunk with that result."""
    return not draft.is_whole(index) and draft.history.messages[index].role == "tool"


def _cost(draft: Draft, quotes: list[Quote]) -> int:
    return sum(quote.size(draft.history.scale.count) for quote in quotes)


SECTION = SectionWriter("orders", "the user said it", _claim, _write)
