"""A sheet that is laid out in pixels from its top, and saved as SVG or PNG."""

import io
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path
from matplotlib.ticker import PercentFormatter

from leadline.report.colours import INK, MUTED, NAMES, PAPER, RULE
from leadline.report.comparison import Contender
from leadline.report.names import short_names
from leadline.report.text import line

_FONTS = ["Arial", "Liberation Sans", "DejaVu Sans"]
_CJK_FONTS = {"Noto Sans CJK SC", "Noto Sans CJK JP", "Hiragino Sans GB", "Microsoft YaHei"}
_STYLE: dict[Any, Any] = {
    "font.family": [
        "sans-serif",
        "DejaVu Sans",
        *sorted(_CJK_FONTS & {*fontManager.get_font_names()}),
    ],
    "font.sans-serif": _FONTS,
    "font.size": 12,
    "text.parse_math": False,
    "text.color": INK,
    "svg.fonttype": "none",
    "svg.hashsalt": "leadline",
    "figure.facecolor": PAPER,
    "axes.facecolor": "none",
    "axes.edgecolor": RULE,
    "axes.axisbelow": True,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": MUTED,
    "grid.alpha": 0.16,
    "grid.linewidth": 1,
    "xtick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
    "lines.solid_capstyle": "round",
}
_STYLE_LOCK = threading.RLock()
"""matplotlib's style is global, and the live page draws from several threads."""


class Canvas:
    """A point is a pixel. The sheet ends at `bottom`, which each drawing moves down."""

    def __init__(self, width: int) -> None:
        self.width, self.wide, self.bottom = width, width > 600, 0.0
        self._figure = Figure(figsize=(width / 72, 1), dpi=72)
        self._boxes: dict[Axes, tuple[float, float, float, float]] = {}
        self.sheet = self._figure.add_axes((0, 0, 1, 1), xlim=(0, width), zorder=-1)
        self.sheet.set_axis_off()

    def plot(self, left: float, right: float, height: float) -> Axes:
        """Axes under all that is drawn so far, between two margins."""
        axes = self._figure.add_axes((0, 0, 1, 1))
        self._boxes[axes] = (left, self.bottom, self.width - left - right, height)
        self.bottom += height
        return axes

    def write(self, x: float, y: float, text: str, size: float = 12, **style: Any) -> None:
        self.sheet.text(x, y, text, size=size, va="baseline", **style)

    def paragraph(self, margin: float, text: str, size: float, **style: Any) -> None:
        room, weight = self.width - 2 * margin, style.get("weight", "normal")
        lines = [""]
        for word in text.split():
            joined = f"{lines[-1]} {word}".lstrip()
            if measure(joined, size, weight) <= room:
                lines[-1] = joined
            else:
                lines.append(fitted(word, room, size, weight))
        for words in filter(None, lines):
            self.bottom += 1.4 * size
            self.write(margin, self.bottom, words, size, **style)

    def key(self, left: float, right: float, items: dict[str, dict[str, Any]]) -> None:
        """A legend that wraps. Each item is a label with the style of its sample."""
        x, self.bottom = left, self.bottom + 20
        for label, style in items.items():
            width = 20 + measure(label, 12)
            if x > left and x + width > self.width - right:
                x, self.bottom = left, self.bottom + 20
            xs = [x + 7] if "marker" in style else [x, x + 14]
            self.sheet.plot(xs, [self.bottom - 4] * len(xs), **style)
            self.write(x + 20, self.bottom, label, color=MUTED)
            x += width + 18
        self.bottom += 6

    def save(self, kind: str) -> bytes:
        height = round(self.bottom)
        self._figure.set_size_inches(self.width / 72, height / 72)
        self.sheet.set_ylim(height, 0)
        for axes, (x, top, width, tall) in self._boxes.items():
            box = (x / self.width, 1 - (top + tall) / height, width / self.width, tall / height)
            axes.set_position(box)
        names = ("Software",) if kind == "png" else ("Creator", "Date", "Format", "Type")
        saved = io.BytesIO()
        self._figure.savefig(saved, format=kind, dpi=144, metadata=dict.fromkeys(names))
        return saved.getvalue()

    def inline(self) -> str:
        """An `svg` element for a page, whose style sheet may change its colours."""
        svg = self.save("svg").decode()
        svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
        return re.sub(r"<[^>]*>", _themed, svg)


def _themed(tag: re.Match[str]) -> str:
    # matplotlib numbers each drawing's groups from 1, and a page's ids must differ.
    text = re.sub(r'^<g id="\w+_\d+"', "<g", tag[0])
    text = re.sub(r"font-family: [^;\"]*;? ?", "", text)
    return re.sub(r"(?<=: )#[0-9a-f]{6}", lambda c: f"var(--{NAMES.get(c[0])}, {c[0]})", text)


@contextmanager
def drawing(width: int) -> Iterator[Canvas]:
    with _STYLE_LOCK, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # An SVG's reader has other fonts.
        yield Canvas(width)


def measure(text: str, size: float, weight: str = "normal") -> float:
    """With room to spare, as an SVG's reader may have a wider font."""
    font = FontProperties(size=size, weight=weight)
    return 1.04 * float(text_to_path.get_text_width_height_descent(text, font, False)[0])


def fitted(text: str, room: float, size: float, weight: str = "normal") -> str:
    most = min(len(text), 200)
    while most > 8 and (width := measure(line(text, most), size, weight)) > room:
        most = max(8, min(most - 1, int(most * room / width)))
    return line(text, most)


def fitted_names(contenders: Sequence[Contender], room: float, size: float) -> dict[Contender, str]:
    """Names that fit the room in bold, and that still differ."""
    most = min(max(len(contender.label) for contender in contenders), 200)
    while True:
        names = short_names(contenders, most)
        width = max(measure(name, size, "bold") for name in names.values())
        if width <= room or most <= 8:
            return names
        most = max(8, min(most - 1, int(most * room / width)))


def percent_axis(axes: Axes, top: float = 1) -> None:
    axes.set_ylim(0, top)
    axes.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(axis="y")
