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
    each = LABEL_TOKENS * 2 + policy.short_reply_tokens // 2
    everything = scene.order_tokens - history.size(orders[0]) + each * len(orders)
    share = policy.orders_of_peers if scene.is_between_peers else policy.orders_of_chat
    tokens = scene.share(policy.orders_of_agent if scene.is_agent else share)
    in_hand = sum(history.size(index) + each for index in _in_hand(scene) if index != orders[0])
    return Claim(
        FENCE_TOKENS + min(everything, max(tokens, min(in_hand, scene.share(policy.newest_orders))))
    )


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


def _write(draft: Draft, tokens: int) -> None:
    history, policy, corpus = draft.history, draft.policy, draft.corpus
    orders = draft.scene.before(history.orders)
    distinct = {history.keys[index]: index for index in orders}.values()
    missing = [
        i for i in distinct if i not in draft.held or (i != orders[0] and _is_stub(draft, i))
    ]
    in_hand, peers = set(_in_hand(draft.scene)), draft.scene.is_between_peers
    ranked = sorted((_IN_HAND if i in in_hand else _rank(draft, i), -i) for i in missing)
    bundles: dict[int, list[Quote]] = {}
    left, misses = tokens - FENCE_TOKENS, 0

    def take(index: int, text: str, answered: bool) -> bool:
        nonlocal left
        turn = corpus.said(history, index, text)
        quotes = [turn, *(short_answer(history, corpus, index, policy) if answered else ())]
        for later in corpus.corrections.of(history, index, text):
            if later not in bundles:
                quotes += correction(history, corpus, later, policy)
        quotes = [
            q
            for q in quotes
            if q is turn or (q.index < draft.scene.cut and q.index not in draft.held)
        ]
        cost = _cost(draft, quotes) - _cost(draft, bundles.get(index, []))
        if not text or cost > left:
            return False
        bundles[index], left = quotes, left - cost
        bundles.update({q.index: [q] for q in quotes[1:] if history.is_order(q.index)})
        return True

    for rank, negative in ranked:
        index, answered = -negative, rank != _PASSING and not peers
        if index in bundles:
            continue
        if (
            rank == _IN_HAND
            and history.size(index) < left
            and take(index, history.words(index), True)
        ):
            continue
        if (
            not take(index, gist(history, index, policy), answered)
            and (misses := misses + 1) > _MOST_MISSES
            and left < 2 * policy.gist_tokens
        ):
            break
    for index in [i for i in bundles if history.size(i) < left]:
        take(index, history.words(index), not peers)
    draft.add(wording.ORDERS, list(bundles.values()), tokens, anchor=draft.opening_anchor)


def _is_stub(draft: Draft, index: int) -> bool:
    """An order inside a result, which was shrunk with that result."""
    return not draft.is_whole(index) and draft.history.messages[index].role == "tool"


def _cost(draft: Draft, quotes: list[Quote]) -> int:
    return sum(quote.size(draft.history.scale.count) for quote in quotes)


SECTION = SectionWriter("orders", "the user said it", _claim, _write)
