"""The measures of a replay. They are pure, and need no server.

tally = Tally()
for run in load(data):
    replay(run, window, count, forward, tally)
tally.figures(), tally.misses
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.agents.runs import Run, Step
from benchmarks.prefill import shared
from benchmarks.standin import Json
from benchmarks.view import Count, View, size

MEASURES = ("names", "edits", "files", "orders")


class Sent(NamedTuple):
    """What the model was given."""

    messages: Sequence[Json]
    tokens: Sequence[int]


class Check(NamedTuple):
    measure: str
    score: float
    """From 0 to 1."""
    missing: list[str]


class Miss(NamedTuple):
    run: str
    index: int
    measure: str
    missing: list[str]


def checks(step: Step, messages: Sequence[Json]) -> Iterator[Check]:
    """A step's names pass or fail together, and each edit alone. Files and orders get a share."""
    view = View(messages)
    if step.names:
        missing = [name for name in step.names if not view.names(name)]
        yield Check("names", not missing, missing)
    for old in step.edits:
        yield Check("edits", 1, []) if view.shows(old) else Check("edits", 0, [old])
    for measure, wanted, found in (
        ("files", step.files, view.names),
        ("orders", step.orders, view.shows),
    ):
        if wanted:
            missing = [text for text in wanted if not found(text)]
            yield Check(measure, 1 - len(missing) / len(wanted), missing)


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    misses: list[Miss] = field(default_factory=list)

    def add(self, run: Run, step: Step, messages: Sequence[Json]) -> None:
        for measure, score, missing in checks(step, messages):
            self.counts.update({measure: 1, f"{measure} score": score})
            if missing:
                self.misses.append(Miss(run.id, step.index, measure, missing))

    def figures(self) -> Json:
        """Percentages, but for `prefill`: tokens evaluated, over each token of the runs once."""
        counts = self.counts
        shares = {
            m: round(100 * counts[f"{m} score"] / counts[m], 1) for m in MEASURES if counts[m]
        }
        return shares | {
            "prefill": round(counts["evaluated"] / counts["floor"], 2),
            "full": round(100 * counts["used"] / max(counts["room"], 1)),
            "failed": counts["failed"],
            "of": {name: counts[name] for name in ("steps", *MEASURES)},
        }


def replay(
    run: Run, window: int, count: Count, forward: Callable[[list[Json]], Sent | None], tally: Tally
) -> None:
    """Send each request of a run through `forward`, which gives None for an error.

    Only steps whose history is past the window are checked, and one that fails misses everything.
    Prefill counts every step, for a server with one slot that keeps its last prompt.
    """
    cached: Sequence[int] = ()
    total = start = 0
    for step in run.steps:
        total += size(run.messages[start : step.index], count)
        start = step.index
        sent = forward(run.messages[:start])
        messages, tokens = sent or ((), ())
        tally.counts.update(evaluated=len(tokens) - shared(cached, tokens), failed=int(not sent))
        cached = tokens or cached
        if total > window:
            tally.counts.update(steps=1, used=len(tokens), room=window)
            tally.add(run, step, messages)
    tally.counts["floor"] += total
