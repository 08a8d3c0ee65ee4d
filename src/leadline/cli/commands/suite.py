"""`leadline suite`."""

import click

from leadline.cli.one_server import print_json
from leadline.cli.terminal import say


@click.group("suite", invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """List, check and export the probe's suites."""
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
