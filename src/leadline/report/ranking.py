"""Which run is ahead at each depth, and which leads are more than noise."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from math import comb

from leadline.probe.records import BASELINE
from leadline.probe.statistics import ALPHA, Pairs
from leadline.probe.summary import paired
from leadline.report.comparison import Comparison, Contender, Level


@dataclass(frozen=True)
class Standing:
    contender: Contender
    score: float
    rank: int
    """Equal scores share a rank."""
    near_leader: bool
    """It isn't first, and the run that is isn't shown to be better."""
    near_above: bool
    """Likewise for the run just above it."""
    overtakes: list[Contender]
    """The runs that scored higher with no filler, and lower here."""
    clearly_overtakes: bool
    """It beats one of those by more than noise."""


@dataclass(frozen=True)
class Reversal:
    """`ahead` trailed `behind` with no filler, and leads it at this level."""

    level: Level
    ahead: Contender
    behind: Contender
    shown: bool
    """Whether the lead here is more than noise."""


class Ranking:
    def __init__(self, comparison: Comparison) -> None:
        self.levels = [level for level in comparison.levels if len(scores_at(level)) > 1]
        self.tests = sum(comb(len(scores_at(level)), 2) for level in self.levels) or 1
        self._baseline = scores_at(dict.fromkeys(comparison.contenders, BASELINE))
        self._pairs: dict[tuple[Contender, int, Contender, int], Pairs] = {}

    def pairs(self, level: Level, before: Contender, after: Contender) -> Pairs:
        """Two runs on the cases that both answered."""
        key = (before, level[before], after, level[after])
        if key not in self._pairs:
            self._pairs[key] = paired(before.scores[level[before]], after.scores[level[after]])
        return self._pairs[key]

    def beats(self, level: Level, one: Contender, other: Contender) -> bool:
        """By an exact paired test, corrected for every comparison in the ranking."""
        pairs = self.pairs(level, one, other)
        return pairs.lost > pairs.gained and pairs.p_value(self.tests) <= ALPHA

    def outdoes(self, level: Level, one: Contender, other: Contender) -> bool:
        """`one` beats the other here, or beat it with no filler and hasn't fallen behind.

        A depth that stopped early has too few cases to show much, and the baseline has them all.
        """
        pairs, start = self.pairs(level, one, other), dict.fromkeys((one, other), BASELINE)
        kept = one in scores_at(level) and pairs.lost >= pairs.gained
        return self.beats(level, one, other) or (kept and self.beats(start, one, other))

    def standings(self, level: Level) -> list[Standing]:
        scores = scores_at(level)
        order, swaps, standings = list(scores), list(self._swaps(level)), []
        for place, (contender, score) in enumerate(scores.items()):
            overtakes = [behind for ahead, behind in swaps if ahead is contender]
            standings.append(
                Standing(
                    contender,
                    score,
                    rank=1 + sum(other > score for other in scores.values()),
                    near_leader=place > 0 and not self.beats(level, order[0], contender),
                    near_above=place > 0 and not self.beats(level, order[place - 1], contender),
                    overtakes=overtakes,
                    clearly_overtakes=any(self.beats(level, contender, e) for e in overtakes),
                )
            )
        return standings

    def reversals(self) -> list[Reversal]:
        return [
            Reversal(level, ahead, behind, self.beats(level, ahead, behind))
            for level in self.levels
            for ahead, behind in self._swaps(level)
        ]

    def _swaps(self, level: Level) -> Iterator[tuple[Contender, Contender]]:
        here, before = scores_at(level), self._baseline
        for ahead, behind in permutations(
            [contender for contender in here if contender in before], 2
        ):
            if here[ahead] > here[behind] and before[ahead] < before[behind]:
                yield ahead, behind


def scores_at(level: Level) -> dict[Contender, float]:
    """The runs that have a score, best first."""
    scores = {contender: contender.results[depth].score for contender, depth in level.items()}
    known = {contender: round(score, 9) for contender, score in scores.items() if score is not None}
    return dict(sorted(known.items(), key=lambda item: (-item[1], item[0].place)))
