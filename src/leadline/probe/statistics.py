"""The probe's statistics. The unit of evidence is the case: repeats only refine its score."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Literal

Verdict = Literal["held", "degraded", "undecided"]

ALPHA = 0.05
MARGIN = 0.15
"""A depth holds if it is shown to lose less than this share of the baseline's score."""
POOR_BASELINE = 0.5
FEWEST_CASES = 29
"""A depth needs this many cases to hold, even if the model passes every one."""

_Z = 1.959964
_STAKES = {0.15: 0.05, 0.6: 0.7, 0.95: 0.25}
"""Shares of its wealth that a bet stakes on each case, with their weights. Small stakes suit
noisy models in large suites, and large ones suit models that never slip."""


def wilson(passed: float, total: int) -> tuple[float, float]:
    """The 95% interval of a score."""
    if not total:
        return 0, 1
    centre = passed + _Z**2 / 2
    spread = _Z * math.sqrt(max(passed * (total - passed), 0) / total + _Z**2 / 4)
    low, high = ((centre + side * spread) / (total + _Z**2) for side in (-1, 1))
    return (max(low, 0) if passed else 0), (min(high, 1) if passed < total else 1)


def mcnemar(lost: int, gained: int) -> float:
    """The exact two-sided p-value of a paired difference."""
    total, term, tail = lost + gained, 1, 1
    for count in range(min(lost, gained)):
        term = term * (total - count) // (count + 1)
        tail += term
    return min(1.0, 2 * tail / (1 << total))


def pass_k(tasks: Iterable[tuple[int, int]], k: int) -> float | None:
    """The chance that k runs of a task all pass, from each task's passes and runs."""
    chances = [math.comb(passes, k) / math.comb(runs, k) for passes, runs in tasks if runs >= k]
    return sum(chances) / len(chances) if chances else None


class Pairs:
    """Each case's score, from 0 to 1, under two conditions: the baseline's, then a depth's."""

    def __init__(self, pairs: Iterable[tuple[float, float | None]] = ()) -> None:
        self._counts = Counter(pairs)

    def add(self, before: float, after: float | None) -> None:
        """`after` is None for a case with no score. It is no loss, but it can't show a hold."""
        self._counts[before, after] += 1

    @property
    def lost(self) -> int:
        return sum(n for (a, b), n in self._counts.items() if b is not None and b < a)

    @property
    def gained(self) -> int:
        return sum(n for (a, b), n in self._counts.items() if b is not None and b > a)

    def p_value(self, tests: int = 1) -> float:
        """With Bonferroni's correction for this many tests."""
        return min(1.0, tests * mcnemar(self.lost, self.gained))

    def loss_bound(self) -> float:
        """The 95% upper bound on the net loss, as a share of the baseline's score."""
        low, high = 0.0, 1.0
        for _ in range(14):
            middle = (low + high) / 2
            low, high = (low, middle) if self._loses_less_than(middle) else (middle, high)
        return high

    def verdict(self, depths: int, baseline: float) -> Verdict:
        if baseline >= POOR_BASELINE and self._loses_less_than(MARGIN):
            return "held"
        shows_loss = self.lost > self.gained and self.p_value(depths) <= ALPHA
        return "degraded" if shows_loss else "undecided"

    def settled(self, depths: int, baseline: float) -> bool:
        """Whether a depth may stop here. It may be asked after every case.

        The exact test at the end spends half of ALPHA on the side of a loss, and this bet the
        other half. Once the bet has won, the exact test agrees.
        """
        if self.verdict(depths, baseline) == "held":
            return True
        wealth = self.lost * math.log(1.8) + self.gained * math.log(0.2)
        kept = sum(
            n * (b - (1 - MARGIN) * a) for (a, b), n in self._counts.items() if b is not None
        )
        return kept < 0 and wealth >= math.log(2 * depths / ALPHA)

    def _loses_less_than(self, share: float) -> bool:
        """A bet that the depth keeps more than the rest. If it doesn't, the bet's wealth reaches
        1 / ALPHA with a chance of at most ALPHA, however often one looks (Ville's inequality)."""
        wealth = 0.0
        for stake, weight in _STAKES.items():
            growth = sum(
                n * math.log1p(stake * ((after or 0) - (1 - share) * before))
                for (before, after), n in self._counts.items()
            )
            wealth += weight * math.exp(min(growth, 100))
        return wealth >= 1 / ALPHA
