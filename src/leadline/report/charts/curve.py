"""Score against depth, with a gauge for each run that shows its safe depth inside its window."""

from collections.abc import Sequence
from math import log2
from typing import Any

from matplotlib.axes import Axes

from leadline.probe.records import BASELINE
from leadline.probe.summary import Depth, Result
from leadline.report.charts.canvas import Canvas, fitted, measure, percent_axis
from leadline.report.colours import DEGRADED, FAINT, HELD, INK, MUTED, PAPER, RULE, series
from leadline.report.comparison import Comparison, Entry
from leadline.report.text import brief, percent

_MARKS: dict[str, dict[str, Any]] = {
    "held": {"marker": "o", "ms": 9, "mec": PAPER, "mew": 1},
    "undecided": {"marker": "o", "ms": 7, "mfc": PAPER, "mew": 1.8},
    "degraded": {"marker": "X", "ms": 11, "mec": PAPER, "mew": 0.8},
    "baseline": {"marker": "s", "ms": 8, "mec": PAPER, "mew": 1},
}
_GUARDED: dict[str, Any] = {"ls": (0, (2, 1.5)), "lw": 2}
_BANDS = 3
"""With more runs than this, intervals are whiskers, since bands would hide one another."""


class _Scale:
    """Depth on a log scale, in pixels, with the baseline a step before the shallowest."""

    def __init__(self, entries: Sequence[Entry], left: float, right: float) -> None:
        self.left, self.right = left, right
        self._low = log2(min(entry.summary.depths[0].tokens for entry in entries))
        self._span = max(log2(max(entry.summary.window for entry in entries)) - self._low, 0.5)
        self._start = left + 26
        self._first = self._start + max(52, (right - left) / max(self._span + 1.5, 3.5))

    def __call__(self, depth: int) -> float:
        if depth == BASELINE:
            return self._start
        return self._first + (log2(depth) - self._low) / self._span * (self.right - 8 - self._first)


def draw_curve(
    canvas: Canvas, comparison: Comparison, picks: Sequence[Entry], margin: float = 0
) -> None:
    entries, wide = comparison.entries, canvas.width > 600
    x = _Scale(entries, margin + 42, canvas.width - margin - 6)
    canvas.bottom += 18
    canvas.write(
        margin, canvas.bottom, fitted(f"Score on {comparison.suite}", 160, 12), color=MUTED
    )
    top = canvas.bottom = canvas.bottom + 30
    axes = canvas.plot(x.left, canvas.width - x.right, 300 if wide else 220)
    axes.set_xlim(x.left, x.right)
    percent_axis(axes)
    ticks = _ticks(comparison, x)
    axes.set_xticks(list(map(x, ticks)), [brief(tick) if tick else "no filler" for tick in ticks])
    _ceilings(canvas, axes, x, top, entries, picks)
    for entry in entries:
        _series(axes, x, entry, len(entries), chosen=entry in picks or not picks)
    if len(entries) == 1:
        _values(axes, x, entries[0])
    canvas.bottom += 38
    caption = "Prompt depth in tokens (log scale)"
    canvas.write((x.left + x.right) / 2, canvas.bottom, caption, color=MUTED, ha="center")
    canvas.bottom += 4
    for entry in sorted(entries, key=lambda e: (e not in picks, -(e.summary.safe_tokens or 0))):
        _gauge(canvas, x, entry, chosen=entry in picks)
    canvas.bottom += 10
    canvas.key(x.left, margin, _key(entries))


def _ticks(comparison: Comparison, x: _Scale) -> list[int]:
    """The depths tried, where there is room, and then the windows."""
    ticks: list[int] = []
    tried = [min(level.values()) for level in comparison.levels]
    for depth in (*tried, *(entry.summary.window for entry in comparison.entries)):
        if all(abs(x(depth) - x(tick)) >= 34 for tick in ticks):
            ticks.append(depth)
    return sorted(ticks)


def _ceilings(
    canvas: Canvas,
    axes: Axes,
    x: _Scale,
    top: float,
    entries: Sequence[Entry],
    picks: Sequence[Entry],
) -> None:
    """The recommended run's safe depth, and its window or else the widest."""
    safe = picks[-1].summary.safe_tokens if picks else None
    window = max(entry.summary.window for entry in picks[-1:] or entries)
    label = f"window {window:,}"
    axes.axvline(x(window), color=MUTED, lw=1, ls=(0, (4, 3)), ymax=1.04, clip_on=False)
    crowded = safe and x(window) - x(safe) < measure(label, 12) + 12
    canvas.write(x(window), top - (30 if crowded else 16), label, color=MUTED, ha="right")
    if safe:
        axes.axvspan(x.left, x(safe), color=HELD, alpha=0.07, lw=0)
        axes.axvline(x(safe), color=HELD, lw=1.5, ymax=1.04, clip_on=False, zorder=1)
        label = f"safe to {safe:,}"
        canvas.write(x(safe), top - 16, label, color=HELD, ha="right", weight="bold")


def _series(axes: Axes, x: _Scale, entry: Entry, runs: int, chosen: bool) -> None:
    shift = 0 if runs <= _BANDS else (entry.place - (runs - 1) / 2) * min(3, 24 / runs)
    scored = {x(d) + shift: r for d, r in entry.results.items() if r.score is not None}
    style: dict[str, Any] = {"color": series(entry.place), "clip_on": False, "zorder": 3 + chosen}
    xs, ys = list(scored), [result.score or 0 for result in scored.values()]
    lows, highs = ([result.interval[end] for result in scored.values()] for end in (0, 1))
    if runs <= _BANDS and len(xs) > 1:
        axes.fill_between(xs, lows, highs, color=style["color"], alpha=0.13, lw=0)
    else:
        axes.vlines(xs, lows, highs, lw=1.2, alpha=0.45, **style)
    axes.plot(xs, ys, lw=2.6 if chosen else 1.6, **style)
    for kind, mark in _MARKS.items():
        if own := {at: r.score or 0 for at, r in scored.items() if _kind(r) == kind}:
            small = {"ms": mark["ms"] * 0.85} if runs > _BANDS else {}
            axes.plot(list(own), list(own.values()), ls="", **style, **mark | small)
    guarded = {
        x(depth.tokens) + shift: depth.guarded.score
        for depth in entry.summary.depths
        if depth.guarded and depth.guarded.score is not None
    }
    if guarded:
        joined = dict([(at, y) for at, y in zip(xs, ys, strict=True) if at < min(guarded)][-1:])
        axes.plot([*joined, *guarded], [*joined.values(), *guarded.values()], **style, **_GUARDED)
        axes.plot(list(guarded), list(guarded.values()), ls="", marker="D", ms=6, **style)


def _values(axes: Axes, x: _Scale, entry: Entry) -> None:
    last = float("-inf")
    for depth, result in entry.results.items():
        if result.score is not None and x(depth) - last >= 34:
            last, side = x(depth), -19 if result.score > 0.2 else 11
            axes.annotate(
                percent(result.score),
                (last, result.score),
                (-4 if depth else 0, side),
                textcoords="offset points",
                ha="right" if depth else "center",
                weight="bold",
                zorder=5,
            )


def _gauge(canvas: Canvas, x: _Scale, entry: Entry, chosen: bool) -> None:
    safe, window, colour = entry.summary.safe_tokens, entry.summary.window, series(entry.place)
    note = f"safe to {safe:,} of {window:,}" if safe else f"no safe depth in {window:,}"
    weight, room = "bold" if chosen else "normal", x.right - x.left - measure(note, 12) - 36
    y = canvas.bottom = canvas.bottom + 24
    canvas.sheet.plot([x.left + 5], [y - 4.5], marker="o", ms=9, mew=0, color=colour)
    canvas.write(x.left + 16, y, fitted(entry.label, room, 13, weight), 13, weight=weight)
    canvas.write(x.right - 8, y, note, color=INK if chosen else MUTED, ha="right")
    bar: dict[str, Any] = {"lw": 8, "solid_capstyle": "butt"}
    ys = [y + 10] * 2
    canvas.sheet.plot([x.left, x(window)], ys, color=FAINT, **bar)
    if safe:
        canvas.sheet.plot([x.left, x(safe)], ys, color=colour, **bar)
    if degraded := entry.degraded:
        span = [x(degraded.tokens), x(window)]
        canvas.sheet.plot(span, ys, color=DEGRADED, alpha=0.55, ls=(0, (0.25, 0.35)), **bar)
    canvas.sheet.plot([x(window)] * 2, [y + 4.5, y + 15.5], color=MUTED, lw=1.5)
    canvas.bottom += 14


def _key(entries: Sequence[Entry]) -> dict[str, dict[str, Any]]:
    key = {kind: _MARKS[kind] | {"color": MUTED} for kind in ("held", "undecided", "degraded")}
    key["95% interval"] = {"color": RULE, "lw": 9, "solid_capstyle": "butt", "alpha": 0.6}
    if len(entries) > _BANDS:
        key["95% interval"] = {"color": RULE, "marker": "|", "ms": 12, "mew": 1.5}
    if any(depth.guarded for entry in entries for depth in entry.summary.depths):
        key["through the guard"] = _GUARDED | {"color": MUTED}
    return key


def _kind(result: Result) -> str:
    return result.verdict if isinstance(result, Depth) else "baseline"
