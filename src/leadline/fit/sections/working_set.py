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
"""A passage that holds this share of the instruction's words is kept, whatever its source."""
_TELLING = 0.5
"""Those words must together be at least half as rare as the rarest."""
_WEAKEST = 0.06


def _claim(scene: Scene) -> Claim:
    return Claim(scene.share(scene.policy.working_set) if scene.is_agent else 0)


def _write(draft: Draft, tokens: int) -> None:
    scene, history, corpus = draft.scene, draft.history, draft.corpus
    if not corpus.sources:
        return
    stop, reply = (
        history.units_before(scene.newest.start),
        Unit(scene.newest.start, scene.cut, scene.cut),
    )
    steps = [*history.units[max(0, stop - _STEPS_BACK) : stop], reply]
    queries = [
        instruction_before(history, scene.cut),
        "\n".join(step_query(history, unit, calls=unit is reply) for unit in steps),
    ]
    plans = [block.text for block in draft.blocks if block.section == "plan"]
    weights = file_weights(corpus.files.newest_first(), "\n".join([*queries, *plans]))
    places = scoring.descending(file_scores(history, corpus, weights, queries), _WEAKEST)
    asked = corpus.index.match(history.scale.terms.sought(queries[0]))
    if draft.policy.recall and asked.coverage >= _ASKED_ABOUT and asked.covered.max() >= _TELLING:
        best = scoring.leading(asked)[:2]
        places = [*(p for p in best if corpus.locate(p)[0].kind != "plan"), *places]
    draft.add(
        wording.WORKING_SET, Picker(scene, corpus, tokens, draft.in_view()).pick(places), tokens
    )


SECTION = SectionWriter("working_set", "it is being worked on", _claim, _write, promised=False)
