"""Which runs to recommend."""

from statistics import fmean

from leadline.report.comparison import Comparison, Entry, Level, differences
from leadline.report.ranking import Ranking

_CIRCUMSTANCES = {"filler", "filler's place", "seed"}
"""The conditions that a user meets rather than picks."""


def same_setup(one: Entry, other: Entry) -> bool:
    changed = set(differences([one.summary, other.summary]))
    return one.summary.model == other.summary.model and changed <= _CIRCUMSTANCES


def undercut(entry: Entry, comparison: Comparison) -> bool:
    """Whether the same setup degraded inside this safe depth, as under another filler."""
    return any(
        other.degraded and other.degraded.tokens <= entry.safe and same_setup(entry, other)
        for other in comparison.entries
    )


def choose(comparison: Comparison, ranking: Ranking) -> list[Entry]:
    """The run that holds deepest, after any that are shown to be better as far as they hold.

    A run that holds only because it had little to lose is passed over: at its own safe depth
    another outdoes it.
    """

    def level(entry: Entry) -> Level:
        return comparison.level_of(entry, entry.safe)

    def merit(entry: Entry) -> tuple[float, ...]:
        depth, memory = comparison.levels.index(level(entry)), entry.summary.memory_bytes
        inside = [result for at, result in entry.results.items() if at <= entry.safe]
        score = fmean([r.score or 0 for r in inside], [r.cases for r in inside])
        return depth, round(score, 9), -(memory or 0)

    def better(one: Entry, other: Entry) -> bool:
        """At the deepest level inside `one`'s safe depth that both tried."""
        shared = [v for v in ranking.levels if other in v and one in v and v[one] <= one.safe]
        return bool(shared) and ranking.outdoes(shared[-1], one, other)

    def outscored(entry: Entry) -> bool:
        rivals = [other for other in level(entry) if not same_setup(entry, other)]
        return any(ranking.outdoes(level(entry), rival, entry) for rival in rivals)

    holding = [e for e in comparison.entries if e.safe and not undercut(e, comparison)]
    holding.sort(key=merit, reverse=True)
    sound = [entry for entry in holding if not outscored(entry)]
    picks = (sound or holding)[:1]
    for entry in sound[1:]:
        if merit(entry)[0] < merit(picks[0])[0] and better(entry, picks[0]):
            picks.insert(0, entry)
    return picks
