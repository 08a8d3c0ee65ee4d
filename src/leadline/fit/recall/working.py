"""Which passages of its files an agent is likely to need next.

A file counts for more if it was changed, touched lately, or named in the instruction or the plan.
Within a file, so do the places that were edited and those that match the newest steps.
"""

import posixpath
from collections.abc import Sequence

import numpy as np

from leadline.fit.history import History
from leadline.fit.history.files import File
from leadline.fit.recall.corpus import Corpus
from leadline.fit.recall.sources import Source
from leadline.fit.search import scoring
from leadline.fit.search.scoring import Scores

_CHANGED, _REVISITED, _READ_ONCE, _NAMED = 1.0, 0.5, 0.15, 0.5
_FADING, _FADING_AFTER_A_GLANCE = 0.6, 0.9
"""Each file counts for this much of the one touched after it."""
_ANYWHERE, _NEAR_AN_EDIT, _MATCHING = 0.3, 0.5, 0.7
_OLDER_EDIT = 0.8
_RARE_WORDS = 2
"""Of a file that was only read once, a passage must hold this many of the rare words in use."""


def file_weights(newest_first: Sequence[File], named_in: str) -> dict[str, float]:
    weights, fading = {}, 1.0
    for file in newest_first:
        if file.views:
            worked = file.changed is not None or file.visits > 1
            weight = _CHANGED if file.changed is not None else _REVISITED if worked else _READ_ONCE
            weights[file.path] = weight * fading + _NAMED * (
                posixpath.basename(file.path) in named_in
            )
            fading *= _FADING if worked else _FADING_AFTER_A_GLANCE
    return weights


def file_scores(
    history: History, corpus: Corpus, weights: dict[str, float], queries: Sequence[str]
) -> Scores:
    """A score for each passage of the corpus. Those of no weighed file get none."""
    scores, telling = np.zeros(corpus.index.size), np.zeros(corpus.index.size)
    for query in queries:
        # The last mention of a word is kept, as a long query is read from its end.
        sought = list(dict.fromkeys(reversed(history.scale.terms.sought(query))))[::-1]
        match = corpus.index.match(sought)
        scores, telling = np.maximum(scores, match.own), np.maximum(telling, match.covered)
    matching, scores = scoring.spread(scores).clip(max=1), np.zeros(corpus.index.size)
    glanced = {f.path for f in corpus.files.newest_first() if f.changed is None and f.visits < 2}
    for number, source in enumerate(corpus.sources):
        if weight := weights.get(source.path):
            places = slice(corpus.firsts[number], corpus.firsts[number + 1])
            near = _near_edits(source, corpus.files.file(source.path))
            scores[places] = weight * (
                _ANYWHERE + _NEAR_AN_EDIT * near + _MATCHING * matching[places]
            )
            if weight <= _READ_ONCE and source.path in glanced:
                scores[places] *= telling[places] >= _RARE_WORDS
    return scores


def _near_edits(source: Source, file: File) -> Scores:
    edited = np.zeros(len(source.passages.searchable))
    for age, new in enumerate(reversed(file.edits)):
        if new and (at := (source.text or "").find(new)) >= 0:
            first, last = np.searchsorted(source.passages.bounds, [at, at + len(new) - 1], "right")
            edited[first - 1 : last] = np.maximum(edited[first - 1 : last], _OLDER_EDIT**age)
    return scoring.spread(edited).clip(max=1)
