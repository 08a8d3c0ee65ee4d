"""Walks a plan: the baseline, then each depth until it is settled.

Every choice depends only on the attempts so far, so a resumed run retraces the stored ones and
carries on as the first would have.
"""

import math
from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from leadline.conversation import UpstreamError
from leadline.probe.asking import Asker
from leadline.probe.cases import Case
from leadline.probe.grading import ended_at_baseline, unscored
from leadline.probe.progress import Pace, Watcher
from leadline.probe.quoting import trial_cases, trial_limit, trial_sizes
from leadline.probe.records import BASELINE, Attempt, Rung
from leadline.probe.search import rungs_ahead
from leadline.probe.statistics import FEWEST_CASES, POOR_BASELINE, Pairs, Verdict
from leadline.probe.stored import Run, save_attempt
from leadline.probe.summary import baseline_scores, case_scores, paired, score_of
from leadline.probe.target import Target
from leadline.store import Store

GIVE_UP_AFTER = 5
"""A depth is abandoned if this many attempts in a row get nothing from the server."""

_UNGUARDED = Attempt(case="", depth=BASELINE, status="running")


class Runner:
    def __init__(
        self, target: Target, store: Store, run: Run, watcher: Watcher, timeout: float
    ) -> None:
        self._run, self._plan, self._watcher = run, run.plan, watcher
        self._asker = Asker(target, run.plan, timeout, lambda a: save_attempt(store, run.id, a))
        self._stored = {_key(attempt): attempt for attempt in (*run.attempts, *run.trials)}
        self._samples = run.plan.settings.samples or 1
        self._each_depth = len(run.plan.suite.cases) * self._samples
        self._pace = Pace()
        self._baseline = 0.0
        self._fresh_load = False
        self._tried = run.plan.rungs[:1]

    async def measure(self, fresh_load: bool) -> None:
        plan, self._fresh_load = self._plan, fresh_load
        verdicts: dict[int, Verdict] = {}
        attempts = await self._climb([*self._tried, *rungs_ahead(plan, verdicts)], 0, {})
        if all(attempt.status == "error" for attempt in attempts[-GIVE_UP_AFTER:]):
            raise UpstreamError(f"The server fails every request: {attempts[-1].reason}")
        baseline = score_of(case_scores(attempts).values())
        if baseline.score is None:
            return
        self._baseline, before = baseline.score, baseline_scores(attempts)
        self._asker.ended_at_baseline = ended_at_baseline(attempts)
        if obstacle := self._obstacle(baseline.score * baseline.cases):
            self._watcher.notice(f"{obstacle} The run goes on for its scores and timings.")
        while ahead := rungs_ahead(plan, verdicts):
            attempts = await self._climb([*self._tried, *ahead], len(self._tried), before)
            pairs = paired(before, case_scores(attempts))
            # A quick run is corrected for every depth that it might have tried.
            verdicts[ahead[0].depth] = pairs.verdict(len(plan.rungs) - 1, self._baseline)
            self._tried.append(ahead[0])

    async def measure_guarded(self, limit: int, recall_tokens: int | None) -> None:
        """The depths that the guard would compact, again."""
        rungs = [rung for rung in self._plan.rungs if rung in self._tried and rung.depth > limit]
        guarded = replace(_UNGUARDED, guard_limit=limit, recall_tokens=recall_tokens)
        for place in range(len(rungs)):
            await self._climb(rungs, place, {}, guarded)

    async def try_recall_sizes(self, cap: int | None) -> None:
        """Ask the deepest prompts through the guard, once with each size of quotes."""
        plan, rung = self._plan, self._plan.rungs[-1]
        limit, cases = trial_limit(plan, cap), trial_cases(plan)
        sizes = trial_sizes(limit)
        if not (cases and sizes):
            why = f"{limit:,} tokens are too few" if cases else "this suite plants no facts"
            self._watcher.notice(f"How much to quote isn't tried: {why}.")
        passages = {case.id: n for case, n in zip(plan.suite.cases, rung.passages, strict=True)}
        for turn, size in enumerate(sizes):
            trial = replace(_UNGUARDED, guard_limit=limit, recall_tokens=size, trial=True)
            label = f"{plan.subject.model}, quoting {f'{size:,} tokens' if size else 'as usual'}"
            attempts = []
            for case in cases:
                new = replace(trial, case=case.id, depth=rung.depth)
                attempts.append(await self._finished(new, case, passages[case.id], 0))
                done, total = turn * len(cases) + len(attempts), len(sizes) * len(cases)
                seconds = self._pace.seconds_for(total - done, 0)
                self._watcher.advance(self._run.id, label, done, total, seconds)
                if _hopeless(attempts):
                    break

    def _obstacle(self, passed: float) -> str:
        """Why no depth can hold after this baseline. Empty if one can."""
        model, asked = self._plan.subject.model, len(self._plan.suite.cases)
        if self._baseline < POOR_BASELINE:
            return (
                f"{model} passes {self._baseline:.0%} of the cases with no filler, "
                "so no depth can hold."
            )
        if round(passed) < FEWEST_CASES <= asked:
            return (
                f"{model} passes {passed:.0f} cases with no filler, and a depth needs about "
                f"{FEWEST_CASES} to hold: give {math.ceil(FEWEST_CASES * asked / passed)} or more."
            )
        return ""

    async def _climb(
        self,
        rungs: Sequence[Rung],
        place: int,
        before: dict[str, float | None],
        kind: Attempt = _UNGUARDED,
    ) -> list[Attempt]:
        """Ask the cases at one of `rungs`. Each attempt is guarded as `kind` is."""
        plan, rung = self._plan, rungs[place]
        attempts: list[Attempt] = []
        pairs = Pairs()
        self._report(rungs, place, kind.guarded, attempts)
        for case, passages in zip(plan.suite.cases, rung.passages, strict=True):
            for sample in range(self._samples):
                new = replace(kind, case=case.id, depth=rung.depth, sample=sample)
                seen = attempts and plan.facts_of(attempts[-1].case) == plan.facts_of(case.id)
                unread = 0 if seen else self._new_tokens(rungs, place)
                attempts.append(await self._finished(new, case, passages, unread))
                self._report(rungs, place, kind.guarded, attempts)
            if (score := before.get(case.id)) is not None:
                pairs.add(score, case_scores(attempts[-self._samples :])[case.id])
            depths = len(plan.rungs) - 1
            if _hopeless(attempts) or (
                plan.settings.stop_early and pairs.settled(depths, self._baseline)
            ):
                break
        return attempts

    async def _finished(self, new: Attempt, case: Case, passages: int, unread: int) -> Attempt:
        """The stored attempt if there is one, or else the new one, taken to its end.

        Server errors get another try. `unread` is the filler that the server has yet to read.
        """
        attempt = self._stored.get(_key(new)) or replace(new, fresh_load=self._fresh_load)
        if attempt.status in ("running", "error"):
            attempt = await self._asker.finish(unscored(attempt, "running", ""), case, passages)
            self._fresh_load = False
            self._pace.note(attempt, unread)
        return attempt

    def _new_tokens(self, rungs: Sequence[Rung], place: int) -> int:
        """Planted facts move with the depth, so their filler is read again from its start."""
        nested = place and not self._plan.sheets
        return max(rungs[place].depth - (rungs[place - 1].depth if nested else 0), 0)

    def _report(
        self, rungs: Sequence[Rung], place: int, guarded: bool, attempts: Sequence[Attempt]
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
        label = f"{self._plan.subject.model}, {where}{', guarded' if guarded else ''}"
        seconds = self._pace.seconds_for(total - done, tokens)
        self._watcher.advance(self._run.id, label, done, total, seconds)


def _hopeless(attempts: Sequence[Attempt]) -> bool:
    last = attempts[-GIVE_UP_AFTER:]
    return sum(a.status in ("timeout", "error", "undelivered") for a in last) == GIVE_UP_AFTER


def _key(attempt: Attempt) -> Hashable:
    guard = attempt.trial, attempt.guard_limit, attempt.recall_tokens
    return guard, attempt.depth, attempt.case, attempt.sample
