"""The report as Markdown, for a pull request or a CI job's summary."""

import re
from collections.abc import Iterator, Sequence

from leadline.probe.records import BASELINE
from leadline.report import agents, tables
from leadline.report.comparison import Comparison, Contender, level_name
from leadline.report.headline import headline
from leadline.report.ranking import Ranking, Standing
from leadline.report.tables import Cell, Table
from leadline.report.text import line, percent, spelled_reply
from leadline.report.wording import METHOD, SIGNS, ranking_note, reversal_lines

LOSSES = 10

# What starts markup anywhere or at a line's start, and what GitHub makes a link, maths or emoji.
_MARKUP = re.compile(
    r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//|[\w+-]+:)|(?<=www)\.|^[-+=](?=.)", re.I
)


def render(comparisons: Sequence[Comparison]) -> str:
    blocks = [block for comparison in comparisons for block in _comparison(comparison)]
    terms = (f"- **{term}.** {meaning}" for term, meaning in METHOD.items())
    if not all(comparison.of_agents for comparison in comparisons):
        blocks += ["## Terms", "\n".join(terms)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _escaped(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", line(text))
    text = re.sub(r"^(\d+)([.)] )", r"\1\\\2", text)
    # GitHub finds mentions and addresses after it has read the escapes. A word joiner stops it.
    return text.replace("@", "@&#8288;")


def _comparison(comparison: Comparison) -> Iterator[str]:
    advice, ranking = headline(comparison), Ranking(comparison)
    yield f"# {_escaped(advice.title)}"
    yield _escaped(advice.lead)
    yield _bullets(advice.remarks)
    if len(comparison.contenders) > 1 and not comparison.of_agents:
        yield _table(tables.overview(comparison), "##")
        yield from _ranking(ranking) if ranking.levels else ()
        yield from (_table(table, "##") for table in tables.kv_caches(comparison, ranking))
        yield _table(tables.speed(comparison), "##")
    for contender in comparison.contenders:
        yield f"## {_escaped(contender.label)}"
        yield _escaped(tables.facts(contender))
        yield _bullets(tables.notes(contender))
        for make in [agents.tasks] if comparison.of_agents else _RUN_TABLES:
            yield _table(make(contender), "###")


def _bullets(items: Sequence[str]) -> str:
    return "\n".join(f"- {_escaped(item)}" for item in items)


def _table(table: Table, heading: str) -> str:
    if not table:
        return ""
    rows = [list(map(_escaped, table.header)), ["---"] * len(table.header)]
    rows += [list(map(_cell, row)) for row in table.cells]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    parts = (f"{heading} {_escaped(table.title)}", _escaped(table.note), grid)
    return "\n\n".join(filter(None, parts))


def _cell(cell: Cell) -> str:
    return _escaped(f"{cell.text} ({cell.aside})" if cell.aside else cell.text)


def _ranking(ranking: Ranking) -> Iterator[str]:
    yield "## Ranking at each depth"
    yield ranking_note(ranking)
    yield "\n".join(
        f"- {level_name(level)}: {''.join(map(_standing, ranking.standings(level)))[3:]}"
        for level in ranking.levels
    )
    yield " ".join(map(_escaped, reversal_lines(ranking)))


def _standing(standing: Standing) -> str:
    """After its sign, which the first of a list has no use for."""
    text = f"{_escaped(standing.contender.label)} {percent(standing.score)}"
    if standing.rank == 1 or standing.near_leader:
        text = f"{_escaped(standing.contender.label)} **{percent(standing.score)}**"
    return f" {SIGNS[standing.gap_above]} {text}{' ↑' if standing.overtakes else ''}"


def _losses(contender: Contender) -> Table:
    depth = contender.degraded.tokens if contender.degraded else BASELINE
    losses = contender.losses(depth)
    rows = [
        [a.case, a.kind, line(a.reason, 200), line(spelled_reply(a.steps[-1]), 200)]
        for a in losses[:LOSSES]
    ]
    note = f"The first {LOSSES} of {len(losses):,}." if losses[LOSSES:] else ""
    return Table(f"Cases lost at {depth:,}", ["Case", "Kind", "Reason", "Reply"], rows, note)


_RUN_TABLES = (
    *(tables.depths, tables.guarded, tables.quoting, tables.failures, tables.positions),
    *(tables.pass_k, tables.tasks, tables.timing, _losses),
)
