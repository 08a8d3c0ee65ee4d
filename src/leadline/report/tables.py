"""The figures as tables, which the page and the Markdown both lay out."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from rich.filesize import decimal

from leadline.probe.records import BASELINE
from leadline.probe.summary import Depth, Result, Score
from leadline.report.comparison import CONDITIONS, Comparison, Contender, depth_name, level_name
from leadline.report.ranking import Ranking
from leadline.report.text import MISSING, duration, line, listed, number, p_value, percent, tally
from leadline.report.wording import GAPS


@dataclass(frozen=True)
class Cell:
    text: str
    aside: str = ""
    """Said more quietly, after the text."""
    tone: str = ""
    """A verdict, for its colour."""
    heat: float | None = None
    """A score from 0 to 1, for its shade."""
    contender: Contender | None = None
    """The run that it names, for its colour."""


@dataclass(frozen=True)
class Table:
    """Its first column names the rows. With no rows it is left out."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    note: str = ""

    def __bool__(self) -> bool:
        return bool(self.rows)

    @property
    def cells(self) -> list[list[Cell]]:
        return [[Cell(c) if isinstance(c, str) else c for c in row] for row in self.rows]


def overview(comparison: Comparison) -> Table:
    levels = comparison.levels
    rows = [
        [
            _name(contender),
            _safe_depth(contender),
            number(contender.summary.window),
            *(
                _judged(contender.results[v[contender]]) if contender in v else MISSING
                for v in levels
            ),
        ]
        for contender in comparison.contenders
    ]
    return Table("Scores", ["Run", "Safe depth", "Window", *map(level_name, levels)], rows)


def speed(comparison: Comparison) -> Table:
    rows: list[list[Cell | str]] = []
    for contender in comparison.contenders:
        summary, timed = contender.summary, _timed(contender)
        deepest = max(timed, default=BASELINE)
        timing = contender.results[deepest].timing
        rows.append(
            [
                _name(contender),
                duration(summary.first_call_seconds),
                duration(summary.baseline.timing.median_seconds),
                Cell(duration(timing.median_seconds), f"at {deepest:,}" if deepest else ""),
                _size(summary.memory_bytes),
            ]
        )
    header = ["Run", "First call after a load", "Median, no filler", "Median, deepest", "Memory"]
    return Table("Time and memory", header, rows)


def kv_caches(comparison: Comparison, ranking: Ranking) -> Iterator[Table]:
    """A table for each model that ran under several types."""
    models: defaultdict[str, list[Contender]] = defaultdict(list)
    for contender in comparison.contenders:
        if contender.summary.kv_cache or contender.summary.kv_cache_asked:
            models[contender.summary.model].append(contender)
    for model, contenders in models.items():
        if len({e.summary.kv_cache_asked or e.summary.kv_cache for e in contenders}) > 1:
            yield _kv_cache(line(model), contenders, comparison, ranking)


def _kv_cache(
    model: str, contenders: list[Contender], comparison: Comparison, ranking: Ranking
) -> Table:
    first, summaries = contenders[0], [contender.summary for contender in contenders]
    rows: list[list[Cell | str]] = [
        ["In effect", *(_in_effect(contender) for contender in contenders)],
        ["KV cache", *(_size(summary.kv_bytes) for summary in summaries)],
        ["All memory", *(_size(summary.memory_bytes) for summary in summaries)],
        ["Safe depth", *map(_safe_depth, contenders)],
    ]
    for level in (v for v in comparison.levels if v.keys() & contenders):
        rows.append([level_name(level)])
        for contender in contenders:
            aside = ""
            if contender is not first and contender in level and first in level:
                pairs = ranking.pairs(level, first, contender)
                gap = GAPS[ranking.gap(level, first, contender)]
                aside = f"lost {pairs.lost}, gained {pairs.gained}, {gap}"
            score = contender.results[level[contender]].score if contender in level else None
            rows[-1].append(Cell(percent(score), aside))
    header = [line(f"{s.kv_cache_asked or s.kv_cache} (run {s.run})") for s in summaries]
    note = "Cases lost and gained are against the first type."
    return Table(f"KV cache types: {model}", ["Type", *header], rows, note)


def _in_effect(contender: Contender) -> Cell:
    found, asked = contender.summary.kv_cache, contender.summary.kv_cache_asked
    if found is None:
        return Cell("unknown", tone="undecided")
    if asked in (None, found):
        return Cell(line(found))
    return Cell(line(found), "the setting was ignored", "degraded")


def depths(contender: Contender) -> Table:
    rows: list[list[Cell | str]] = []
    for depth, result in contender.results.items():
        rows.append([depth_name(depth), _with_interval(result)])
        if isinstance(result, Depth):
            cases = Cell(number(result.cases), "stopped early" if result.stopped_early else "")
            verdict = Cell(result.verdict, tone=result.verdict)
            rows[-1] += [verdict, cases, str(result.lost), str(result.gained)]
            rows[-1].append(p_value(result.p_value))
        else:
            rows[-1] += ["baseline", number(result.cases), "", "", ""]
    header = ["Depth", "Score", "Verdict", "Cases", "Lost", "Gained", "p"]
    note = "Cases lost and gained are against no filler. p is corrected for the number of depths."
    return Table("Depths", header, rows, note)


def guarded(contender: Contender) -> Table:
    rows: list[list[Cell | str]] = [
        [
            *(number(depth.tokens), _with_interval(depth), _with_interval(own)),
            *(number(own.limit), str(own.gained), str(own.lost), p_value(own.p_value)),
            Cell(number(sum(own.unscored.values())), tally(own.unscored)),
        ]
        for depth in contender.summary.depths
        if (own := depth.guarded)
    ]
    header = ["Depth", "Unguarded", "Guarded", "Kept within", "Gained", "Lost", "p", "Not scored"]
    return Table("Through the guard", header, rows)


def quoting(contender: Contender) -> Table:
    rows: list[list[Cell | str]] = [
        [
            Cell(number(trial.tokens) if trial.tokens is not None else "The default"),
            *(_with_interval(trial), str(trial.gained), str(trial.lost), p_value(trial.p_value)),
            "chosen" if trial.chosen else "",
        ]
        for trial in contender.summary.recall
    ]
    note = "The most tokens that the guard may quote. Gains and losses are against the default."
    return Table("How much to quote", ["Tokens", "Score", "Gained", "Lost", "p", ""], rows, note)


def failure_kinds(contenders: Sequence[Contender]) -> list[str]:
    """Commonest first."""
    counts = (
        Counter(result.failures)
        for contender in contenders
        for result in contender.results.values()
    )
    return [kind for kind, _ in sum(counts, Counter[str]()).most_common()]


def failures(contender: Contender) -> Table:
    results = list(contender.results.values())
    rows = [
        [k, *(number(r.failures.get(k, 0)) for r in results)] for k in failure_kinds([contender])
    ]
    if rows and contender.summary.baseline.missed_by_parsing is not None:
        rows.append(["A parse check would miss", *(number(r.missed_by_parsing) for r in results)])
    for status in dict.fromkeys(status for result in results for status in result.unscored):
        counts = (number(result.unscored.get(status, 0)) for result in results)
        rows.append([f"Not scored: {status}", *counts])
    if rows:
        rows.append(["Replies", *(number(len(own)) for own in contender.attempts.values())])
    return Table("Failures by kind", ["Kind", *map(depth_name, contender.results)], rows)


def positions(contender: Contender) -> Table:
    bands = [(band.start, band.end) for band in contender.summary.baseline.positions]
    rows: list[list[Cell | str]] = [
        [
            depth_name(depth),
            *(Cell(percent(p.score), f"of {p.cases}", heat=p.score) for p in result.positions),
        ]
        for depth, result in contender.results.items()
        if result.positions and result.cases
    ]
    header = ["Depth", *(f"{100 * start:.0f} to {end:.0%}" for start, end in bands)]
    note = "The score by where the fact lay, from the filler's start to its end."
    return Table("Recall by position", header, rows, note)


def pass_k(contender: Contender) -> Table:
    most = max(len(result.pass_k) for result in contender.results.values())
    ks = sorted({*range(1, min(most, 8) + 1), most})
    rows: list[list[Cell | str]] = []
    for depth, result in contender.results.items():
        if chances := dict(enumerate(result.pass_k, 1)):
            cells = (Cell(percent(chances.get(k)), heat=chances.get(k)) for k in ks)
            rows.append([depth_name(depth), *cells])
    note = "pass^k is the chance that k runs of a case all pass."
    return Table("Reliability", ["Depth", *(f"pass^{k}" for k in ks)], rows, note)


def tasks(contender: Contender) -> Table:
    rows = [
        [
            *(depth_name(depth), f"{own.mean_steps:.1f}", number(own.mean_reply_tokens)),
            f"{number(result.peak_tokens)} of {contender.summary.window:,}",
            line(listed([f"{task} ({kind})" for task, kind in own.structural.items()])),
        ]
        for depth, result in contender.results.items()
        if (own := result.tasks)
    ]
    header = ["Depth", "Mean steps", "Mean reply tokens", "Peak context", "Fail alike every time"]
    return Table("Tasks", header, rows)


def timing(contender: Contender) -> Table:
    rows = [
        [
            depth_name(depth),
            *map(duration, (t.first_seconds, t.median_seconds, t.prefill_seconds)),
            *(duration(t.decode_seconds), number(t.sent_tokens), number(t.evaluated_tokens)),
        ]
        for depth in _timed(contender)
        if (t := contender.results[depth].timing)
    ]
    header = ["Depth", "First call", "Median", "Prefill", "Decode", "Tokens sent", "Evaluated"]
    note = "A depth's first call reads its new filler. The last four columns are totals."
    if (first := contender.summary.first_call_seconds) is not None:
        note += f" The first call after a fresh load took {duration(first)}."
    return Table("Time", header, rows, note)


def facts(contender: Contender) -> str:
    """The run's conditions, on one line."""
    summary, settings = contender.summary, contender.summary.settings
    started = datetime.fromtimestamp(contender.run.started, UTC)
    parts = [
        f"{len(contender.run.plan.suite.cases):,} cases of {summary.suite}",
        *([f"{settings.samples} samples each"] if (settings.samples or 1) > 1 else []),
        *(spell(summary) for spell in CONDITIONS.values()),
        f"replies up to {number(settings.max_tokens)} tokens",
        *([] if summary.exact else ["estimated token counts"]),
    ]
    if not summary.depths:  # An outside agent has no window, filler or sampling of ours.
        parts[1:] = [
            f"{settings.samples} attempts at each, of at most {duration(settings.timeout)}"
        ]
    state = "" if summary.finished else ", unfinished"
    return line(
        f"Run {summary.run}, begun {started:%Y-%m-%d %H:%M} UTC{state}: {', '.join(parts)}."
    )


def notes(contender: Contender) -> list[str]:
    reason = contender.summary.reason
    return [f"No safe depth: {reason}."] * bool(reason) + list(map(line, contender.summary.notes))


def _timed(contender: Contender) -> list[int]:
    return [d for d, result in contender.results.items() if result.timing.first_seconds is not None]


def _name(contender: Contender) -> Cell:
    return Cell(contender.label, contender=contender)


def _safe_depth(contender: Contender) -> str:
    return number(safe) if (safe := contender.summary.safe_tokens) else "none"


def _judged(result: Result) -> Cell:
    verdict = result.verdict if isinstance(result, Depth) and result.score is not None else ""
    missing = f"{count:,} not scored" if (count := sum(result.unscored.values())) else ""
    return Cell(percent(result.score), ", ".join(filter(None, (verdict, missing))), verdict)


def _with_interval(result: Score) -> Cell:
    low, high = result.interval
    return Cell(percent(result.score), f"{100 * low:.0f} to {high:.0%}" if result.cases else "")


def _size(size: int | None) -> str:
    return decimal(size) if size else MISSING
