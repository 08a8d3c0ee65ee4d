"""The agent's newest plan or todo list, whole."""

from leadline.fit import wording
from leadline.fit.layout import FENCE_TOKENS, Quote
from leadline.fit.scene import Scene
from leadline.fit.sections.base import Claim, Draft, SectionWriter
from leadline.fit.shrink.cuts import closing


def _newest(scene: Scene) -> list[Quote]:
    return [Quote(plan.index, n, "", plan.text) for n, plan in enumerate(scene.newest_plans())]


def _claim(scene: Scene) -> Claim:
    tokens = sum(scene.history.scale.size_of(quote.text) for quote in _newest(scene))
    return Claim(tokens and min(tokens + FENCE_TOKENS, int(scene.room * scene.policy.plan)))


def _write(draft: Draft, tokens: int) -> None:
    scale, room = draft.history.scale, tokens - FENCE_TOKENS
    plans = [quote for quote in _newest(draft.scene) if not draft.is_whole(quote.index)]
    if plans and scale.size_of(plans[0].text) > room > scale.gap:
        # What is still to do stands at a list's end.
        index, text = plans[0].index, plans[0].text
        start = closing(text, room - scale.gap, scale.count)
        note = wording.gap(1, max(1, text.count("\n", 0, start)))
        plans = [Quote(index, 0, "", f"{note}\n{text[start:]}")]
    draft.add(wording.PLAN, [[quote] for quote in plans], tokens)


SECTION = SectionWriter("plan", "it is the newest plan", _claim, _write)
