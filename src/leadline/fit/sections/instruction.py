"""The opening turn and the user's newest, each in its place.

The newest keeps what led up to it. That shows an earlier task as answered, and a "yes" with its
question.
"""

from msgspec import Struct

from leadline.fit.history import History, Unit
from leadline.fit.scene import Scene
from leadline.fit.sections.base import Claim, Draft, SectionWriter

_ORDERS_BACK = 4


class _Turn(Struct, frozen=True):
    words: list[int]
    """The user's messages."""
    lead_in: list[int]
    """The rest of their unit."""
    word_tokens: int
    lead_in_tokens: int
    floor: int
    lead_in_floor: int
    in_hand: bool

    @property
    def tokens(self) -> int:
        return self.word_tokens + self.lead_in_tokens


def _turn(scene: Scene, unit: Unit, live: bool) -> _Turn:
    history, policy = scene.history, scene.policy
    users = history.users(unit.indexes)
    words = users if unit == scene.opening else list(filter(history.is_order, users))
    lead_in = [i for i in unit.indexes if i not in words and history.messages[i].role != "system"]
    size = sum(map(history.size, words))
    if size > scene.room * policy.whole_turn:
        size = int(scene.room * (policy.cut_live_turn if live else policy.cut_past_turn))
    floors = [sum(map(history.floor, indexes)) for indexes in (words, lead_in)]
    lead = min(sum(map(history.size, lead_in)), floors[1] + int(scene.room * policy.lead_in))
    return _Turn(words, lead_in, max(size, floors[0]), lead, sum(floors), floors[1], live)


def _is_in_hand(scene: Scene, unit: Unit) -> bool:
    """A turn is done with once the reply to it is plain words."""
    return scene.is_agent or unit.stop > scene.newest.start


def _has_a_place(history: History, index: int) -> bool:
    """A "go on" in the middle of the work accepts no offer, and is only quoted."""
    in_passing = history.is_acknowledgement(index) and history.is_step(history.unit_of(index))
    return history.messages[index].role == "user" and not in_passing


def _turns(scene: Scene) -> tuple[_Turn | None, _Turn | None]:
    """The opening turn and the newest. One that would drag much else along is quoted instead."""
    history, opening = scene.history, scene.opening
    if opening is None:
        return None, None
    spoken = [i for i in scene.last(history.orders, _ORDERS_BACK) if _has_a_place(history, i)]
    unit = history.unit_of(spoken[-1]) if spoken else opening
    if unit.start <= opening.start:
        return _turn(scene, opening, _is_in_hand(scene, opening)), None
    newest = _turn(scene, unit, _is_in_hand(scene, unit))
    drags = newest.lead_in_floor > scene.room * scene.policy.most_lead_in
    return _turn(scene, opening, False), None if drags else newest


def _claim(scene: Scene) -> Claim:
    opening, newest = _turns(scene)
    tokens = sum(turn.tokens for turn in (opening, newest) if turn)
    most = int(scene.room * scene.policy.most_instruction)
    return Claim(min(tokens, most), opening.floor if opening else 0)


def _write(draft: Draft, tokens: int) -> None:
    opening, newest = _turns(draft.scene)
    if opening and newest and newest.floor + opening.floor <= tokens:
        # The newest turn's words come before the opening's, and those before its lead-in.
        words = min(tokens - opening.floor, newest.word_tokens + newest.lead_in_floor)
        tokens -= _hold(draft, newest, max(words, tokens - opening.tokens))
    if opening:
        _hold(draft, opening, tokens)


def _hold(draft: Draft, turn: _Turn, tokens: int) -> int:
    for_words = min(turn.word_tokens, tokens - turn.lead_in_floor)
    used = draft.hold(turn.words, for_words, fresh=turn.in_hand)
    return used + draft.hold(turn.lead_in, min(turn.lead_in_tokens, tokens - used))


SECTION = SectionWriter("instruction", "it is the first or newest turn", _claim, _write, holds=True)
