"""The current text of what the agent is working on, and what its instruction asks about."""

from leadline.fit import wording
from leadline.fit.history import Unit
from leadline.fit.recall.picking import Picker
from leadline.fit.recall.ranking import instruction_before, step_query
from leadline.fit.recall.working import file_scores, file_weights
from leadline.fit.scene import Scene
from leadline.fit.search import scoring
from leadline.fit.sections.base import Claim, Draft, SectionWriter

_STEPS_BACK = 3
_ASKED_ABOUT = 0.4
"""A passage that holds this share of the instruction's words is kept, from a file or a result."""
_TELLING = 0.5
"""Those words must together be at least half as rare as the rarest."""
_FOUND = ("file", "result")
_WEAKEST = 0.06


def _claim(scene: Scene) -> Claim:
    return Claim(scene.share(scene.policy.working_set) if scene.is_agent else 0)


def _write(draft: Draft, tokens: int) -> None:
    scene, history, corpus = draft.scene, draft.history, draft.corpus
    if not corpus.sources:
        return
    order, instruction = instruction_before(history, scene.cut)
    queries = [instruction, _lately(scene)]
    plans = [plan.text for plan in scene.newest_plans()]
    weights = file_weights(corpus.files.newest_first(), "\n".join([*queries, *plans]))
    places = scoring.descending(file_scores(history, corpus, weights, queries), _WEAKEST)
    asked = corpus.index.match(history.scale.terms.sought(instruction), corpus.places_of(order))
    if scene.policy.recall and asked.coverage >= _ASKED_ABOUT and asked.covered.max() >= _TELLING:
        places[:0] = [p for p in scoring.leading(asked)[:1] if corpus.locate(p)[0].kind in _FOUND]
    bundles = Picker(scene, corpus, tokens, draft.in_view()).pick(places)
    draft.add(wording.WORKING_SET, bundles, tokens)


def _lately(scene: Scene) -> str:
    """What the agent said in its last few steps, and the calls that it has just made."""
    history, stop = scene.history, scene.history.units_before(scene.newest.start)
    steps = history.units[max(0, stop - _STEPS_BACK) : stop]
    said = [step_query(history, unit, calls=False) for unit in steps]
    return "\n".join([*said, step_query(history, Unit(scene.newest.start, scene.cut, scene.cut))])


SECTION = SectionWriter("working_set", "it is being worked on", _claim, _write, promised=False)
