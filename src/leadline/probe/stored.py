"""Runs in the store: reading, writing and regrading them. None of it needs a model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec import Struct, json
from msgspec.structs import replace

from leadline.conversation import BadRequest, Request
from leadline.probe.cases import Case, Suite
from leadline.probe.grading import ended_at_baseline, graded, with_runaway
from leadline.probe.prompts import build
from leadline.probe.records import Attempt, RunPlan
from leadline.probe.summary import Summary, summarise
from leadline.store import Store
from leadline.store.runs import AttemptRow, Runs, TrialRow


@dataclass(frozen=True)
class Run:
    id: int
    started: float
    plan: RunPlan
    attempts: list[Attempt]
    """In the order in which they were begun."""
    summary: Summary
    """For an unfinished run, of the attempts so far."""
    trials: Sequence[Attempt] = ()
    """The attempts that choose how much to quote."""

    def place(self, attempt: Attempt) -> int:
        """Where its case stands in the plan."""
        return self._places[attempt.case]

    def case(self, attempt: Attempt) -> Case:
        return self.plan.suite.cases[self.place(attempt)]

    def passages(self, attempt: Attempt) -> int:
        """How many passages of `plan.filler` padded this attempt."""
        rung = next(rung for rung in self.plan.rungs if rung.depth == attempt.depth)
        return rung.passages[self.place(attempt)]

    def request(self, attempt: Attempt, step: int = 0) -> Request:
        """What was sent for one of an attempt's steps, before any guard."""
        taken = attempt.steps[:step]
        return build(self.plan, self.case(attempt), self.passages(attempt), attempt.sample, taken)

    def attempts_of(self, case: str) -> list[Attempt]:
        if case not in self._places:
            some = ", ".join(list(self._places)[:3])
            raise BadRequest(f"Run {self.id} has no case {case!r}. Its ids are like {some}.")
        return [attempt for attempt in self.attempts if attempt.case == case]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {case.id: place for place, case in enumerate(self.plan.suite.cases)}


class Listed(Struct, frozen=True):
    """The fields of a summary that a list of runs shows."""

    run: int
    model: str
    suite: str
    verdict: str = "unfinished"
    safe_tokens: int | None = None
    started: float = 0


def list_runs(store: Store) -> list[Listed]:
    """Newest first."""
    return [
        replace(json.decode(row.summary, type=Listed), started=row.started)
        if row.summary
        else Listed(row.id, row.model, row.suite, started=row.started)
        for row in Runs(store).all()
    ]


def load_run(store: Store, run: int) -> Run:
    """Raises BadRequest if there is no such run."""
    runs = Runs(store)
    row = runs.get(run)
    plan = json.decode(runs.plan(run), type=RunPlan)
    attempts = [json.decode(body, type=Attempt) for body in runs.attempts(run)]
    trials = [json.decode(body, type=Attempt) for body in runs.trials(run)]
    summary = summarise(run, plan, attempts, row.finished is not None, trials)
    return Run(run, row.started, plan, attempts, summary, trials)


def save_attempts(store: Store, run: int, attempts: Iterable[Attempt]) -> None:
    Runs(store).save(run, map(_row, attempts))


def save_attempt(store: Store, run: int, attempt: Attempt) -> None:
    if attempt.trial:
        Runs(store).save_trials(run, [_trial_row(attempt)])
    else:
        save_attempts(store, run, [attempt])


def finish_run(store: Store, run: int) -> Run:
    found = load_run(store, run)
    summary = summarise(run, found.plan, found.attempts, True, found.trials)
    Runs(store).finish(run, json.encode(summary))
    return Run(run, found.started, found.plan, found.attempts, summary, found.trials)


def regrade(store: Store, run: int, suite: Suite | None = None) -> tuple[Run, int]:
    """Judge a run's replies again, by `suite`'s expectations if one is given.

    Returns the run, and how many of its attempts have a new verdict.
    """
    old, runs = load_run(store, run), Runs(store)
    plan = old.plan if suite is None else _with_expectations(old.plan, suite)
    cases = {case.id: case for case in plan.suite.cases}
    attempts = [graded(a, plan.suite, cases[a.case], plan.settings.mode) for a in old.attempts]
    ended = ended_at_baseline(attempts)
    attempts = [with_runaway(attempt, plan, ended) for attempt in attempts]
    trials = [graded(a, plan.suite, cases[a.case], plan.settings.mode) for a in old.trials]
    trials = [with_runaway(trial, plan, ended) for trial in trials]
    summary = summarise(run, plan, attempts, old.summary.finished, trials)
    printed = json.encode(summary) if summary.finished else None
    runs.revise(run, json.encode(plan), map(_row, attempts), map(_trial_row, trials), printed)
    changed = sum(a.kind != b.kind for a, b in zip(attempts, old.attempts, strict=True))
    return Run(run, old.started, plan, attempts, summary, trials), changed


def _with_expectations(plan: RunPlan, suite: Suite) -> RunPlan:
    revised, cases = {case.id: case for case in suite.cases}, []
    for case in plan.suite.cases:
        new = revised.get(case.id)
        if new is None or _asked(suite, new) != _asked(plan.suite, case):
            raise BadRequest(
                f"The case {case.id!r} is missing from {suite.name}, or more than its `expect` has "
                "changed, so the stored replies don't answer it."
            )
        cases.append(replace(case, expect=new.expect, answer=new.answer))
    return replace(plan, suite=replace(plan.suite, cases=cases))


def _asked(suite: Suite, case: Case) -> Case:
    system, tools = suite.system_of(case), suite.tools_of(case)
    return replace(case, system=system, tools=tools, expect=None, answer=None)


def _row(attempt: Attempt) -> AttemptRow:
    return attempt.guarded, attempt.depth, attempt.case, attempt.sample, json.encode(attempt)


def _trial_row(attempt: Attempt) -> TrialRow:
    return attempt.recall_tokens or 0, attempt.case, json.encode(attempt)
