"""The report as one picture: each suite's headline over its curve."""

from collections.abc import Sequence

from leadline.report.charts.canvas import drawing
from leadline.report.charts.curve import draw_curve
from leadline.report.colours import MUTED
from leadline.report.comparison import Comparison
from leadline.report.headline import headline

WIDTH, MARGIN = 900, 28


def render(comparisons: Sequence[Comparison], kind: str) -> bytes:
    """`kind` is `svg` or `png`."""
    with drawing(WIDTH) as canvas:
        for comparison in comparisons:
            advice = headline(comparison)
            canvas.bottom += 16
            canvas.paragraph(MARGIN, advice.title, 22, weight="bold")
            canvas.bottom += 6
            for text in (advice.lead, *advice.remarks):
                canvas.paragraph(MARGIN, text, 14, color=MUTED)
            canvas.bottom += 16
            if not comparison.of_agents:
                draw_curve(canvas, comparison, advice.picks, MARGIN)
            canvas.bottom += 18
        return canvas.save(kind)
