"""`leadline report`."""

from pathlib import Path

import click


@click.command("report")
@click.argument("ids", nargs=-1, type=int, metavar="[RUN]...")
@click.option(
    "-o",
    "--output",
    "paths",
    multiple=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a .html, .md, .csv, .xml (JUnit), .svg or .png file. May be repeated.",
)
def command(ids: tuple[int, ...], paths: tuple[Path, ...]) -> None:
    """Say which model to use and how deep, from stored probe runs.

    Each RUN is an id from `leadline runs`. With none, it is the newest run.
    """
    from leadline.cli.terminal import clean_errors, console, plain
    from leadline.report.files import load_runs, write_reports
    from leadline.report.terminal import Overview
    from leadline.store import Store

    with clean_errors():
        with Store() as store:
            runs = load_runs(store, ids)
        write_reports(runs, paths)
        console().print(Overview(runs))
        for path in paths:
            console(stderr=True).print(plain(f"Wrote {path}"), soft_wrap=True)
