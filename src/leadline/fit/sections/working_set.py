"""The current text of what the agent is working on, and what its instruction asks about.

Files count for more if they were changed, touched lately, or named in the instruction or the plan.
Within a file, so do the places that were edited and those that match the newest steps.
"""

import posixpath

import numpy as np

from leadline.fit import wording
from leadline.fit.history.files import File
from leadline.fit.recall.picking import Picker
from leadline.fit.recall.ranking import step_query
from leadline.fit.scene import Scene
from leadline.fit.search import scoring
from leadline.fit.search.queries import question_of
from leadline.fit.sections.base import Claim, Draft, SectionWriter

_STEPS_BACK, _EDITS_BACK = 3, 4
_FADING = 0.6
"""Each file counts for this much of the one touched after it."""
_CHANGED, _REVISITED, _READ_ONCE, _NAMED = 1.0, 0.5, 0.15, 0.5
_ANYWHERE, _NEAR_AN_EDIT, _MATCHING = 0.3, 0.5, 0.7
_ASKED_ABOUT = 0.4
"""A passage that holds this share of the instruction's words is kept, whatever its source."""
_TELLING = 0.5
"""Those words must together be at least half as rare as the rarest."""
_WEAKEST = 0.06


def _claim(scene: Scene) -> Claim:
    return Claim(scene.share(scene.policy.working_set) if scene.is_agent else 0)


def _write(draft: Draft, tokens: int) -> None:
    history, corpus = draft.history, draft.corpus
    if not corpus.sources:
        return
    orders = [i for i in draft.scene.last(history.orders, 4) if not history.is_acknowledgement(i)]
    instruction = question_of(history.words(orders[-1])) if orders else ""
    asked = corpus.index.match(history.scale.terms.sought(instruction))
    scores = _of_files(draft, instruction, asked.own)
    places = scoring.descending(scores, _WEAKEST)
    if draft.policy.recall and asked.coverage >= _ASKED_ABOUT and asked.covered.max() >= _TELLING:
        places = [*scoring.leading(asked)[:2], *places]
    bundles = Picker(draft.scene, corpus, tokens, draft.in_view()).pick(places)
    draft.add(wording.WORKING_SET, bundles, tokens)


def _of_files(draft: Draft, instruction: str, asked: scoring.Scores) -> scoring.Scores:
    history, corpus = draft.history, draft.corpus
    stop = history.units_before(draft.scene.newest.start)
    newest = draft.scene.newest
    steps = [
        *history.units[max(0, stop - _STEPS_BACK) : stop],
        type(newest)(newest.start, newest.middle, newest.middle),
    ]
    lately = "\n".join(step_query(history, unit) for unit in steps)
    sought = list(dict.fromkeys(reversed(history.scale.terms.sought(lately))))[::-1]
    matching = scoring.spread(np.maximum(corpus.index.match(sought).own, asked))
    named = "\n".join([instruction, lately, *(b.text for b in draft.blocks if b.section == "plan")])
    weights = _file_weights(corpus.files.newest_first(), named)
    scores = np.zeros(corpus.index.size)
    for number, source in enumerate(corpus.sources):
        if weight := weights.get(source.path):
            places = slice(corpus.firsts[number], corpus.firsts[number + 1])
            edited = np.zeros(places.stop - places.start)
            for age, new in enumerate(
                reversed(corpus.files.file(source.path).edits[-_EDITS_BACK:])
            ):
                if new and (at := (source.text or "").find(new)) >= 0:
                    first, last = np.searchsorted(
                        source.passages.bounds, [at, at + len(new) - 1], "right"
                    )
                    edited[first - 1 : last] = np.maximum(edited[first - 1 : last], 0.8**age)
            near = scoring.spread(edited).clip(max=1)
            scores[places] = weight * (
                _ANYWHERE + _NEAR_AN_EDIT * near + _MATCHING * matching[places].clip(max=1)
            )
    return scores


def _file_weights(files: list[File], named: str) -> dict[str, float]:
    weights, fading = {}, 1.0
    for file in files:
        if file.views:
            worked = file.changed is not None or file.visits > 1
            weight = _CHANGED if file.changed is not None else _REVISITED if worked else _READ_ONCE
            weights[file.path] = weight * fading + _NAMED * (posixpath.basename(file.path) in named)
            fading *= _FADING if worked else 0.9
    return weights


SECTION = SectionWriter("working_set", "it is being worked on", _claim, _write, promised=False)
