"""What a reader must know beside the advice: the guarded pass, and what weakens the figures."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from leadline.probe.statistics import ALPHA
from leadline.probe.summary import Summary, case_scores
from leadline.report.choice import undercut
from leadline.report.comparison import CONDITIONS, Comparison, Contender
from leadline.report.ranking import unclear_gap
from leadline.report.text import listed, percent, tally
from leadline.report.wording import GAPS


def caveats(comparison: Comparison, picks: Sequence[Contender]) -> Iterator[str]:
    contenders = comparison.contenders
    summaries = [contender.summary for contender in contenders]
    for contender in contenders:
        if contender in picks or not picks or not any(d.guarded for d in contender.summary.depths):
            yield from _guarded(contender)
    for contender in contenders:
        yield from _unscored(contender)
    if any(depth.stopped_early for summary in summaries for depth in summary.depths):
        yield "Some depths stopped early, so their scores rest on fewer cases."
    if unfinished := [str(summary.run) for summary in summaries if not summary.finished]:
        runs = f"Runs {listed(unfinished)} are" if unfinished[1:] else f"Run {unfinished[0]} is"
        yield f"{runs} unfinished, so this may change."
    if any(undercut(contender, comparison) for contender in contenders):
        yield "Where runs of one setup disagree, this follows the one that degraded first."
    if confounds := _confounds(summaries):
        yield f"Besides the model, these runs differ in {listed(confounds)}."


def _guarded(contender: Contender) -> Iterator[str]:
    """The deepest guarded pass, or that there was none though one was asked for."""
    summary, label = contender.summary, contender.label
    passes = [(depth, depth.guarded) for depth in summary.depths if depth.guarded]
    if not passes:
        if summary.settings.guarded and summary.finished:
            yield (
                f"The guarded pass of {label} was skipped, so nothing here shows what the guard "
                "gains. It needs a safe depth, and a depth tried beyond it."
            )
        return
    depth, guarded = passes[-1]
    where = f"At {depth.tokens:,} tokens"
    if guarded.score is None:
        yield f"{where} no reply of {label} through Leadline's guard could be scored."
        return
    attempts = [a for a in contender.run.attempts if a.guarded and a.depth == depth.tokens]
    text = f"{where} {label} scores {percent(guarded.score)} through Leadline's guard"
    if guarded.unscored:
        text += f" (on only {sum(a.scored for a in attempts):,} of {len(attempts):,} replies)"
    if depth.score is None:
        yield f"{text}. No reply without it could be scored."
    elif guarded.p_value <= ALPHA:
        yield f"{text} and {percent(depth.score)} without."
    else:
        scores = contender.scores[depth.tokens]
        gap = unclear_gap(scores, case_scores(attempts), len(summary.depths))
        yield f"{text} and {percent(depth.score)} without, a difference {GAPS[gap]}."


def _unscored(contender: Contender) -> Iterator[str]:
    for guarded, noun in (False, "replies"), (True, "guarded replies"):
        own = [a for a in contender.run.attempts if a.guarded == guarded and a.status != "running"]
        if causes := Counter(attempt.kind for attempt in own if not attempt.scored):
            yield (
                f"The scores of {contender.label} leave out {causes.total():,} of its "
                f"{len(own):,} {noun}, which weren't scored ({tally(causes)})."
            )


def _confounds(summaries: list[Summary]) -> list[str]:
    """The conditions that two models never shared. The charts already show the window."""
    found = []
    for name, spell in CONDITIONS.items():
        models: defaultdict[str, set[str]] = defaultdict(set)
        for summary in summaries:
            if name != "window" and (name != "KV cache" or summary.kv_cache):
                models[summary.model].add(spell(summary))
        if any(one.isdisjoint(other) for one, other in combinations(models.values(), 2)):
            found.append(name)
    return found
