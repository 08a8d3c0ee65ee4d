"""A run's conclusions. `leadline probe --json` prints a `Summary`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, median

from msgspec import Struct
from msgspec.structs import asdict, replace

from leadline.probe.records import BASELINE, Attempt, ProbeSettings, RunPlan, Subject
from leadline.probe.statistics import ALPHA, POOR_BASELINE, Pairs, Verdict, pass_k, wilson

POSITIONS = 5
_WELL_FORMED = ("prose", "no-input", "wrong-shape", "unwanted-card")


class Score(Struct, frozen=True, kw_only=True):
    cases: int
    """How many have a score."""
    score: float | None
    interval: tuple[float, float]
    """Wilson's, at 95%."""


class Position(Score, frozen=True, kw_only=True):
    """The cases whose fact lay between two shares of the filler."""

    start: float
    end: float


class Timing(Struct, frozen=True, kw_only=True):
    """None is a figure that the server doesn't give."""

    first_seconds: float | None
    """The depth's first request, which reads the filler that the depth adds."""
    median_seconds: float | None
    prefill_seconds: float | None
    decode_seconds: float | None
    """These two are totals."""
    sent_tokens: int
    evaluated_tokens: int | None
    """Prompt tokens that the server's cache didn't hold."""
    reply_tokens: int


class Tasks(Struct, frozen=True, kw_only=True):
    """Figures for tasks of several steps."""

    mean_steps: float
    mean_reply_tokens: float
    structural: dict[str, str]
    """The tasks that failed in the same way in each of several runs, with that way."""


class Result(Score, frozen=True, kw_only=True):
    """One depth's attempts, taken alone."""

    tokens: int
    """The depth. For the baseline, its prompts' median size."""
    prompt_tokens: int | None
    """The median size of a case's prompt, by the server's count."""
    peak_tokens: int | None
    """The most context that one request used, reply included."""
    failures: dict[str, int]
    """Attempts by kind of failure, commonest first."""
    unscored: dict[str, int]
    """Attempts that are not the model's failure, by status."""
    missed_by_parsing: int | None
    """Failed card cases that a check for broken JSON would pass. None with no card cases."""
    pass_k: list[float]
    """pass^1, pass^2 and so on. Empty with one sample."""
    positions: list[Position]
    tasks: Tasks | None
    timing: Timing


class Guarded(Result, frozen=True, kw_only=True):
    """The same cases through the guard. `lost` and `gained` are against the unguarded ones."""

    limit: int
    lost: int
    gained: int
    p_value: float


class Depth(Result, frozen=True, kw_only=True):
    verdict: Verdict
    lost: int
    gained: int
    p_value: float
    """Exact McNemar against the baseline, two-sided, times the number of depths."""
    loss_bound: float
    """The 95% upper bound on the net loss, as a share of the baseline's score."""
    stopped_early: bool
    guarded: Guarded | None


class RecallTrial(Score, frozen=True, kw_only=True):
    """One size of quotes. `lost` and `gained` are against the default size."""

    tokens: int | None
    """None is the default."""
    lost: int
    gained: int
    p_value: float
    """Exact McNemar, two-sided, times the number of other sizes."""
    chosen: bool = False


class Summary(Subject, frozen=True, kw_only=True):
    run: int
    finished: bool
    suite: str
    verdict: Verdict
    """`degraded` if any depth is, `held` if the deepest is, and else `undecided`. A graded agent
    has no depths: it is `held` if every attempt passed, and `degraded` if a task never did."""
    safe_tokens: int | None
    reason: str
    """Why there is no safe depth. Empty if there is one."""
    baseline: Result
    depths: list[Depth]
    """The padded ones, from the shallowest."""
    first_call_seconds: float | None
    """The first request after a fresh load. None where the server can't be made to reload."""
    sent_per_evaluated: float | None
    """Prompt tokens sent for each that the server evaluated."""
    settings: ProbeSettings
    notes: list[str]
    recall: list[RecallTrial]


def case_scores(attempts: Iterable[Attempt]) -> dict[str, float | None]:
    """Each case's share of passes. None if none of its attempts was scored."""
    return {
        case: fmean(marks) if (marks := [a.passed for a in own if a.scored]) else None
        for case, own in _by_case(attempts).items()
    }


def baseline_scores(attempts: Iterable[Attempt]) -> dict[str, float | None]:
    """What each depth is paired with. A cut reply counts as a failure here, as it does at depth.
    Otherwise a model that is cut equally often everywhere would seem only to lose."""
    return case_scores(replace(a, status="failed") if a.status == "cut" else a for a in attempts)


def paired(before: Mapping[str, float | None], after: Mapping[str, float | None]) -> Pairs:
    return Pairs((a, b) for case, b in after.items() if (a := before.get(case)) is not None)


def score_of(scores: Iterable[float | None]) -> Score:
    known = [score for score in scores if score is not None]
    mean = fmean(known) if known else None
    return Score(cases=len(known), score=mean, interval=wilson(sum(known), len(known)))


def summarise(
    run: int,
    plan: RunPlan,
    attempts: Sequence[Attempt],
    finished: bool,
    trials: Sequence[Attempt] = (),
) -> Summary:
    groups: defaultdict[tuple[int, bool], list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        if attempt.status != "running":
            groups[attempt.depth, attempt.guarded].append(attempt)
    baseline = _result(plan, BASELINE, groups[BASELINE, False])
    before, tests = baseline_scores(groups[BASELINE, False]), len(plan.rungs) - 1
    depths = []
    tried = [rung for rung in plan.rungs[1:] if groups[rung.depth, False]]
    for rung in tried if plan.settings.quick and tried else plan.rungs[1:]:
        scores = case_scores(own := groups[rung.depth, False])
        pairs = paired(before, scores)
        depths.append(
            Depth(
                **asdict(_result(plan, rung.depth, own)),
                verdict=pairs.verdict(tests, baseline.score or 0),
                lost=pairs.lost,
                gained=pairs.gained,
                p_value=pairs.p_value(tests),
                loss_bound=pairs.loss_bound(),
                stopped_early=finished and len(scores) < len(plan.suite.cases),
                guarded=_guarded(plan, scores, groups[rung.depth, True]),
            )
        )
    verdicts = [depth.verdict for depth in depths]
    sound = depths[: verdicts.index("degraded")] if "degraded" in verdicts else depths
    safe = max((depth.tokens for depth in sound if depth.verdict == "held"), default=None)
    total = _timing([attempt for attempt in attempts if not attempt.guarded])
    first = next((a.steps[0].seconds for a in attempts if a.fresh_load and a.steps), None)
    return Summary(
        **asdict(plan.subject),
        run=run,
        finished=finished,
        suite=plan.suite.name,
        verdict=_worst(verdicts) if depths else _agents_verdict(before, finished),
        safe_tokens=safe,
        reason="" if safe or not depths else _why_none(baseline, depths),
        baseline=baseline,
        depths=depths,
        first_call_seconds=first,
        sent_per_evaluated=total.evaluated_tokens and total.sent_tokens / total.evaluated_tokens,
        settings=plan.settings,
        notes=plan.notes + _unscored_notes([baseline, *depths]),
        recall=_recall_trials(trials),
    )


def _worst(verdicts: Sequence[Verdict]) -> Verdict:
    return "degraded" if "degraded" in verdicts else verdicts[-1]


def _agents_verdict(scores: Mapping[str, float | None], finished: bool) -> Verdict:
    if 0 in scores.values():
        return "degraded"
    return "held" if finished and set(scores.values()) == {1} else "undecided"


def _recall_trials(trials: Sequence[Attempt]) -> list[RecallTrial]:
    """The default is chosen unless another size beats it beyond noise. Then the best such is."""
    scores = {
        size: case_scores(trial for trial in trials if trial.recall_tokens == size)
        for size in dict.fromkeys(trial.recall_tokens for trial in trials)
    }
    results = []
    for size, own in scores.items():
        pairs = paired(scores[None], own)
        results.append(
            RecallTrial(
                **asdict(score_of(own.values())),
                tokens=size,
                lost=pairs.lost,
                gained=pairs.gained,
                p_value=pairs.p_value(max(len(scores) - 1, 1)),
            )
        )
    fit = [result for result in results if result.tokens is None or result.p_value <= ALPHA]
    best = max(fit, key=lambda result: result.gained - result.lost, default=None)
    return [replace(result, chosen=result is best) for result in results]


def _why_none(baseline: Result, depths: Sequence[Depth]) -> str:
    if baseline.score is None:
        return "no reply at the baseline could be scored"
    if baseline.score < POOR_BASELINE:
        return f"the baseline is too poor to judge: {baseline.score:.0%} with no filler at all"
    if depths[0].verdict == "degraded":
        return f"it degraded at {depths[0].tokens:,} tokens, the shallowest depth tried"
    if degraded := next((depth for depth in depths if depth.verdict == "degraded"), None):
        return (
            f"it degraded at {degraded.tokens:,} tokens, and no shallower depth was shown to hold"
        )
    return f"{max(depth.cases for depth in depths)} scored cases didn't show that any depth held"


def _unscored_notes(results: Sequence[Result]) -> list[str]:
    causes = {
        "cut": "reached the output cap (see --max-tokens)",
        "timeout": "timed out (see --timeout)",
        "error": "met a server error",
        "undelivered": "didn't reach the model whole",
        "unchecked": "couldn't be checked",
    }
    counts = sum((Counter(result.unscored) for result in results), Counter[str]())
    return [f"Not scored: {n} that {causes[status]}." for status, n in counts.most_common()]


def _guarded(
    plan: RunPlan, unguarded: Mapping[str, float | None], attempts: Sequence[Attempt]
) -> Guarded | None:
    if not attempts:
        return None
    pairs = paired(unguarded, case_scores(attempts))
    return Guarded(
        **asdict(_result(plan, attempts[0].depth, attempts)),
        limit=attempts[0].guard_limit or 0,
        lost=pairs.lost,
        gained=pairs.gained,
        p_value=pairs.p_value(len(plan.rungs) - 1),
    )


def _result(plan: RunPlan, depth: int, attempts: Sequence[Attempt]) -> Result:
    cases, scores = plan.suite.cases, case_scores(attempts)
    scored = _by_case(attempt for attempt in attempts if attempt.scored)
    firsts = [usage.prompt_tokens for a in attempts if a.steps and (usage := a.steps[0].usage)]
    used = [u.prompt_tokens + u.reply_tokens for a in attempts for s in a.steps if (u := s.usage)]
    size = round(median(firsts)) if firsts else None
    cards = {case.id for case in cases if case.expect and case.expect.card is not None}
    missed = sum(a.case in cards and a.kind in _WELL_FORMED for a in attempts)
    runs = [(sum(a.passed for a in own), len(own)) for own in scored.values()]
    samples = plan.settings.samples or 1
    chances = [pass_k(runs, k) for k in range(1, samples + 1)] if samples > 1 else []
    return Result(
        **asdict(score_of(scores.values())),
        tokens=depth or size or 0,
        prompt_tokens=size,
        peak_tokens=max(used, default=None),
        failures=dict(Counter(a.kind for a in attempts if a.status == "failed").most_common()),
        unscored=dict(Counter(a.kind for a in attempts if not a.scored).most_common()),
        missed_by_parsing=missed if cards else None,
        pass_k=[chance for chance in chances if chance is not None],
        positions=_positions(plan, scores),
        tasks=_tasks([scored[case.id] for case in cases if case.world and case.id in scored]),
        timing=_timing(attempts),
    )


def _positions(plan: RunPlan, scores: Mapping[str, float | None]) -> list[Position]:
    bands: defaultdict[int, list[float | None]] = defaultdict(list)
    for case in plan.suite.cases:
        if case.facts:
            bands[int(plan.facts_of(case.id)[case.facts[-1]] * POSITIONS)].append(
                scores.get(case.id)
            )
    return [
        Position(**asdict(score_of(bands[i])), start=i / POSITIONS, end=(i + 1) / POSITIONS)
        for i in sorted(bands)
    ]


def _tasks(tasks: Sequence[Sequence[Attempt]]) -> Tasks | None:
    if not tasks:
        return None
    runs = [run for task in tasks for run in task]
    return Tasks(
        mean_steps=fmean(len(run.steps) for run in runs),
        mean_reply_tokens=_timing(runs).reply_tokens / len(runs),
        structural={
            first.case: first.kind
            for first, *rest in tasks
            if rest and not first.passed and all(run.kind == first.kind for run in rest)
        },
    )


def _timing(attempts: Sequence[Attempt]) -> Timing:
    steps = [step for attempt in attempts for step in attempt.steps]
    usages = [step.usage for step in steps if step.usage]
    sent = sum(usage.prompt_tokens for usage in usages)
    cached = _total(usage.cached_tokens for usage in usages)
    return Timing(
        first_seconds=steps[0].seconds if steps else None,
        median_seconds=median(step.seconds for step in steps) if steps else None,
        prefill_seconds=_total(usage.prefill_seconds for usage in usages),
        decode_seconds=_total(usage.decode_seconds for usage in usages),
        sent_tokens=sent,
        evaluated_tokens=None if cached is None else sent - int(cached),
        reply_tokens=sum(usage.reply_tokens for usage in usages),
    )


def _total(figures: Iterable[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) if known else None


def _by_case(attempts: Iterable[Attempt]) -> dict[str, list[Attempt]]:
    found: dict[str, list[Attempt]] = {}
    for attempt in attempts:
        found.setdefault(attempt.case, []).append(attempt)
    return found
