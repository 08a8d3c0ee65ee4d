"""Walks a plan: the baseline, then each depth until it is settled.

Every choice depends only on the attempts so far, so a resumed run retraces the stored ones and
carries on as the first would have.
"""

import math
from collections.abc import Sequence

from leadline.conversation import UpstreamError
from leadline.probe.asking import Asker
from leadline.probe.grading import ended_at_baseline, unscored
from leadline.probe.progress import Pace, Watcher
from leadline.probe.records import BASELINE, Attempt, Rung
from leadline.probe.statistics import FEWEST_CASES, POOR_BASELINE, Pairs
from leadline.probe.stored import Run, save_attempts
from leadline.probe.summary import baseline_scores, case_scores, score_of
from leadline.probe.target import Target
from leadline.store import Store

GIVE_UP_AFTER = 5
"""A depth is abandoned if this many attempts in a row get nothing from the server."""


class Runner:
    def __init__(
        self, target: Target, store: Store, run: Run, watcher: Watcher, timeout: float
    ) -> None:
        self._run, self._plan, self._watcher = run, run.plan, watcher
        self._asker = Asker(target, run.plan, timeout, lambda a: save_attempts(store, run.id, [a]))
        self._stored = {(a.guard_limit, a.depth, a.case, a.sample): a for a in run.attempts}
        self._samples = run.plan.settings.samples or 1
        self._each_depth = len(run.plan.suite.cases) * self._samples
        self._pace = Pace()
        self._baseline = 0.0
        self._fresh_load = False

    async def measure(self, fresh_load: bool) -> None:
        self._fresh_load = fresh_load
        rungs = self._plan.rungs
        attempts = await self._climb(rungs, 0, {})
        self._asker.ended_at_baseline = ended_at_baseline(attempts)
        before, scores = baseline_scores(attempts), score_of(case_scores(attempts).values())
        score = scores.score
        if all(attempt.status == "error" for attempt in attempts[-GIVE_UP_AFTER:]):
            raise UpstreamError(f"The server fails every request: {attempts[-1].reason}")
        if score is None:
            return
        if score < POOR_BASELINE:
            self._watcher.notice(
                f"{self._plan.subject.model} passes {score:.0%} of the cases with no filler, "
                "so no depth can hold. The run goes on for its scores and timings."
            )
        elif score * scores.cases < FEWEST_CASES <= len(self._plan.suite.cases):
            needed = math.ceil(FEWEST_CASES * len(self._plan.suite.cases) / (score * scores.cases))
            self._watcher.notice(
                f"{self._plan.subject.model} passes {score * scores.cases:.0f} cases with no "
                f"filler, and a depth needs {FEWEST_CASES} to hold. That takes at least {needed} "
                "cases. The run goes on for its scores and timings."
            )
        self._baseline = score
        for place in range(1, len(rungs)):
            await self._climb(rungs, place, before)

    async def measure_guarded(self, limit: int) -> None:
        """The depths that the guard would compact, again."""
        rungs = [rung for rung in self._plan.rungs if rung.depth > limit]
        for place in range(len(rungs)):
            await self._climb(rungs, place, {}, limit)

    async def _climb(
        self,
        rungs: Sequence[Rung],
        place: int,
        before: dict[str, float | None],
        limit: int | None = None,
    ) -> list[Attempt]:
        plan, rung = self._plan, rungs[place]
        attempts: list[Attempt] = []
        pairs = Pairs()
        self._report(rungs, place, limit, attempts)
        for case, passages in zip(plan.suite.cases, rung.passages, strict=True):
            for sample in range(self._samples):
                attempt = self._attempt(limit, rung.depth, case.id, sample)
                if attempt.status == "running":
                    attempt = await self._asker.finish(attempt, case, passages)
                    self._fresh_load = False
                    seen = attempts and plan.facts_of(attempts[-1].case) == plan.facts_of(case.id)
                    self._pace.note(attempt, 0 if seen else self._new_tokens(rungs, place))
                attempts.append(attempt)
                self._report(rungs, place, limit, attempts)
            if (score := before.get(case.id)) is not None:
                pairs.add(score, case_scores(attempts[-self._samples :])[case.id])
            settled = plan.settings.stop_early and pairs.settled(
                len(plan.rungs) - 1, self._baseline
            )
            if settled or _hopeless(attempts):
                break
        return attempts

    def _attempt(self, limit: int | None, depth: int, case: str, sample: int) -> Attempt:
        """The stored one, or else one that is yet to start. Server errors get another try."""
        stored = self._stored.get((limit, depth, case, sample))
        if stored and stored.status == "error":
            return unscored(stored, "running", "")
        return stored or Attempt(
            case=case,
            depth=depth,
            sample=sample,
            guard_limit=limit,
            status="running",
            fresh_load=self._fresh_load,
        )

    def _new_tokens(self, rungs: Sequence[Rung], place: int) -> int:
        """Planted facts move with the depth, so their filler is read again from its start."""
        nested = place and not self._plan.sheets
        return rungs[place].depth - (rungs[place - 1].depth if nested else 0)

    def _report(
        self, rungs: Sequence[Rung], place: int, limit: int | None, attempts: Sequence[Attempt]
    ) -> None:
        done, total = place * self._each_depth + len(attempts), len(rungs) * self._each_depth
        unread = range(place + bool(attempts), len(rungs))
        sheets = max(len(self._plan.sheets), 1)
        tokens = sheets * sum(self._new_tokens(rungs, later) for later in unread)
        if attempts:
            sheets_left = sheets * (self._each_depth - len(attempts)) // self._each_depth
            tokens += sheets_left * self._new_tokens(rungs, place)
        depth = rungs[place].depth
        where = "baseline" if depth == BASELINE else f"{depth:,} tokens"
        label = f"{self._plan.subject.model}, {where}{', guarded' if limit else ''}"
        seconds = self._pace.seconds_for(total - done, tokens)
        self._watcher.advance(self._run.id, label, done, total, seconds)


def _hopeless(attempts: Sequence[Attempt]) -> bool:
    last = attempts[-GIVE_UP_AFTER:]
    return sum(a.status in ("timeout", "error", "undelivered") for a in last) == GIVE_UP_AFTER
