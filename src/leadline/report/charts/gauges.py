"""Each run's safe depth inside its window, to scale. It is also the curve's legend."""

from collections.abc import Sequence
from typing import Any

from leadline.report.charts.canvas import Canvas, fitted_names, measure
from leadline.report.colours import DEGRADED, FAINT, INK, MUTED, series
from leadline.report.comparison import Contender

_BAR: dict[str, Any] = {"lw": 11, "solid_capstyle": "butt"}
_UNKNOWN = _BAR | {"color": FAINT}
_DEGRADED = _BAR | {"color": DEGRADED, "alpha": 0.45, "ls": (0, (0.14, 0.24))}


def draw_gauges(
    canvas: Canvas, contenders: Sequence[Contender], picks: Sequence[Contender], margin: float
) -> None:
    left, right = margin, canvas.width - margin
    canvas.bottom += 14
    canvas.paragraph(margin, "Safe depth inside the window, to scale", 13, weight="bold")
    canvas.bottom += 2
    notes = max(measure(_note(contender), 12.5, "bold") for contender in contenders) + 14
    names = max(measure(contender.label[:200], 13, "bold") for contender in contenders)
    if canvas.wide:
        names = min(names + 1, (right - left) / 3)
        start, end, drop = left + 16 + names + 10, right - notes, -4.5
    else:
        names, start, end, drop = right - left - 16 - notes, left, right, 12
    labels = fitted_names(contenders, names, 13)
    scale = (end - start) / max(contender.summary.window for contender in contenders)
    for contender in sorted(contenders, key=lambda e: (e not in picks, -e.safe)):
        weight, shade = ("bold", INK) if contender in picks else ("normal", MUTED)
        y = canvas.bottom + 23
        canvas.sheet.plot(
            [left + 5], [y - 4.5], marker="o", ms=9, mew=0, color=series(contender.place)
        )
        canvas.write(left + 16, y, labels[contender], 13, weight=weight)
        at, side = (
            (start + contender.summary.window * scale + 10, "left")
            if canvas.wide
            else (right, "right")
        )
        canvas.write(at, y, _note(contender), 12.5, color=shade, weight=weight, ha=side)
        _gauge(canvas, contender, start, y + drop, scale)
        canvas.bottom = y + drop + 4.5
    canvas.bottom += 6
    key = {"safe": _BAR | {"color": MUTED if contenders[1:] else series(0)}}
    key |= {"not shown to hold": _UNKNOWN, "from the first degraded depth": _DEGRADED}
    canvas.key(start, margin, key)


def _gauge(canvas: Canvas, contender: Contender, x: float, y: float, scale: float) -> None:
    def bar(low: int, high: int, style: dict[str, Any]) -> None:
        canvas.sheet.plot([x + low * scale, x + high * scale], [y, y], **style)

    bar(0, contender.summary.window, _UNKNOWN)
    if safe := contender.summary.safe_tokens:
        bar(0, safe, _BAR | {"color": series(contender.place)})
    if degraded := contender.degraded:
        bar(degraded.tokens, contender.summary.window, _DEGRADED)


def _note(contender: Contender) -> str:
    safe = contender.summary.safe_tokens
    return f"{f'{safe:,}' if safe else 'none'} of {contender.summary.window:,}"
