"""`leadline runs`."""

import click

from leadline.cli.one_server import print_json
from leadline.cli.terminal import say

_JSON = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group("runs", invoke_without_command=True)
@_JSON
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """List, show, regrade and delete stored probe runs."""
    if context.invoked_subcommand is None:
        context.invoke(list_runs, as_json=as_json)


@command.command("list")
@_JSON
def list_runs(as_json: bool) -> None:
    """List the runs, newest first."""
    from leadline.cli import probe_output as output
    from leadline.probe.stored import list_runs
    from leadline.store import Store

    with output.exit_statuses(), Store() as store:
        runs = list_runs(store)
    if as_json:
        print_json(runs)
    elif not runs:
        say("There are no runs yet. Make one with `leadline probe`.")
    else:
        output.print_table(
            ["Run", "Started", "Model", "Suite", "Verdict", "Safe depth"],
            [
                (r.run, output.when(r.started), r.model, r.suite, r.verdict, r.safe_tokens or "-")
                for r in runs
            ],
        )


@command.command()
@click.argument("run", type=int)
@click.option("--case", metavar="ID", help="Show this case's replies and verdicts.")
@_JSON
def show(run: int, case: str | None, as_json: bool) -> None:
    """Show a run's results."""
    from leadline.cli import probe_output as output
    from leadline.probe.stored import load_run
    from leadline.store import Store

    with output.exit_statuses(), Store() as store:
        if case is None:
            output.print_results([load_run(store, run)], as_json)
        else:
            output.print_attempts(load_run(store, run), case, as_json)


@command.command()
@click.argument("run", type=int)
@click.option("--suite", metavar="NAME_OR_FILE", help="Take new expectations from this suite.")
@_JSON
def regrade(run: int, suite: str | None, as_json: bool) -> None:
    """Judge a run's stored replies again. It needs no model."""
    from leadline.cli import probe_output as output
    from leadline.probe.stored import regrade
    from leadline.probe.suites import load_suite
    from leadline.store import Store

    with output.exit_statuses(), Store() as store:
        regraded, changed = regrade(store, run, load_suite(suite) if suite else None)
        say(f"{changed} of {len(regraded.attempts)} verdicts changed.", stderr=True)
        output.print_results([regraded], as_json)


@command.command()
@click.argument("runs", type=int, nargs=-1, required=True)
def delete(runs: tuple[int, ...]) -> None:
    """Delete runs and their replies."""
    from leadline.cli import probe_output as output
    from leadline.store import Store
    from leadline.store.runs import Runs

    with output.exit_statuses(), Store() as store:
        Runs(store).delete(runs)
    say(f"Deleted run {', '.join(map(str, runs))}.")
