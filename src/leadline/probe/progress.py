"""What a run tells its caller while it works."""

from collections import deque
from statistics import fmean

from leadline.probe.cost import Cost
from leadline.probe.records import Attempt


class Watcher:
    """This one ignores everything."""

    def notice(self, text: str) -> None:
        pass

    def cost(self, cost: Cost, run: int, done: int) -> None:
        """Before a run's first call. A resumed run has `done` some attempts already."""

    def engine(self, label: str, done: int, total: int | None) -> None:
        """An engine's progress in fetching and starting."""

    def advance(self, run: int, label: str, done: int, total: int, seconds: float | None) -> None:
        """`total` and `seconds` (left) are what it takes if no further depth stops early."""


class Pace:
    """Guesses the time left: filler at the rate of the last that was read, plus the cases."""

    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=30)
        self._per_token = 0.0

    def note(self, attempt: Attempt, new_tokens: int) -> None:
        """`new_tokens` is the filler that this attempt was the first to bring."""
        seconds = sum(step.seconds for step in attempt.steps)
        if new_tokens:
            self._per_token = seconds / new_tokens
        else:
            self._recent.append(seconds)

    def seconds_for(self, attempts: int, tokens: int) -> float | None:
        return attempts * fmean(self._recent) + tokens * self._per_token if self._recent else None
