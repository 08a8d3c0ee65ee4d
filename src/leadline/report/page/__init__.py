"""The HTML report: one file that loads nothing. Its script only adds the tabs and the grid."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from leadline.report import agents, tables
from leadline.report.charts.bars import draw_failures, draw_times
from leadline.report.charts.canvas import Canvas, drawing
from leadline.report.charts.curve import draw_curve
from leadline.report.colours import THEME, series_name
from leadline.report.comparison import Comparison, Contender, level_name
from leadline.report.headline import headline
from leadline.report.page.cases import packed_cases
from leadline.report.ranking import Ranking
from leadline.report.text import listed, percent
from leadline.report.wording import METHOD, SIGNS, ranking_note, reversal_lines

WIDE, NARROW = 920, 360


def render(comparisons: Sequence[Comparison]) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    helpers = (level_name, series_name, ranking_note, reversal_lines, packed_cases)
    environment.globals |= {helper.__name__: helper for helper in helpers}
    environment.filters |= {"listed": listed, "percent": percent}
    return (
        environment.from_string(_asset("report.html"))
        .render(
            comparisons=comparisons,
            headlines=list(map(headline, comparisons)),
            style=_asset("report.css"),
            script=_asset("dom.js") + _asset("case.js") + _asset("report.js"),
            signs=SIGNS,
            theme=THEME,
            method=METHOD,
            version=version("leadline"),
            tables=tables,
            agents=agents,
            Ranking=Ranking,
            curves=_curves,
            failure_chart=_failure_chart,
            time_chart=_time_chart,
        )
        .lstrip()
    )


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath(name).read_text("utf-8"))


def _chart(width: int, draw: Callable[[Canvas], None]) -> Markup:
    with drawing(width) as canvas:
        draw(canvas)
        return Markup(canvas.inline())


def _curves(comparison: Comparison, picks: Sequence[Contender]) -> list[Markup]:
    """One drawing shrunk to a phone would be unreadable, so there are two."""
    return [_chart(w, lambda canvas: draw_curve(canvas, comparison, picks)) for w in (WIDE, NARROW)]


def _failure_chart(comparison: Comparison, contender: Contender) -> Markup:
    if not tables.failure_kinds([contender]):
        return Markup()
    kinds = tables.failure_kinds(comparison.contenders)
    return _chart(NARROW, lambda canvas: draw_failures(canvas, contender, kinds))


def _time_chart(contender: Contender) -> Markup:
    timings = [result.timing for result in contender.results.values()]
    if not any(timing.prefill_seconds or timing.decode_seconds for timing in timings):
        return Markup()
    return _chart(NARROW, lambda canvas: draw_times(canvas, contender))
