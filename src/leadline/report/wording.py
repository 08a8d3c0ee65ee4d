"""Explanations that the page and the Markdown share."""

from leadline.probe.statistics import MARGIN
from leadline.report.comparison import Contender, level_name
from leadline.report.ranking import Gap, Ranking
from leadline.report.text import listed

METHOD = {
    "Depth": "The whole prompt's tokens. Filler pads the same cases to each depth.",
    "Held": f"The depth is shown, at 95%, to lose under {MARGIN:.0%} of the score with no filler.",
    "Degraded": "An exact paired test shows a loss, and the depth didn't hold.",
    "Undecided": "The cases asked show neither.",
    "Safe depth": "The deepest that held, with none degraded before it.",
    "Not scored": "A timeout, a cut reply, a server error or an undelivered prompt. Scores "
    "leave these out.",
}

GAPS: dict[Gap, str] = {
    "clear": "beyond noise",
    "noise": "within noise",
    "few": "on too few cases to judge",
}
SIGNS: dict[Gap, str] = {"clear": ">", "noise": "≈", "few": "?"}


def ranking_note(ranking: Ranking) -> str:
    stopped = any(d.stopped_early for v in ranking.levels for e in v for d in e.summary.depths)
    return (
        "Bold runs lead, or aren't shown to trail the leader. ≈ is within noise of the run above, "
        "and ? shares too few cases with it to tell. ↑ overtook a run that was better with no "
        "filler. Noise is what an exact paired test on shared cases can't tell apart, corrected "
        f"for all comparisons here ({ranking.tests:,})."
    ) + stopped * " Some depths stopped early: a probe with --all-cases ranks more sharply."


def reversal_lines(ranking: Ranking) -> list[str]:
    """Each real reversal at the depth where it first shows, and then the rest."""
    reversals = ranking.reversals()
    told: set[tuple[Contender, Contender]] = set()
    passers: dict[tuple[Gap, str, str], list[str]] = {}
    for one in sorted(reversals, key=lambda reversal: reversal.gap != "clear"):
        if (one.ahead, one.behind) not in told:
            told.add((one.ahead, one.behind))
            key = (one.gap, level_name(one.level), one.behind.label)
            passers.setdefault(key, []).append(one.ahead.label)
    lines = [
        f"At {level} tokens {behind} falls behind {listed(ahead)}, "
        f"{'' if gap == 'clear' else 'but '}{GAPS[gap]}."
        for (gap, level, behind), ahead in passers.items()
    ]
    real = sum(gap == "clear" for gap, _, _ in passers)
    if len(lines) - real > 3:
        return [*lines[:real], f"No {'other ' * bool(real)}change of order is shown to be real."]
    return lines
