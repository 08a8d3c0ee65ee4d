"""Which run is ahead at each depth, and which leads are more than noise."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import permutations
from math import comb
from typing import Literal

from leadline.probe.records import BASELINE
from leadline.probe.statistics import ALPHA, MARGIN, Pairs, mcnemar
from leadline.probe.summary import paired
from leadline.report.comparison import Comparison, Contender, Level

Gap = Literal["clear", "noise", "few"]
"""A difference is shown, or lies within noise, or rests on too few cases to tell."""


@dataclass(frozen=True)
class Standing:
    contender: Contender
    score: float
    rank: int
    """Equal scores share a rank."""
    near_leader: bool
    """It isn't first, and the run that is isn't shown to be better."""
    gap_above: Gap
    """To the run just above it. `clear` for the first."""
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
    gap: Gap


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
        """By an exact paired test, corrected for every comparison in the ranking.

        Where one run held and the other degraded, the probe's own corrected tests have singled
        this pair out already, so the test needs no further correction.
        """
        pairs = self.pairs(level, one, other)
        parted = (one.verdict(level[one]), other.verdict(level[other])) == ("held", "degraded")
        return pairs.lost > pairs.gained and pairs.p_value(1 if parted else self.tests) <= ALPHA

    def gap(self, level: Level, one: Contender, other: Contender) -> Gap:
        if self.beats(level, one, other) or self.beats(level, other, one):
            return "clear"
        return unclear_gap(one.scores[level[one]], other.scores[level[other]], self.tests)

    def outdoes(self, level: Level, one: Contender, other: Contender) -> bool:
        """`one` beats the other here, or beat it with no filler and has kept that lead.

        A depth that stopped early has too few cases to show much, and the baseline has them all.
        A lead is kept by holding here without falling behind, or by staying far ahead.
        """
        if self.beats(level, one, other):
            return True
        scores, pairs = scores_at(level), self.pairs(level, one, other)
        if one not in scores or pairs.lost < pairs.gained:
            return False
        kept = one.safe >= level[one] or scores[one] - scores.get(other, 0) >= MARGIN
        return kept and self.beats(dict.fromkeys((one, other), BASELINE), one, other)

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
                    gap_above=self.gap(level, order[place - 1], contender) if place else "clear",
                    overtakes=overtakes,
                    clearly_overtakes=any(self.beats(level, contender, e) for e in overtakes),
                )
            )
        return standings

    def reversals(self) -> list[Reversal]:
        return [
            Reversal(level, ahead, behind, self.gap(level, ahead, behind))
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


def unclear_gap(
    one: Mapping[str, float | None], other: Mapping[str, float | None], tests: int
) -> Gap:
    """A difference that isn't shown is noise only if one as large as `MARGIN` could have been."""
    shared = sum(score is not None and other.get(case) is not None for case, score in one.items())
    return "noise" if tests * mcnemar(int(MARGIN * shared), 0) <= ALPHA else "few"
