"""Score against depth, with intervals, verdicts, the safe depth and the window."""

from collections.abc import Sequence
from itertools import pairwise
from math import log2
from typing import Any

from matplotlib.axes import Axes

from leadline.probe.records import BASELINE
from leadline.probe.summary import Depth, Result
from leadline.report.charts.canvas import Canvas, fitted, fitted_names, measure, percent_axis
from leadline.report.charts.gauges import draw_gauges
from leadline.report.colours import HELD, MUTED, PAPER, RULE, series
from leadline.report.comparison import Comparison, Contender
from leadline.report.names import short_names
from leadline.report.text import brief, line, percent

_MARKS: dict[str, dict[str, Any]] = {
    "held": {"marker": "o", "ms": 9, "mec": PAPER, "mew": 1},
    "undecided": {"marker": "o", "ms": 7, "mfc": PAPER, "mew": 1.8},
    "degraded": {"marker": "X", "ms": 11, "mec": PAPER, "mew": 0.8},
    "baseline": {"marker": "s", "ms": 8, "mec": PAPER, "mew": 1},
}
_GUARDED: dict[str, Any] = {"ls": (0, (2, 1.5)), "lw": 2}
_NAME_HEIGHT = 15
_BANDS = 3
"""With more runs than this, intervals are whiskers, since bands would hide one another."""


class _Scale:
    """Depth on a log scale, in pixels, with the baseline a step before the shallowest."""

    def __init__(self, depths: Sequence[int], left: float, right: float) -> None:
        self.left, self.right = left, right
        self._span = max(log2(max(depths) / min(filter(None, depths))), 1)
        self._low = log2(max(depths)) - self._span
        self._start = left + 26
        self._first = self._start + max(48, (right - left) / max(self._span + 1.5, 3.5))

    def __call__(self, depth: int) -> float:
        if depth == BASELINE:
            return self._start
        return self._first + (log2(depth) - self._low) / self._span * (self.right - 8 - self._first)


def draw_curve(
    canvas: Canvas, comparison: Comparison, picks: Sequence[Contender], margin: float = 0
) -> None:
    contenders, height = comparison.contenders, _height(canvas)
    window = max(contender.summary.window for contender in picks[-1:] or contenders)
    tried = [max(level.values()) for level in comparison.levels]
    named = canvas.wide and 1 < len(contenders) <= height / _NAME_HEIGHT
    names = (
        min(max(measure(e.label[:200], 12, "bold") for e in contenders) + 1, 170) if named else 0
    )
    right = canvas.width - margin - (names + 18 if named else 8)
    x = _Scale(
        [*(d for contender in contenders for d in contender.results), window], margin + 42, right
    )

    title = f"Score on {line(comparison.suite, 40)} by prompt depth in tokens (log scale)"
    canvas.paragraph(margin, title, 13, weight="bold")
    _name_ceilings(canvas, x, window, picks, contenders)
    top, axes = canvas.bottom, canvas.plot(x.left, canvas.width - x.right, height)
    axes.set_xlim(x.left, x.right)
    percent_axis(axes)
    ticks = _spaced([*tried, window], x)
    axes.set_xticks(list(map(x, ticks)), [brief(tick) if tick else "no filler" for tick in ticks])
    for contender in contenders:
        _series(axes, x, contender, len(contenders), chosen=contender in picks or not picks)
    if len(contenders) == 1:
        _values(axes, x, contenders[0])
        if safe := contenders[0].summary.safe_tokens:
            axes.axvspan(x.left, x(safe), color=HELD, alpha=0.07, lw=0)
    if named:
        _name_lines(canvas, x, top, names, contenders, picks)
    canvas.bottom += 26
    canvas.key(x.left, margin, _key(contenders))
    draw_gauges(canvas, contenders, picks, margin)


def _spaced(depths: Sequence[int], x: _Scale) -> list[int]:
    """Those that leave each other room for a label."""
    kept: list[int] = []
    for depth in depths:
        if all(abs(x(depth) - x(other)) >= 34 for other in kept):
            kept.append(depth)
    return kept


def _name_ceilings(
    canvas: Canvas,
    x: _Scale,
    window: int,
    picks: Sequence[Contender],
    contenders: Sequence[Contender],
) -> None:
    """Labelled lines for the window and the recommended safe depths. Labels stack if they must."""
    ceilings: list[tuple[float, str, dict[str, Any]]] = []
    alone, names = len(contenders) == 1, short_names(contenders, 28)
    for pick in picks:
        safe, colour = pick.safe, HELD if alone else series(pick.place)
        label = f"safe to {safe:,}"
        named = f"{names[pick]} {label}"
        if canvas.wide and not alone and measure(named, 12, "bold") <= x(safe) - 5:
            label = named
        ceilings.append((x(safe), label, {"color": colour, "lw": 1.5}))
    whose = "its " if picks and not alone else ""
    ceilings.append(
        (x(window), f"{whose}window {window:,}", {"color": MUTED, "lw": 1, "ls": (0, (4, 3))})
    )
    rows = [0]
    for (before, *_), (at, label, _) in pairwise(ceilings):
        rows.append(rows[-1] + 1 if at - before < measure(label, 12, "bold") + 14 else 0)
    top = canvas.bottom = canvas.bottom + 38 + 15 * max(rows)
    for row, (at, label, style) in zip(rows, ceilings, strict=True):
        y, weight = top - 13 - 15 * row, "normal" if "ls" in style else "bold"
        canvas.sheet.plot([at, at], [y - 10, top + _height(canvas)], solid_capstyle="butt", **style)
        canvas.write(
            at - 5,
            y,
            fitted(label, at - 5, 12, weight),
            color=style["color"],
            ha="right",
            weight=weight,
        )


def _name_lines(
    canvas: Canvas,
    x: _Scale,
    top: float,
    room: float,
    contenders: Sequence[Contender],
    picks: Sequence[Contender],
) -> None:
    """Each run's name in the margin, as near the height of its last point as the others allow."""
    ends = [
        (canvas.bottom - score * (canvas.bottom - top), x(depth), contender)
        for contender in contenders
        for depth, score in [
            (d, r.score) for d, r in contender.results.items() if r.score is not None
        ][-1:]
    ]
    ends.sort(key=lambda end: end[0])
    y, names = top - _NAME_HEIGHT, fitted_names(contenders, room, 12)
    for place, (end_y, end_x, contender) in enumerate(ends):
        y = min(
            max(end_y, y + _NAME_HEIGHT), canvas.bottom - (len(ends) - place - 1) * _NAME_HEIGHT
        )
        colour, weight = series(contender.place), "bold" if contender in picks else "normal"
        leader = [end_x + 8, x.right, x.right + 12], [end_y, end_y, y]
        canvas.sheet.plot(*leader, color=colour, lw=0.8, alpha=0.6, ls=(0, (1, 3)))
        canvas.write(x.right + 16, y + 4, names[contender], color=colour, weight=weight)


def _height(canvas: Canvas) -> int:
    return 300 if canvas.wide else 220


def _series(axes: Axes, x: _Scale, contender: Contender, runs: int, chosen: bool) -> None:
    shift = 0 if runs <= _BANDS else (contender.place - (runs - 1) / 2) * min(3, 14 / runs)
    edge = x(contender.summary.window)
    scored = {
        min(x(d) + shift, edge): r for d, r in contender.results.items() if r.score is not None
    }
    style: dict[str, Any] = {
        "color": series(contender.place),
        "clip_on": False,
        "zorder": 3 + chosen,
    }
    xs, ys = list(scored), [result.score or 0 for result in scored.values()]
    lows, highs = ([result.interval[end] for result in scored.values()] for end in (0, 1))
    if runs <= _BANDS and len(xs) > 1:
        axes.fill_between(xs, lows, highs, color=style["color"], alpha=0.13, lw=0)
    else:
        axes.vlines(xs, lows, highs, lw=1.2, alpha=0.45, **style)
    axes.plot(xs, ys, lw=3 if chosen else 1.6, **style)
    for kind, mark in _MARKS.items():
        if own := {at: r.score or 0 for at, r in scored.items() if _kind(r) == kind}:
            small = {"ms": mark["ms"] * 0.85} if runs > _BANDS else {}
            axes.plot(list(own), list(own.values()), ls="", **style, **mark | small)
    guarded = {
        x(depth.tokens) + shift: depth.guarded.score
        for depth in contender.summary.depths
        if depth.guarded and depth.guarded.score is not None
    }
    if guarded:
        joined = dict([(at, y) for at, y in zip(xs, ys, strict=True) if at < min(guarded)][-1:])
        axes.plot([*joined, *guarded], [*joined.values(), *guarded.values()], **style, **_GUARDED)
        axes.plot(list(guarded), list(guarded.values()), ls="", marker="D", ms=6, **style)


def _values(axes: Axes, x: _Scale, contender: Contender) -> None:
    last = float("-inf")
    for depth, result in contender.results.items():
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


def _key(contenders: Sequence[Contender]) -> dict[str, dict[str, Any]]:
    key = {kind: _MARKS[kind] | {"color": MUTED} for kind in ("held", "undecided", "degraded")}
    key["95% interval"] = {"color": RULE, "lw": 9, "solid_capstyle": "butt", "alpha": 0.6}
    if len(contenders) > _BANDS:
        key["95% interval"] = {"color": RULE, "marker": "|", "ms": 12, "mew": 1.5}
    if any(depth.guarded for contender in contenders for depth in contender.summary.depths):
        key["through the guard"] = _GUARDED | {"color": MUTED}
    return key


def _kind(result: Result) -> str:
    return result.verdict if isinstance(result, Depth) else "baseline"
