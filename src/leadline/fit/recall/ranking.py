"""Which passages the newest turn or step needs. Where none is a strong match, it gets none."""

import re

import numpy as np

from leadline.fit.history import History, Unit
from leadline.fit.lines import unwrapped
from leadline.fit.recall.corpus import Corpus
from leadline.fit.scene import Scene
from leadline.fit.search import scoring
from leadline.fit.search.queries import (
    QUESTION_CHARACTERS,
    Likeness,
    in_turns,
    queries,
    question_of,
)
from leadline.fit.search.scoring import Scores

_TURNS_BACK = 3
_ENOUGH_RARE_WORDS = 1.5
"""A passage with this many rare words of a long question matches, whatever else it lacks."""
_RESULT_CHARACTERS = 600
_NAME = re.compile(
    r"\b(?:[A-Za-z0-9]+(?:[_-][A-Za-z0-9]+)+|[A-Z]?[a-z]+[A-Z]\w+|[A-Za-z]*\d{3,}\w*)"
)
"""An identifier or an id."""
_NAMES_A_STEP = 8


def questions_of(history: History, index: int) -> list[str]:
    """A turn with little subject of its own, such as "Go on", carries on from those before it."""
    turn = history.turn_of(index)
    questions = [question_of(history.words(index))]
    for earlier in reversed(history.orders[max(0, turn - 1 - _TURNS_BACK) : turn - 1]):
        if len(history.scale.terms.sought(questions[-1])) < 2:
            questions.append(question_of(history.words(earlier)))
    return questions


def for_turn(scene: Scene, corpus: Corpus, index: int, likeness: Likeness | None) -> list[int]:
    history, rankings = scene.history, []
    texts = corpus.passage_texts(history) if likeness else []
    for question in questions_of(history, index) if corpus.sources else ():
        alike = likeness.scores(question, texts) if likeness else ()
        whole = [question] if len(question) > QUESTION_CHARACTERS else []
        for query in [*queries(question), *whole]:
            match = corpus.index.match(history.scale.terms.sought(query), corpus.places_of(index))
            rankings.append(_strong(scene, corpus, match, np.array(alike)))
    return in_turns(rankings)


def _strong(scene: Scene, corpus: Corpus, match: scoring.Match, alike: Scores) -> list[int]:
    """The better the best passage answers the question, the fewer others come with it."""
    policy = scene.policy
    strong = match.coverage >= policy.least_coverage or match.covered.max() >= _ENOUGH_RARE_WORDS
    scores = match.own * strong
    if len(alike):
        scores = scoring.with_likeness(scores, alike.tolist())
    weights: Scores | float = 1
    weakest = policy.weakest_quote
    if scene.is_agent:
        weights, weakest = _in_a_run(scene, corpus, scores), policy.weakest_in_a_run
        scores = scores * weights
    elif scene.is_between_peers:
        scores = _between_peers(scene, corpus, scores)
        weakest = policy.weakest_between_peers + policy.sureness * min(match.coverage, 1)
    else:
        scores, weights = _users_first(scene, corpus, scores)
    first = scoring.leading(match, weights) if strong else []
    if scene.is_agent:  # What is outdated in a run is gone, so no weaker match need correct it.
        first = first[:1] + [p for p in first[1:2] if scores[p] >= weakest * scores.max()]
    return list(dict.fromkeys([*first, *scoring.descending(scores, weakest)]))


def _in_a_run(scene: Scene, corpus: Corpus, scores: Scores) -> Scores:
    """Each passage's weight. The opening task is in view, and repeated it would pass for the live
    one. A file that was only read counts only if nothing else matches as well."""
    files, lengths = corpus.files, np.diff(corpus.firsts)
    only_read = [s.kind == "file" and files.file(s.path).changed is None for s in corpus.sources]
    weights = np.repeat(np.where(only_read, scene.policy.unchanged_file_weight, 1.0), lengths)
    for index in scene.opening.incoming if scene.opening else ():
        if scene.history.size(index) <= scene.policy.whole_turn_tokens:
            weights[corpus.places_of(index)] = 0
    return weights if weights[(scores * weights).argmax()] < 1 else np.floor(weights)


def _between_peers(scene: Scene, corpus: Corpus, scores: Scores) -> Scores:
    """Among short turns, an answer often lies beside the turn that names its subject."""
    most = scene.policy.whole_thought_tokens
    short = np.repeat([source.tokens <= most for source in corpus.sources], np.diff(corpus.firsts))
    return np.where(short, scoring.spread(scores), scores)


def _users_first(scene: Scene, corpus: Corpus, scores: Scores) -> tuple[Scores, Scores]:
    """With an assistant, the user's words are a small part of the text and most of the evidence."""
    lengths = np.diff(corpus.firsts)
    is_user = np.array([source.kind == "user" for source in corpus.sources])
    is_reply = np.array([source.kind == "assistant" for source in corpus.sources])
    best = np.maximum.reduceat(scores, corpus.firsts[:-1])
    echo = np.append((best * is_reply)[1:], 0) * is_user * scene.policy.reply_echo
    weights = np.repeat(np.where(is_reply, scene.policy.assistant_weight, 1), lengths)
    is_best = scores == np.repeat(best, lengths)
    return scores * weights + np.repeat(echo, lengths) * is_best, weights


def instruction_before(history: History, stop: int) -> tuple[int, str]:
    """The newest order that is more than an acknowledgement, and what ranking reads of it."""
    orders = history.orders_in(range(stop))[-_TURNS_BACK - 1 :]
    told = [index for index in orders if not history.is_acknowledgement(index)]
    return (told[-1], question_of(history.words(told[-1]))) if told else (stop, "")


def step_query(history: History, unit: Unit, *, calls: bool = True) -> str:
    """What the agent said and did in a step, and the end of what came back."""
    parts = []
    for index in unit.indexes:
        message, event = history.messages[index], history.results.get(index)
        if message.role == "assistant":
            parts.append(question_of(history.remarks(index)))
            parts += [action.label for action in history.actions(index) if calls]
        elif event and not any(effect.kind == "read" for effect in event.action.effects):
            parts.append(unwrapped(message.text[-4 * _RESULT_CHARACTERS :])[-_RESULT_CHARACTERS:])
    return "\n".join(parts)


def for_step(scene: Scene, corpus: Corpus, unit: Unit) -> list[int]:
    """The passages that hold a rare name from the step, or most of what the agent said in it."""
    history, policy = scene.history, scene.policy
    if not corpus.sources:
        return []
    query, sought = step_query(history, unit), history.scale.terms.sought
    whole = corpus.index.match(list(dict.fromkeys(sought(query))))
    scores = np.zeros(corpus.index.size)
    for name in list(dict.fromkeys(reversed(_NAME.findall(query))))[:_NAMES_A_STEP]:
        holders = corpus.index.holders_of(history.scale.terms.searchable(name))
        if len(holders) <= policy.most_holders:
            scores[holders] += whole.own[holders] / max(1, len(holders))
    for index in unit.reply:
        said = corpus.index.match(sought(question_of(history.messages[index].text)))
        if said.coverage >= policy.step_coverage and said.covered.max() >= _ENOUGH_RARE_WORDS:
            scores += said.own * (said.covered == said.covered.max())
    return scoring.descending(scores, policy.weakest_step_quote)[: policy.most_step_quotes]
