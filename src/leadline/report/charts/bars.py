"""One run's failures and times, as a stack for each depth."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

from leadline.report.charts.canvas import Canvas, percent_axis
from leadline.report.colours import MUTED, series
from leadline.report.comparison import Contender
from leadline.report.text import brief


def draw_failures(canvas: Canvas, contender: Contender, kinds: Sequence[str]) -> None:
    """A kind's place in `kinds` picks its colour, so that runs agree."""
    scored = {depth: sum(a.scored for a in own) for depth, own in contender.attempts.items()}
    layers = {
        kind: [
            result.failures.get(kind, 0) / (scored[d] or 1)
            for d, result in contender.results.items()
        ]
        for kind in kinds
    }
    axes = _stacks(canvas, contender, "Share of scored replies", layers)
    percent_axis(axes, min(1, max(axes.get_ylim()[1], 0.1)))


def draw_times(canvas: Canvas, contender: Contender) -> None:
    counts = [sum(len(a.steps) for a in own) or 1 for own in contender.attempts.values()]
    timings = list(
        zip((result.timing for result in contender.results.values()), counts, strict=True)
    )
    layers = {
        "prefill": [(timing.prefill_seconds or 0) / count for timing, count in timings],
        "decode": [(timing.decode_seconds or 0) / count for timing, count in timings],
    }
    axes = _stacks(canvas, contender, "Mean seconds for a request, first call included", layers)
    axes.locator_params(axis="y", nbins=5)
    axes.grid(axis="y")


def _stacks(
    canvas: Canvas, contender: Contender, title: str, layers: Mapping[str, list[float]]
) -> Axes:
    canvas.write(0, 14, title, color=MUTED)
    canvas.bottom = 30
    axes = canvas.plot(42, 4, 150)
    places, tops = range(len(contender.results)), [0.0] * len(contender.results)
    key = {}
    for place, (name, heights) in enumerate(layers.items()):
        if any(heights):
            floors, tops = tops, [top + height for top, height in zip(tops, heights, strict=True)]
            axes.bar(places, heights, 0.66, floors, color=series(place), lw=0)
            key[name] = {"marker": "s", "ms": 10, "mew": 0, "color": series(place)}
    step = 1 + len(places) // 9
    names = [brief(depth) if depth else "none" for depth in contender.results]
    axes.set_xticks(places[::step], names[::step])
    axes.set_ylim(0, 1.1 * max(tops) or 1)
    canvas.bottom += 22
    canvas.key(42, 0, key)
    return axes
