"""The units before the newest reply, as many as the room holds. Spare room comes here."""

from leadline.fit.history import Event
from leadline.fit.recall.sources import is_repeatable
from leadline.fit.scene import Scene
from leadline.fit.sections.base import Claim, Draft, SectionWriter

_STUB_TOKENS = 60
"""What a step's stubs get above their floors, for a result's ends and its verdict."""


def _claim(scene: Scene) -> Claim:
    return Claim(int(scene.room * scene.policy.least_recent))


def _write(draft: Draft, tokens: int) -> None:
    history, largest = draft.history, int(tokens * draft.policy.largest_recent_step)
    newest = draft.scene.newest_events()
    for number in reversed(range(history.units_before(draft.scene.newest.start))):
        unit = history.units[number]
        whole = draft.cost(unit.indexes, history.size)
        if not history.is_step(unit) and not any(i in history.results for i in unit.incoming):
            if whole > tokens:
                return
            tokens -= draft.hold(unit.indexes, whole)
            continue
        # Only results become stubs. A model imitates a call that is shown in part.
        results = [i for i in unit.incoming if i in history.results and not history.is_order(i)]
        others = [index for index in unit.indexes if index not in results]
        least = draft.cost(others, history.size) + draft.cost(results, history.floor)
        least = min(whole, least + _STUB_TOKENS * len(results))
        if least > tokens:
            return
        outdated = results and all(_is_replaced(history.results[i], newest) for i in results)
        allowed = least if outdated else min(whole, tokens, max(least, largest))
        used = draft.hold(others, allowed)
        tokens -= used + draft.hold(results, allowed - used, fresh=True)


def _is_replaced(event: Event, newest: dict[int, Event]) -> bool:
    """Whether the same call was made again later, and gave a newer result."""
    return is_repeatable(event) and newest.get(event.action.key, event) is not event


SECTION = SectionWriter("recent", "it is recent", _claim, _write, holds=True, promised=False)
