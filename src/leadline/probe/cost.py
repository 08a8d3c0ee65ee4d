"""What a run will cost, worked out before it starts."""

from collections.abc import Iterable
from itertools import product
from statistics import median

from msgspec import Struct

from leadline.probe.cases import Case
from leadline.probe.quoting import trial_cases, trial_limit, trial_sizes
from leadline.probe.records import BASELINE, TOKENS_FOR_A_STEP, RunPlan
from leadline.probe.search import rungs_ahead
from leadline.probe.stored import Run, load_run
from leadline.store import Store
from leadline.store.runs import Runs

_RUNS_TO_SEARCH = 5
"""How many of a model's latest runs are searched for its speed."""


class Work(Struct):
    calls: int = 0
    filler_tokens: int = 0
    """Filler, system text and tools that the server's cache doesn't hold."""
    case_tokens: int = 0
    """What each case adds after them."""

    @property
    def tokens(self) -> int:
        return self.filler_tokens + self.case_tokens


class Cost(Struct, frozen=True, kw_only=True):
    """`leadline probe --dry-run --json` prints one. It assumes that no depth stops early."""

    model: str
    suite: str
    cases: int
    window: int
    depths: list[int]
    calls: int
    evaluated_tokens: int
    """Prompt tokens, if the server's cache keeps the last prompt."""
    seconds: float | None
    speed_from_run: int | None
    notes: list[str]


def cost_of(store: Store, plan: RunPlan, done: Run | None, applying: bool) -> Cost:
    """The cost of what remains after the attempts that are `done`."""
    depths = [rung.depth for rung in rungs_ahead(plan, {})]
    places, samples = range(len(plan.suite.cases)), range(plan.settings.samples or 1)
    finished = {
        (attempt.depth, attempt.case, attempt.sample)
        for attempt in (done.attempts if done else ())
        if attempt.status != "running" and not attempt.guarded
    }
    work = work_of(
        plan,
        (
            (depth, place)
            for depth, place, sample in product([BASELINE, *depths], places, samples)
            if (depth, plan.suite.cases[place].id, sample) not in finished
        ),
    )
    earlier, seconds = _timed_run(store, plan), None
    if earlier:
        per_call, per_token = _speed(earlier)
        seconds = work.calls * per_call + work.filler_tokens * per_token
    return Cost(
        model=plan.subject.model,
        suite=plan.suite.name,
        cases=len(places),
        window=plan.subject.window,
        depths=[rung.depth for rung in plan.rungs[1:]],
        calls=work.calls,
        evaluated_tokens=work.tokens,
        seconds=seconds,
        speed_from_run=earlier.id if earlier else None,
        notes=plan.notes + _guarded_notes(plan, applying),
    )


def work_of(plan: RunPlan, attempts: Iterable[tuple[int, int]]) -> Work:
    """Each attempt is a depth and a case's place in the plan, in the order of asking."""
    work, last = Work(), (-1, -1, -1)
    for depth, place in attempts:
        case = plan.suite.cases[place]
        work.calls += _calls(case)
        if not plan.sizes:  # The plan of an earlier release has none.
            continue
        size, (last_head, last_depth, last_place) = plan.sizes[place], last
        shared = max(depth - size.own, size.shared)
        if size.head != last_head or (depth != last_depth and plan.facts_of(case.id)):
            work.filler_tokens += shared
        elif depth != last_depth:
            work.filler_tokens += max(shared - max(last_depth - size.own, size.shared), 0)
        work.case_tokens += size.own * ((depth, place) != (last_depth, last_place))
        work.case_tokens += (_calls(case) - 1) * TOKENS_FOR_A_STEP
        last = size.head, depth, place
    return work


def _calls(case: Case) -> int:
    if case.world is None:
        return 1
    return len(case.world.solution) + 1 if case.world.solution else case.world.max_steps


def _guarded_notes(plan: RunPlan, applying: bool) -> list[str]:
    """How much the guarded passes ask depends on the safe depth, which isn't known yet."""
    if not plan.settings.guarded:
        return []
    calls = sum(map(_calls, plan.suite.cases)) * (plan.settings.samples or 1)
    notes = [f"--guarded adds {calls:,} calls for each depth past the safe one."]
    if applying and (trials := len(trial_cases(plan)) * len(trial_sizes(trial_limit(plan, None)))):
        notes.append(f"Choosing how much to quote adds about {trials:,} calls.")
    return notes


def _timed_run(store: Store, plan: RunPlan) -> Run | None:
    """The latest run that timed these weights on this server, with the same suite if any has."""
    ours = plan.subject
    rows = [row for row in Runs(store).all() if row.model == ours.model][:_RUNS_TO_SEARCH]
    for row in sorted(rows, key=lambda row: row.suite != plan.suite.name):
        run = load_run(store, row.id)
        theirs = run.plan.subject
        same = (theirs.digest, theirs.upstream) == (ours.digest, ours.upstream)
        if same and {a.depth == BASELINE for a in run.attempts if a.steps} == {True, False}:
            return run
    return None


def _speed(run: Run) -> tuple[float, float]:
    """Seconds for a call on filler that is cached, and for each token of filler that isn't."""
    attempts = [a for a in run.attempts if a.steps and a.depth != BASELINE and not a.guarded]
    steps = [step.seconds for attempt in attempts for step in attempt.steps]
    work = work_of(run.plan, ((attempt.depth, run.place(attempt)) for attempt in attempts))
    per_call = median(steps)
    tokens = work.filler_tokens or attempts[-1].depth
    return per_call, max(sum(steps) - per_call * len(steps), 0) / tokens
