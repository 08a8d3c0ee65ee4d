"""What to do, in plain words: which model, and how deep."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.filesize import decimal

from leadline.probe.records import BASELINE
from leadline.probe.statistics import POOR_BASELINE
from leadline.report import agents
from leadline.report.caveats import caveats
from leadline.report.choice import choose, same_setup
from leadline.report.comparison import Comparison, Contender, Level, level_name
from leadline.report.ranking import Ranking, scores_at
from leadline.report.text import percent
from leadline.report.wording import GAPS


@dataclass(frozen=True)
class Headline:
    title: str
    lead: str
    """The evidence for the title."""
    remarks: list[str]
    """What else bears on the choice."""
    picks: list[Contender]
    """The runs that the title recommends, from the shallowest."""


def headline(comparison: Comparison) -> Headline:
    if comparison.of_agents:
        title, lead, *results = agents.advice(comparison)
        return Headline(title, lead, [*results, *caveats(comparison, [])], [])
    contenders, ranking = comparison.contenders, Ranking(comparison)
    picks, remarks = choose(comparison, ranking), []
    if picks:
        title = _advice(picks, alone=all(same_setup(picks[0], other) for other in contenders))
        lead, *remarks = (
            " ".join(_course(pick, pick.label if picks[1:] else "It", comparison.suite))
            for pick in picks
        )
        for level, leader in _deeper_leaders(ranking, picks[-1])[:1]:
            title += f" At {level[leader]:,}, {leader.label} does better."
            remarks.append(_deeper_lead(level, leader, picks[-1]))
        remarks += _rival(ranking, picks[-1])
        remarks += [*_passed_over(comparison, ranking, picks[-1]), *_fallen_leader(ranking, picks)]
    elif len(contenders) == 1:
        title, lead = _unsafe(contenders[0], comparison.suite)
    else:
        title, lead = _best_of_none(comparison, ranking)
    return Headline(title, lead, [*remarks, *caveats(comparison, picks)], picks)


def _score(contender: Contender, depth: int) -> str:
    return percent(contender.results[depth].score)


def _advice(picks: list[Contender], alone: bool) -> str:
    first, *later = picks
    if later:
        steps = "".join(f", then {pick.label} up to {pick.safe:,}" for pick in later)
        return f"Use {first.label} up to {first.safe:,} tokens{steps}."
    if first.safe == first.summary.depths[-1].tokens:
        lead = first.label if alone else f"Use {first.label}: it"
        return f"{lead} holds to {first.safe:,} tokens, the deepest tried."
    if alone:
        return f"Keep {first.label} within {first.safe:,} tokens."
    return f"Use {first.label}, and keep it within {first.safe:,} tokens."


def _course(contender: Contender, subject: str, suite: str) -> Iterator[str]:
    summary, safe = contender.summary, contender.safe
    yield (
        f"{subject} scores {_score(contender, BASELINE)} on {suite} with no filler, and "
        f"{_score(contender, safe)} at {safe:,} tokens ({percent(safe / summary.window)} of its "
        f"window of {summary.window:,})."
    )
    if degraded := contender.degraded:
        yield f"At {degraded.tokens:,} it degrades to {percent(degraded.score)}."
    elif safe < summary.depths[-1].tokens:
        yield "Deeper prompts were shown neither to hold nor to degrade."


def _deeper_leaders(ranking: Ranking, pick: Contender) -> list[tuple[Level, Contender]]:
    """Past the pick's safe depth, the best usable run of each level where it beats the pick."""
    return [
        (level, leader)
        for level in ranking.levels
        for leader, score in list(scores_at(level).items())[:1]
        if level.get(pick, 0) > pick.safe
        and score >= POOR_BASELINE
        and not same_setup(leader, pick)
        and ranking.beats(level, leader, pick)
    ]


def _deeper_lead(level: Level, leader: Contender, pick: Contender) -> str:
    course = {
        "held": "It held there",
        "degraded": "It has degraded there too",
        "undecided": "It isn't shown to hold there",
    }[leader.verdict(level[leader])]
    return (
        f"At {level[leader]:,} tokens {leader.label} scores {_score(leader, level[leader])}, "
        f"clearly better than {pick.label} with {_score(pick, level[pick])}. {course}, "
        f"against its own {_score(leader, BASELINE)} with no filler."
    )


def _rival(ranking: Ranking, pick: Contender) -> Iterator[str]:
    """The best other run, at the deepest level inside the safe depth that both tried."""
    shared = [v for v in ranking.levels if pick in scores_at(v) and 0 < v[pick] <= pick.safe]
    level = shared[-1] if shared else {}
    for rival in [other for other in scores_at(level) if not same_setup(other, pick)][:1]:
        score = f"{rival.label} scores {_score(rival, level[rival])} at {level[rival]:,}"
        if ranking.beats(level, rival, pick):
            yield f"{score}, which is clearly better, though it isn't shown to hold there."
        elif ranking.beats(level, pick, rival):
            yield f"{score}, which is clearly worse."
        elif ranking.outdoes(level, pick, rival):
            yield f"{score}, and is clearly worse with no filler: {_score(rival, BASELINE)}."
        else:
            held = "holds" if rival.safe >= level[rival] else "isn't shown to hold"
            theirs, ours = rival.summary.memory_bytes or 0, pick.summary.memory_bytes or 0
            lighter = f" It needs less memory: {decimal(theirs)} against {decimal(ours)}."
            yield (
                f"{score}, a difference {GAPS[ranking.gap(level, pick, rival)]}, and {held} there."
                + (lighter if 0 < theirs < 0.95 * ours else "")
            )


def _passed_over(comparison: Comparison, ranking: Ranking, pick: Contender) -> Iterator[str]:
    deepest = max(comparison.contenders, key=lambda contender: contender.safe)
    level = comparison.level_of(deepest, deepest.safe)
    if level.get(pick) != pick.safe:
        for rival in [e for e in scores_at(level) if ranking.outdoes(level, e, deepest)][:1]:
            yield (
                f"{deepest.label} holds to {deepest.safe:,}, but scores only "
                f"{_score(deepest, deepest.safe)} there, where {rival.label} scores "
                f"{_score(rival, level[rival])}."
            )


def _fallen_leader(ranking: Ranking, picks: list[Contender]) -> Iterator[str]:
    leader = next(iter(scores_at(ranking.levels[0]))) if ranking.levels else None
    reversals = [r for r in ranking.reversals() if r.gap == "clear" and r.behind is leader]
    for reversal in [r for r in reversals if r.ahead in picks][:1]:
        yield (
            f"{reversal.behind.label} leads with no filler, but {reversal.ahead.label} overtakes "
            f"it at {level_name(reversal.level)} tokens."
        )


def _unsafe(contender: Contender, suite: str) -> tuple[str, str]:
    summary, degraded = contender.summary, contender.degraded
    title = f"No safe depth was found for {contender.label}."
    finding, remedy = f"On {suite}, {summary.reason}.", _more_cases(contender)
    if summary.baseline.score is None:
        remedy = "The run's notes say why."
    elif summary.baseline.score < POOR_BASELINE:
        remedy = "Try another model, or an easier suite."
    elif degraded:
        title = f"Keep {contender.label} well under {degraded.tokens:,} tokens."
        finding = (
            f"It scores {_score(contender, BASELINE)} on {suite} with no filler, and degrades to "
            f"{percent(degraded.score)} at {degraded.tokens:,}. No depth was shown to be safe."
        )
        remedy = "Probe shallower depths." if degraded is summary.depths[0] else remedy
    elif scored := [depth for depth in summary.depths if depth.score is not None]:
        deepest = scored[-1]
        finding = (
            f"It scores {_score(contender, BASELINE)} on {suite} with no filler, and "
            f"{percent(deepest.score)} at {deepest.tokens:,} tokens. {finding}"
        )
        if all(result.score == 1 and not result.unscored for result in contender.results.values()):
            title = (
                f"{contender.label} passed every case up to {deepest.tokens:,} tokens, "
                "but the cases are too few to show a safe depth."
            )
    return title, f"{finding} {remedy}" if summary.finished else finding


def _more_cases(contender: Contender) -> str:
    asked, limit = len(contender.run.plan.suite.cases), contender.summary.settings.cases
    if all(depth.unscored for depth in contender.summary.depths):
        return "Replies that weren't scored can't show a hold, and the run's notes say why."
    if limit and limit <= asked:
        return "Probe again with more cases."
    return f"All {asked:,} of the suite's cases were asked, so it takes a larger suite to tell."


def _best_of_none(comparison: Comparison, ranking: Ranking) -> tuple[str, str]:
    """The leader at the deepest level that the most runs tried."""
    title, lead = (
        f"No depth was shown to be safe across these {len(comparison.contenders)} runs.",
        [],
    )
    level = max(reversed(ranking.levels), key=lambda level: len(scores_at(level)), default={})
    scores = scores_at(level)
    best, *rest = scores or comparison.contenders
    if scores:
        where = f"at {level_name(level)} tokens" if level[best] else "with no filler"
        gap = ranking.gap(level, best, rest[0])
        if gap == "clear":
            title = f"{best.label} does best {where}, but no depth was shown to be safe."
        lead.append(
            f"{best.label} scores {percent(scores[best])} on {comparison.suite} {where} and "
            f"{rest[0].label} {percent(scores[rest[0]])}, a difference {GAPS[gap]}."
        )
    reasons = [f"For {e.label}, {e.summary.reason}." for e in (best, *rest) if e.summary.reason]
    return title, " ".join(lead + reasons[:1])
