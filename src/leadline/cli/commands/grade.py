"""`leadline grade`."""

import math

import click


@click.command("grade")
@click.argument("suite", metavar="SUITE")
@click.argument("agent_command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option(
    "-k",
    "--samples",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Attempts at each task. By default the suite's `samples` if it sets several, or else 3.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0.001, 10**6),
    default=900,
    show_default=True,
    metavar="SECONDS",
    help="The time limit of one attempt.",
)
@click.option("--name", metavar="NAME", help="What reports call the agent. By default its program.")
@click.option("--allow-programs", is_flag=True, help="Offer the suite's MCP server to the agent.")
@click.option("--fresh", is_flag=True, help="Start again rather than resume an interrupted run.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def command(
    *,
    suite: str,
    agent_command: tuple[str, ...],
    samples: int | None,
    timeout: float,
    name: str | None,
    allow_programs: bool,
    fresh: bool,
    as_json: bool,
) -> None:
    """Run your own agent on a suite's tasks, and grade what it leaves.

    COMMAND starts in a fresh copy of each task's folder, with no shell. In it, {prompt}, {folder},
    {database}, {mcp_config} and {here} are filled in. Without {prompt}, the task is its input.

    Exit status: 0 every attempt passed, 10 some task always failed, 11 neither, 2 usage.
    """
    from leadline.cli import probe_output as output
    from leadline.probe.outcome import exit_status
    from leadline.probe.outside_agent import USUAL_ATTEMPTS, agent_of, grade_agent
    from leadline.probe.real.server import require_permission
    from leadline.probe.suites import load_suite
    from leadline.store import Store

    if math.isnan(timeout):
        raise click.UsageError("nan is not a number.")
    with output.exit_statuses(), Store() as store:
        tasks, agent = load_suite(suite), agent_of(agent_command, name, timeout)
        require_permission(tasks, allow_programs)
        samples = samples or (tasks.samples if tasks.samples > 1 else USUAL_ATTEMPTS)
        with output.watching() as watcher:
            run = grade_agent(store, tasks, agent, samples, watcher, resume=not fresh)
        output.print_results([run], as_json)
    raise SystemExit(exit_status([run.summary]))
