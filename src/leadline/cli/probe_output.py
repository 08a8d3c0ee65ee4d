"""What the probe's commands print: progress, results and exit statuses."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from textwrap import indent

from rich import box
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

from leadline.cli.one_server import print_json
from leadline.cli.terminal import ENGINE, Bars, clean_errors, console, plain, say
from leadline.conversation import BadRequest, UnknownModel, Unreachable
from leadline.probe import outcome
from leadline.probe.cost import Cost
from leadline.probe.profiles import Applied
from leadline.probe.progress import Watcher
from leadline.probe.stored import Run
from leadline.report import tables
from leadline.report.comparison import Contender, compare
from leadline.report.terminal import Overview
from leadline.report.text import duration, line, p_value, percent, spelled_reply
from leadline.store.profiles import Profile

_COLOURS = {"held": "green", "degraded": "red", "undecided": "yellow"}


def print_table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    console().print(table)


@contextmanager
def exit_statuses() -> Iterator[None]:
    """`clean_errors`, with statuses that tell a bad command from a missing server."""
    with clean_errors():
        try:
            yield
        except (BadRequest, UnknownModel, Unreachable) as error:
            say(f"Error: {error}", stderr=True)
            status = outcome.UNREACHABLE if isinstance(error, Unreachable) else outcome.USAGE
            raise SystemExit(status) from None


class _Progress(Watcher):
    def __init__(self, bars: Bars) -> None:
        self._bars, self.started = bars, False

    def notice(self, text: str) -> None:
        self._bars.notice(text)

    def cost(self, cost: Cost, run: int, done: int) -> None:
        resumed = f" It resumes after {done:,} attempts." if done else ""
        self._bars.notice(f"Run {run}: {_planned(cost)}{resumed}\n{_costed(cost)}")

    def engine(self, label: str, done: int, total: int | None) -> None:
        self._bars.engine(label, done, total)

    def advance(self, run: int, label: str, done: int, total: int, seconds: float | None) -> None:
        self.started = True
        left = "" if seconds is None else f", up to {duration(seconds)} left"
        self._bars.remove(ENGINE)
        self._bars.show(run, label, done, total, f"{done} of {total}{left}")


@contextmanager
def watching() -> Iterator[Watcher]:
    with Bars() as bars:
        watcher = _Progress(bars)
        try:
            yield watcher
        except KeyboardInterrupt:
            if watcher.started:
                bars.notice("Interrupted. Every reply is kept: the same command resumes the run.")
            raise


def print_costs(costs: Sequence[Cost], as_json: bool) -> None:
    if as_json:
        print_json(costs[0] if len(costs) == 1 else costs)
    else:
        for cost in costs:
            say(f"{_planned(cost)}\n{_costed(cost)}")


def _planned(cost: Cost) -> str:
    depths = ", ".join(f"{depth:,}" for depth in cost.depths)
    return (
        f"{cost.cases} {cost.suite} cases for {cost.model}, unpadded and at {depths} of "
        f"{cost.window:,} tokens."
    )


def _costed(cost: Cost) -> str:
    speed = "No earlier run of this model on this server gives a speed."
    if cost.seconds is not None:
        speed = f"At the speed of run {cost.speed_from_run}, that takes {duration(cost.seconds)}."
    work = (
        f"If no depth stops early: {cost.calls:,} calls, and about {cost.evaluated_tokens:,} "
        f"prompt tokens to evaluate. {speed}"
    )
    return "\n".join([work, *cost.notes])


def print_applied(applied: Applied, run: int) -> None:
    profile = applied.profile
    if applied.kept_because:
        say(
            f"The safe depth of {profile.safe_tokens:,} tokens for {profile.model} stays: "
            f"{applied.kept_because}. To replace it, remove it with `leadline profile remove`, "
            f"and then use `leadline profile apply {run}`.",
            stderr=True,
        )
    else:
        say(effect(profile), stderr=True)
    if profile.recall_tokens:
        say(f"It quotes at most {profile.recall_tokens:,} tokens for a turn.", stderr=True)


def effect(profile: Profile) -> str:
    if profile.caps:
        return f"`leadline serve` now keeps {profile.model} inside {profile.safe_tokens:,} tokens."
    return f"No depth degraded {profile.model}, so its profile caps nothing."


def print_profiles(profiles: Sequence[Profile]) -> None:
    print_table(
        ["Model", "Safe depth", "Caps", "Quotes", "Digest", "KV cache", "From", "Applied"],
        [
            (
                p.model,
                f"{p.safe_tokens:,}",
                "yes" if p.caps else "no",
                f"{p.recall_tokens:,}" if p.recall_tokens else "default",
                p.digest[:12] or "any",
                p.kv_cache or "any",
                p.source,
                when(p.applied),
            )
            for p in profiles
        ],
    )


def when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def print_attempts(run: Run, case: str, as_json: bool) -> None:
    attempts = run.attempts_of(case)
    if as_json:
        print_json(attempts)
        return
    for attempt in attempts:
        where = f"{attempt.depth:,} tokens" if attempt.depth else "Baseline"
        where = where if run.summary.depths else f"Attempt {attempt.sample + 1}"
        verdict = ": ".join(filter(None, (attempt.kind, attempt.reason)))
        say(f"{where}{', guarded' if attempt.guarded else ''}: {verdict}", "bold")
        for step in attempt.steps:
            say(indent(spelled_reply(step), "  "))


def print_results(runs: Sequence[Run], as_json: bool) -> None:
    summaries = [run.summary for run in runs]
    if as_json:
        print_json(summaries[0] if len(summaries) == 1 else summaries)
    elif len(runs) == 1 and not summaries[0].depths:
        _print_graded(runs[0])
    else:
        for comparison in compare(runs):
            for contender in comparison.contenders:
                _print_run(contender)
        console().print(Overview(runs))
        numbers = " ".join(str(run.id) for run in runs)
        say(f"\nFor charts and every reply: leadline report {numbers} -o report.html", "dim")
    for shortfall in filter(None, map(outcome.shortfall, summaries)):
        say(shortfall, "red", stderr=True)


def _print_graded(run: Run) -> None:
    rows = []
    for case in run.plan.suite.cases:
        own = run.attempts_of(case.id)
        failures = dict.fromkeys(f"{a.kind}: {a.reason}" for a in own if not a.passed)
        seconds = [step.seconds for attempt in own for step in attempt.steps]
        passed = f"{sum(attempt.passed for attempt in own)} of {len(own)}"
        rows.append((case.id, passed, duration(max(seconds, default=None)), "\n".join(failures)))
    print_table(["Task", "Passed", "Slowest", "Failures"], rows)
    say(f"\n{outcome.agent_result(run.summary)}", "bold")
    say(f"For the agent's output: leadline runs show {run.id} --case TASK", "dim")


def _print_run(contender: Contender) -> None:
    summary = contender.summary
    say(f"\n{line(summary.model)}", "bold")
    console().print(plain(tables.facts(contender), "dim"))
    parts = (
        tables.depths,
        tables.guarded,
        tables.failures,
        tables.positions,
        tables.pass_k,
        tables.tasks,
        tables.timing,
    )
    for table in filter(None, (part(contender) for part in parts)):
        say(f"\n{table.title}", "bold")
        print_table(table.header, [list(map(_cell, row)) for row in table.cells])
    if summary.recall:
        say("\nHow much to quote", "bold")
        rows = [
            (
                f"{t.tokens:,}" if t.tokens else "default",
                percent(t.score),
                t.gained,
                t.lost,
                p_value(t.p_value),
                "chosen" * t.chosen,
            )
            for t in summary.recall
        ]
        print_table(["Tokens", "Score", "Gained", "Lost", "p", ""], rows)
    say("")
    if summary.first_call_seconds is not None:
        say(f"The first call after a fresh load took {duration(summary.first_call_seconds)}.")
    if summary.sent_per_evaluated:
        say(f"{summary.sent_per_evaluated:.1f} prompt tokens were sent for each one evaluated.")
    if summary.memory_bytes:
        say(f"The server loaded {decimal(summary.memory_bytes)} for the model.")
    for note in summary.notes:
        say(note, "yellow")


def _cell(cell: tables.Cell) -> Text:
    aside = plain(cell.aside and f" {cell.aside}", "dim")
    return Text.assemble(plain(cell.text, _COLOURS.get(cell.tone, "")), aside)
