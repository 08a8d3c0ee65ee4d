"""The headline and a small chart, for a terminal. It needs no plotting library."""

from collections.abc import Sequence

from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from leadline.probe.records import BASELINE
from leadline.probe.stored import Run
from leadline.probe.summary import Depth, Result
from leadline.report.comparison import Comparison, Contender, compare, depth_name
from leadline.report.headline import headline
from leadline.report.names import short_names
from leadline.report.text import brief, percent

_COLOURS = {"held": "green", "degraded": "red", "undecided": "yellow", "": "blue"}
_MARKS = {"held": " ", "degraded": "!", "undecided": "?", "": " "}


class Overview:
    """Print it on a rich console."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._comparisons = compare(runs)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for comparison in self._comparisons:
            advice = headline(comparison)
            yield Text()
            yield Text(advice.title, "bold")
            yield Text("\n".join([advice.lead, *advice.remarks]))
            yield Text()
            if comparison.of_agents:
                continue
            if len(comparison.contenders) == 1:
                yield _bars(comparison.contenders[0], options)
            else:
                yield _sparklines(comparison, options)
                yield Text(
                    "Score in percent by depth, from no filler. ! degraded, ? undecided.", "dim"
                )


def _verdict(result: Result) -> str:
    return result.verdict if isinstance(result, Depth) else ""


def _bars(contender: Contender, options: ConsoleOptions) -> Table:
    full, empty = "#." if options.ascii_only else "█░"
    width = max(5, min(40, options.max_width - 40))
    chart = Table.grid(padding=(0, 1))
    for justify in ("right", "left", "right", "left"):
        chart.add_column(justify=justify)
    for depth, result in contender.results.items():
        filled, verdict = round(width * (result.score or 0)), _verdict(result)
        bar = Text.assemble((full * filled, _COLOURS[verdict]), (empty * (width - filled), "dim"))
        note = Text(verdict if result.cases else "no score", _COLOURS[verdict])
        if depth == contender.summary.safe_tokens:
            note.append(": the safe depth", "bold")
        chart.add_row(depth_name(depth), bar, percent(result.score), note)
    return chart


def _sparklines(comparison: Comparison, options: ConsoleOptions) -> Table:
    levels, names = comparison.levels, short_names(comparison.contenders, 48)
    roomy = options.max_width >= 7 * len(levels) + 30 and not options.ascii_only
    chart = Table(box=None, padding=(0, 0, 0, 1), pad_edge=False, header_style="dim")
    chart.add_column(overflow="fold")
    for depth in (max(level.values()) for level in levels):
        name = "base" if depth == BASELINE else brief(depth)
        chart.add_column(name.rjust(5 if roomy else 3), overflow="fold")
    chart.add_column("safe", justify="right")
    for contender in comparison.contenders:
        cells = [
            _spark(contender.results[v[contender]], roomy) if contender in v else "" for v in levels
        ]
        safe = contender.summary.safe_tokens
        chart.add_row(Text(names[contender]), *cells, f"{safe:,}" if safe else "none")
    return chart


def _spark(result: Result, with_bar: bool) -> Text:
    if result.score is None:
        return Text("-".rjust(5 if with_bar else 3))
    verdict = _verdict(result)
    bar = "▁▂▃▄▅▆▇█"[round(7 * result.score)] * 2 if with_bar else ""
    return Text(f"{bar}{percent(result.score)[:-1]:>3}{_MARKS[verdict]}", _COLOURS[verdict])
