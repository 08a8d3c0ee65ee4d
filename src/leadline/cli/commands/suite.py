"""`leadline suite`."""

from pathlib import Path

import click

from leadline.cli.one_server import print_json
from leadline.cli.terminal import say


@click.group("suite", invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """List, make, check and export the probe's suites."""
    if context.invoked_subcommand is None:
        context.invoke(list_suites)


@command.command("list")
def list_suites() -> None:
    """List the built-in suites."""
    from leadline.cli.probe_output import print_table
    from leadline.probe.suites import BUILT_IN, load_suite

    rows = [(s.name, len(s.cases), s.description) for s in map(load_suite, BUILT_IN)]
    print_table(["Suite", "Cases", "What it asks"], rows)


@command.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    metavar="SUITE",
    help="The JSON file to write.",
)
@click.option(
    "--cases",
    type=click.IntRange(1, 10_000),
    default=120,
    show_default=True,
    metavar="N",
    help="The most cases to take.",
)
@click.option("--force", is_flag=True, help="Replace SUITE if it exists.")
def make(files: tuple[Path, ...], output: Path, cases: int, force: bool) -> None:
    """Make a suite from your own conversations.

    FILES are saved requests, recordings of `serve --record`, or histories of Claude Code, Codex,
    opencode or Open WebUI. A folder stands for all such files in it.
    """
    from leadline.cli.probe_output import exit_statuses
    from leadline.probe.making.suite import make_suite, write_suite

    if output.suffix.lower() != ".json":
        raise click.UsageError("The suite is written as JSON, so its name must end in .json.")
    if output.exists() and not force:
        raise click.UsageError(f"{output} exists. To replace it, add --force.")
    with exit_statuses():
        suite, report = make_suite(files, output.stem, cases)
        write_suite(suite, output)
    for sentence in report:
        say(sentence)
    say(f"Wrote {output}. It quotes your conversations, so read it before you share it.")


@command.command()
@click.argument("names", nargs=-1, metavar="[NAME_OR_FILE]...")
@click.option(
    "--allow-programs", is_flag=True, help="Let a suite start the MCP server that it names."
)
def check(names: tuple[str, ...], allow_programs: bool) -> None:
    """Prove that reference answers pass and that doing nothing fails.

    With no name, the built-in suites are checked. The exit status is 1 if a case is unproven.
    """
    from leadline.cli.probe_output import exit_statuses
    from leadline.probe.checking import check_suite
    from leadline.probe.suites import BUILT_IN, load_suite

    sound = True
    with exit_statuses():
        for name in names or BUILT_IN:
            suite = load_suite(name)
            problems = check_suite(suite, allow_programs)
            for problem in problems:
                say(f"{name}: case {problem.case!r}: {problem.message}", "red")
            proven = len(suite.cases) - len({problem.case for problem in problems})
            say(f"{name}: {proven} of {len(suite.cases)} cases are proven.")
            sound = sound and not problems
    raise SystemExit(0 if sound else 1)


@command.command()
@click.argument("name", metavar="NAME_OR_FILE")
def export(name: str) -> None:
    """Print a suite as JSON, to read or to start your own from."""
    from leadline.cli.probe_output import exit_statuses
    from leadline.probe.suites import load_suite

    with exit_statuses():
        print_json(load_suite(name))
