"""What the client or the person pinned. It stays whole, or the request is refused."""

from leadline.fit import wording
from leadline.fit.layout import JOINT_TOKENS, Quote
from leadline.fit.scene import Scene
from leadline.fit.sections.base import Claim, Draft, SectionWriter

_WHY = "it was pinned"


def _unit_mates(scene: Scene) -> list[int]:
    """Pinned messages, and those that must stay with them, such as a result's call."""
    history = scene.history
    pinned = [index for index in scene.before(history.pins) if history.messages[index].pinned]
    mates = {
        mate for index in pinned for mate in history.unit_of(index).indexes if mate < scene.cut
    }
    return [i for i in sorted(mates) if history.messages[i].role != "system" or i in pinned]


def _claim_messages(scene: Scene) -> Claim:
    tokens = sum(map(scene.history.floor, _unit_mates(scene)))
    return Claim(tokens, tokens)


def _hold(draft: Draft, tokens: int) -> None:
    if mates := _unit_mates(draft.scene):
        draft.hold(mates, tokens)


def _marked(scene: Scene) -> list[Quote]:
    history = scene.history
    texts = {
        text: Quote(index, number, wording.speaker("user", history.turn_of(index)), text)
        for index in scene.before(history.pins)
        if history.is_order(index)
        for number, text in enumerate(history.pinned_texts(index))
    }
    return sorted(texts.values())


def _claim_marked(scene: Scene) -> Claim:
    if not (quotes := _marked(scene)):
        return Claim()
    block = wording.fence(wording.PINS, [(quote.source, quote.text) for quote in quotes])
    tokens = scene.history.scale.size_of(block) + JOINT_TOKENS
    return Claim(tokens, tokens)


def _quote(draft: Draft, tokens: int) -> None:
    if quotes := [quote for quote in _marked(draft.scene) if not draft.is_whole(quote.index)]:
        draft.add(wording.PINS, [quotes], tokens, anchor=draft.opening_anchor)


MESSAGES = SectionWriter("pins", _WHY, _claim_messages, _hold, holds=True)
MARKED = SectionWriter("pins", _WHY, _claim_marked, _quote)
