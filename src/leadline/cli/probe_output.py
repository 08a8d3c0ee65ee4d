"""What the probe's commands print: progress, results and exit statuses."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import click
from msgspec import json
from rich import box
from rich.filesize import decimal
from rich.progress import BarColumn, Progress, TaskID, TextColumn
from rich.table import Table
from rich.text import Text

from leadline.cli.terminal import clean_errors, console, plain
from leadline.conversation import BadRequest, UnknownModel, Unreachable
from leadline.probe import outcome
from leadline.probe.profiles import profile_of
from leadline.probe.progress import Watcher
from leadline.probe.records import Attempt
from leadline.probe.stored import Run
from leadline.probe.summary import Depth, Result, Summary
from leadline.store import Store
from leadline.store.profiles import Profile, Profiles

_COLOURS = {"held": "green", "degraded": "red", "undecided": "yellow"}


def say(text: object, style: str = "", *, stderr: bool = False) -> None:
    console(stderr=stderr).print(plain(text, style), soft_wrap=True)


def print_json(value: object) -> None:
    click.echo(json.format(json.encode(value)))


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


class _Bars(Watcher):
    """A terminal gets a bar for each run, and anything else a line for each depth."""

    def __init__(self) -> None:
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[left]}", style="dim"),
            console=console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self.started = False
        self._tasks: dict[int, TaskID] = {}
        self._labels: dict[int, str] = {}

    def notice(self, text: str) -> None:
        self.bars.console.print(plain(text), soft_wrap=True)

    def engine(self, label: str, done: int, total: int | None) -> None:
        self._show(0, label, done, total, decimal(total) if total else "")

    def advance(self, run: int, label: str, done: int, total: int, seconds: float | None) -> None:
        self.started = True
        if 0 in self._tasks:
            self.bars.remove_task(self._tasks.pop(0))
        left = "" if seconds is None else f", up to {_time(seconds)} left"
        self._show(run, label, done, total, f"{done} of {total}{left}")

    def _show(self, key: int, label: str, done: int, total: int | None, left: str) -> None:
        label = plain(label).plain
        if key not in self._tasks:
            self._tasks[key] = self.bars.add_task(label, total=total, left=left)
        self.bars.update(
            self._tasks[key], description=label, completed=done, total=total, left=left
        )
        if self._labels.get(key) != label and not self.bars.console.is_interactive:
            self.notice(f"{label}: {left}" if left else label)
        self._labels[key] = label


@contextmanager
def watching() -> Iterator[Watcher]:
    watcher = _Bars()
    if watcher.bars.console.is_interactive:
        watcher.bars.start()
    try:
        yield watcher
    except KeyboardInterrupt:
        if watcher.started:
            watcher.notice("Interrupted. Every reply is kept: the same command resumes the run.")
        raise
    finally:
        if watcher.bars.console.is_interactive:
            watcher.bars.stop()


def apply_runs(store: Store, runs: Sequence[Run]) -> bool:
    """Whether every run could be applied."""
    applied = True
    for run in runs:
        try:
            Profiles(store).put(profile := profile_of(run.summary))
            say(effect(profile), stderr=True)
        except BadRequest as error:
            say(error, stderr=True)
            applied = False
    return applied


def effect(profile: Profile) -> str:
    if profile.caps:
        return f"`leadline serve` now keeps {profile.model} inside {profile.safe_tokens:,} tokens."
    return f"No depth degraded {profile.model}, so its profile caps nothing."


def print_profiles(profiles: Sequence[Profile]) -> None:
    print_table(
        ["Model", "Safe depth", "Caps", "Digest", "KV cache", "From", "Applied"],
        [
            (
                p.model,
                f"{p.safe_tokens:,}",
                "yes" if p.caps else "no",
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


def print_attempts(attempts: Sequence[Attempt], as_json: bool) -> None:
    if as_json:
        print_json(attempts)
        return
    for attempt in attempts:
        where = f"{attempt.depth:,} tokens" if attempt.depth else "Baseline"
        verdict = ": ".join(filter(None, (attempt.kind, attempt.reason)))
        say(f"{where}{', guarded' if attempt.guarded else ''}: {verdict}", "bold")
        for step in attempt.steps:
            for line in filter(None, (step.text, *(f"{c.name} {c.arguments}" for c in step.calls))):
                say(f"  {line}")


def print_results(runs: Sequence[Run], as_json: bool) -> None:
    summaries = [run.summary for run in runs]
    if as_json:
        print_json(summaries[0] if len(summaries) == 1 else summaries)
    else:
        for summary in summaries:
            _print_run(summary)
    for shortfall in filter(None, map(outcome.shortfall, summaries)):
        say(shortfall, "red", stderr=True)


def _print_run(summary: Summary) -> None:
    facts = [summary.server, f"window {summary.window:,}"]
    facts += [f"{summary.kv_cache} KV cache"] if summary.kv_cache else []
    facts += [f"{decimal(summary.memory_bytes)} loaded"] if summary.memory_bytes else []
    facts += [] if summary.finished else ["unfinished"]
    say(f"\nRun {summary.run}: {summary.suite} on {summary.model} ({', '.join(facts)})\n", "bold")
    results = [summary.baseline, *summary.depths]
    print_table(
        ["Tokens", "Cases", "Score", "95%", "Lost", "Gained", "p", "Verdict"],
        [_scores(result) for result in results],
    )
    say("")
    print_table(
        ["Tokens", "First call", "Median", "Prefill", "Decode", "Peak context"],
        [_costs(result) for result in results],
    )
    say("")
    for result in results:
        for detail in _details(result):
            say(f"At {result.tokens:,}: {detail}.")
    if summary.first_call_seconds is not None:
        say(f"The first call after a fresh load took {_time(summary.first_call_seconds)}.")
    if summary.sent_per_evaluated:
        say(f"{summary.sent_per_evaluated:.1f} prompt tokens were sent for each one evaluated.")
    for note in summary.notes:
        say(note, "yellow")
    safe = summary.safe_tokens
    say(f"Safe depth: {safe:,} tokens." if safe else f"No safe depth: {summary.reason}.", "bold")


def _scores(result: Result) -> list[object]:
    low, high = result.interval
    row = [f"{result.tokens:,}", result.cases, _share(result.score), f"{low:.0%}-{high:.0%}"]
    if not isinstance(result, Depth):
        return [*row, "", "", "", "baseline"]
    verdict = Text(result.verdict, _COLOURS[result.verdict])
    return [*row, result.lost, result.gained, f"{result.p_value:.2g}", verdict]


def _costs(result: Result) -> list[object]:
    t = result.timing
    times = (t.first_seconds, t.median_seconds, t.prefill_seconds, t.decode_seconds)
    peak = f"{result.peak_tokens:,}" if result.peak_tokens else "-"
    return [f"{result.tokens:,}", *map(_time, times), peak]


def _details(result: Result) -> Iterator[str]:
    if result.failures:
        missed = result.missed_by_parsing
        unseen = "" if missed is None else f"; a parse check alone would miss {missed}"
        yield f"failed as {_counts(result.failures)}{unseen}"
    if result.unscored:
        yield f"not scored: {_counts(result.unscored)}"
    if result.positions:
        yield "by position, start to end: " + " ".join(_share(p.score) for p in result.positions)
    if result.pass_k:
        yield ", ".join(f"pass^{k} {chance:.0%}" for k, chance in enumerate(result.pass_k, 1))
    if tasks := result.tasks:
        yield f"mean: {tasks.mean_steps:.1f} steps, {tasks.mean_reply_tokens:.0f} tokens written"
        if tasks.structural:
            yield "structural: " + ", ".join(f"{t} ({k})" for t, k in tasks.structural.items())
    if isinstance(result, Depth) and (guarded := result.guarded):
        yield (
            f"guarded to {guarded.limit:,} tokens it scores {_share(guarded.score)} against "
            f"{_share(result.score)}: {guarded.gained} gained, {guarded.lost} lost, "
            f"p = {guarded.p_value:.2g}"
        )


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{kind} {count}" for kind, count in counts.items())


def _share(score: float | None) -> str:
    return "-" if score is None else f"{score:.0%}"


def _time(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds < 100:
        return f"{seconds:.{2 if seconds < 10 else 0}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
