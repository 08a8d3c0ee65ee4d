import json
import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product, starmap
from pathlib import Path

import click

from benchmarks import commands, compare, embedder, growth, load, peers, quality, routes, speed
from benchmarks.agents import served
from benchmarks.agents.measures import MEASURES
from benchmarks.answers import lookup, sets, trial
from benchmarks.contestants import BASELINES, Contestant
from benchmarks.rig import LEADLINE, TEMPLATES, run_rig
from leadline.engine import KINDS
from tests.support.servers import run_server

data_option = click.option(
    "--data", envvar="LEADLINE_TEST_DATA", required=True, type=Path, show_envvar=True
)
family_option = click.option(
    "--family", type=click.Choice(list(TEMPLATES)), default="llama", show_default=True
)
seed_option = click.option("--seed", default=0, show_default=True)
save_option = click.option("--save", type=Path, help="A folder for the outcome of every case.")
only_option = click.option(
    "--only",
    multiple=True,
    help=f"A contestant: {', '.join(peers.NAMES + BASELINES)}, or the path of another checkout. "
    "Leadline's options may follow its name.",
)


@click.group()
def main() -> None:
    """Leadline's benchmarks. Everything runs on loopback."""


@main.command("compare")
@click.argument("parts", nargs=-1, type=click.Choice(compare.PARTS))
@only_option
@data_option
@seed_option
def compare_command(parts: Sequence[str], only: Sequence[str], data: Path, seed: int) -> None:
    """Install the peers, and print the named parts of the table, or all."""
    comparison = compare.Comparison(_installed(only or (*peers.NAMES, "newest")), data, seed)
    rows = (row for part in parts or compare.PARTS for row in getattr(comparison, part)())
    _table(["Measure", *comparison.names], rows)


@main.command("quality")
@click.argument("names", nargs=-1, type=click.Choice(list(quality.MEASURES)))
@data_option
@family_option
@seed_option
@click.option(
    "--proxy",
    default=LEADLINE,
    help="The command of the proxy to measure, with {upstream}, {port}, {window} and {scratch}.",
)
def quality_command(names: Sequence[str], data: Path, family: str, seed: int, proxy: str) -> None:
    """Measure what reaches the model through one proxy, in detail."""
    for name in names or quality.MEASURES:
        with run_rig(data, family, quality.MEASURES[name].WINDOW, proxy) as rig:
            figures = quality.measure(name, rig, data, seed)
        click.echo(json.dumps({"measure": name, "family": family} | figures, ensure_ascii=False))


@main.command("agents")
@only_option
@click.option("--window", "windows", multiple=True, default=served.WINDOWS, show_default=True)
@click.option("--kind", type=click.Choice(["all", "native", "text", "led"]), default="all")
@data_option
def agents_command(only: Sequence[str], windows: Sequence[int], kind: str, data: Path) -> None:
    """Replay real coding runs, and see whether what each next move needed was in view."""
    columns = ("identifiers", *MEASURES, "prefill", "full", "failed")

    def row(window: int, name: str) -> list[object]:
        figures = served.run(Contestant(name), window, data)[kind]
        return [f"{window:,}", name, *(figures.get(column, "") for column in columns)]

    names = _installed(only or peers.NAMES + BASELINES)
    _table(["Window", "Contestant", *columns], starmap(row, product(windows, names)))


@main.command("answers")
@click.argument("name", type=click.Choice(list(sets.WINDOWS)))
@click.argument("gguf", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@only_option
@click.option("--group", "groups", multiple=True, help="Ask only this group of cases.")
@click.option("--first", type=int, help="Ask only this many cases of each group.")
@save_option
@data_option
@seed_option
def answers_command(
    name: str,
    gguf: Path,
    only: Sequence[str],
    groups: Sequence[str],
    first: int | None,
    save: Path | None,
    data: Path,
    seed: int,
) -> None:
    """Count a real model's right answers. The contestant `alone` sends only the evidence."""
    chosen = sets.grouped(name, data, seed, groups, first)
    cases = [case for group in chosen.values() for case in group]

    def row(contestant: str) -> list[object]:
        outcomes = trial.run(cases, contestant, model, sets.WINDOWS[name])
        _save(save, f"{name} {gguf.stem} {contestant}", outcomes)
        right = Counter(outcome["group"] for outcome in outcomes if outcome["right"])
        return [contestant, right.total(), *(right[group] for group in chosen)]

    heads = [f"{group}, of {len(members)}" for group, members in ({"All": cases} | chosen).items()]
    with trial.Model(gguf) as model:
        _table(["Contestant", *heads], map(row, _installed(only or (trial.ALONE, "Leadline"))))


@main.command("lookup")
@only_option
@save_option
@seed_option
def lookup_command(only: Sequence[str], save: Path | None, seed: int) -> None:
    """Have SmolLM2-135M find a fact in a pasted manual, on both real servers."""

    def row(kind: str) -> Iterator[object]:
        yield kind
        with run_server(kind, window=lookup.WINDOW) as engine:
            for name in names:
                outcomes = list(lookup.run(name, engine, seed))
                _save(save, f"lookup {kind} {name}", outcomes)
                yield f"{sum(outcome['right'] for outcome in outcomes)} of {len(outcomes)}"

    names = _installed(only or (trial.ALONE, "Leadline"))
    _table(["Server", *names], (list(row(kind)) for kind in KINDS))


@main.command("growth")
@only_option
@data_option
@seed_option
def growth_command(only: Sequence[str], data: Path, seed: int) -> None:
    """Give the CPU milliseconds of a warm request, for histories of up to 5,000 turns."""
    rows = (
        [name, shape, *growth.run(Contestant(name), shape, data, seed)]
        for name, shape in product(_installed(only or ["Leadline"]), growth.SHAPES)
    )
    _table(["Contestant", "History", *(f"{turns:,} turns" for turns in growth.TURNS)], rows)


@main.command("embedded")
@data_option
@family_option
def embedded_command(data: Path, family: str) -> None:
    """Measure LoCoMo with --embed-model."""
    click.echo(json.dumps(embedder.run(data, family)))


@main.command("routes")
@data_option
@seed_option
def routes_command(data: Path, seed: int) -> None:
    """Time each dialect on each kind of server."""
    _table(["Server", "Route", *routes.COLUMNS], routes.run(data, seed))


@main.command("commands")
@seed_option
def commands_command(seed: int) -> None:
    """Time start-up, the probe and the report."""
    _table(commands.COLUMNS, commands.run(seed))


@main.command("load")
@click.argument("names", nargs=-1, type=click.Choice(list(load.CASES)))
@data_option
@family_option
def load_command(names: Sequence[str], data: Path, family: str) -> None:
    """Put Leadline under load. The exit status is the number of cases that don't hold."""
    failures = 0
    with speed.run_bench(data, family) as bench:
        for name in names or load.CASES:
            figures = load.CASES[name](bench)
            failures += not figures["holds"]
            click.echo(json.dumps({"case": name} | figures))
    raise SystemExit(failures)


def _installed(names: Sequence[str]) -> list[str]:
    return [name for name in names if name not in peers.NAMES or _installs(name)]


def _installs(name: str) -> bool:
    try:
        peers.command(name, speed.WINDOW)
    except subprocess.CalledProcessError as error:
        click.echo(f"{name} is left out, as it can't be installed:\n{error.stderr}", err=True)
        return False
    return True


def _save(folder: Path | None, title: str, outcomes: object) -> None:
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        name = re.sub(r"\W+", "-", title)
        (folder / f"{name}.json").write_text(json.dumps(outcomes, indent=1))


def _table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, each row as soon as it is known."""
    click.echo(f"| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    for row in rows:
        click.echo(f"| {' | '.join(map(str, row))} |")


if __name__ == "__main__":
    main()
