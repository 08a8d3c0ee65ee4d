"""Runs in the store: reading, writing and regrading them. None of it needs a model."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from msgspec import json

from leadline.conversation import Request
from leadline.probe.cases import Case
from leadline.probe.prompts import build
from leadline.probe.records import Attempt, Plan
from leadline.probe.summary import Summary, summarise
from leadline.store import Store
from leadline.store.runs import Runs


@dataclass(frozen=True)
class Run:
    id: int
    started: float
    plan: Plan
    attempts: list[Attempt]
    """In the order in which they were begun."""
    summary: Summary
    """For an unfinished run, of the attempts so far."""

    def case(self, attempt: Attempt) -> Case:
        return self.plan.suite.cases[self._places[attempt.case]]

    def passages(self, attempt: Attempt) -> int:
        """How many passages of `plan.filler` padded this attempt."""
        rung = next(rung for rung in self.plan.rungs if rung.depth == attempt.depth)
        return rung.passages[self._places[attempt.case]]

    def request(self, attempt: Attempt, step: int = 0) -> Request:
        """What was sent for one of an attempt's steps, before any guard."""
        taken = attempt.steps[:step]
        return build(self.plan, self.case(attempt), self.passages(attempt), attempt.sample, taken)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {case.id: place for place, case in enumerate(self.plan.suite.cases)}


def load_run(store: Store, run: int) -> Run:
    """Raises BadRequest if there is no such run."""
    runs = Runs(store)
    row = runs.get(run)
    plan = json.decode(runs.plan(run), type=Plan)
    attempts = [json.decode(body, type=Attempt) for body in runs.attempts(run)]
    summary = summarise(run, plan, attempts, finished=row.finished is not None)
    return Run(run, row.started, plan, attempts, summary)


def save_attempts(store: Store, run: int, attempts: Iterable[Attempt]) -> None:
    Runs(store).save(
        run, ((a.guarded, a.depth, a.case, a.sample, json.encode(a)) for a in attempts)
    )


def finish_run(store: Store, run: int) -> Run:
    found = load_run(store, run)
    summary = summarise(run, found.plan, found.attempts, finished=True)
    Runs(store).finish(run, json.encode(summary))
    return Run(run, found.started, found.plan, found.attempts, summary)
