"""Which runs to recommend."""

from statistics import fmean

from leadline.report.comparison import Comparison, Contender, Level, differences
from leadline.report.ranking import Ranking

_CIRCUMSTANCES = {"filler", "filler's place", "seed"}
"""The conditions that a user meets rather than picks."""


def same_setup(one: Contender, other: Contender) -> bool:
    changed = set(differences([one.summary, other.summary]))
    return one.summary.model == other.summary.model and changed <= _CIRCUMSTANCES


def undercut(contender: Contender, comparison: Comparison) -> bool:
    """Whether the same setup degraded inside this safe depth, as under another filler."""
    return any(
        other.degraded and other.degraded.tokens <= contender.safe and same_setup(contender, other)
        for other in comparison.contenders
    )


def choose(comparison: Comparison, ranking: Ranking) -> list[Contender]:
    """The run that holds deepest, after any that are shown to be better as far as they hold.

    A run that holds only because it had little to lose is passed over: at its own safe depth
    another outdoes it.
    """

    def level(contender: Contender) -> Level:
        return comparison.level_of(contender, contender.safe)

    def merit(contender: Contender) -> tuple[float, ...]:
        depth, memory = comparison.levels.index(level(contender)), contender.summary.memory_bytes
        inside = [result for at, result in contender.results.items() if at <= contender.safe]
        score = fmean([r.score or 0 for r in inside], [r.cases for r in inside])
        return depth, round(score, 9), -(memory or 0)

    def better(one: Contender, other: Contender) -> bool:
        """At the deepest level inside `one`'s safe depth that both tried."""
        shared = [v for v in ranking.levels if other in v and one in v and v[one] <= one.safe]
        return bool(shared) and ranking.outdoes(shared[-1], one, other)

    def outscored(contender: Contender) -> bool:
        rivals = [other for other in level(contender) if not same_setup(contender, other)]
        return any(ranking.outdoes(level(contender), rival, contender) for rival in rivals)

    holding = [e for e in comparison.contenders if e.safe and not undercut(e, comparison)]
    holding.sort(key=merit, reverse=True)
    sound = [contender for contender in holding if not outscored(contender)]
    picks = (sound or holding)[:1]
    for contender in sound[1:]:
        if merit(contender)[0] < merit(picks[0])[0] and better(contender, picks[0]):
            picks.insert(0, contender)
    return picks
