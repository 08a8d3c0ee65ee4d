"""`leadline probe`."""

import math
import os
from typing import Any

import click

from leadline.cli.commands.profile import apply_runs

_COUNT = click.IntRange(1, 2**31 - 1)
_THINK: dict[str, bool | str] = {
    "on": True,
    "off": False,
    "low": "low",
    "medium": "medium",
    "high": "high",
}


@click.command("probe")
@click.option(
    "--upstream",
    "upstreams",
    multiple=True,
    metavar="URL",
    help="A server; repeat it to probe several at once. By default LEADLINE_UPSTREAM, "
    "or one that is found.",
)
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME",
    help="A model; repeat it to compare several. By default the loaded one, or else the smallest.",
)
@click.option(
    "--suite",
    default="recall",
    show_default=True,
    metavar="NAME_OR_FILE",
    help="recall, lookup, reasoning, tools, cards, agent, or a file of cases.",
)
@click.option(
    "--depths",
    multiple=True,
    metavar="LIST",
    help="Whole-prompt tokens or shares of the window, as in 2000,8k,75%. "
    "By default they double up to the window.",
)
@click.option("--quick", is_flag=True, help="Search the depths by halving, rather than try each.")
@click.option(
    "--dry-run", is_flag=True, help="Print what the run would cost, and generate nothing."
)
@click.option("--cases", type=_COUNT, metavar="N", help="Ask only N cases, drawn by the seed.")
@click.option("--all-cases", is_flag=True, help="Don't stop a depth once it is settled.")
@click.option(
    "-k",
    "--samples",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Runs of each case: 4 for agent, else 1.",
)
@click.option(
    "--temperature",
    type=click.FloatRange(0, 5),
    metavar="T",
    help="By default 0, or 0.7 with several samples.",
)
@click.option(
    "--think",
    type=click.Choice(list(_THINK), case_sensitive=False),
    help="By default the server decides.",
)
@click.option(
    "--max-tokens",
    type=_COUNT,
    metavar="N",
    help="The output cap. By default the suite's, with more for a thinking model.",
)
@click.option("--num-ctx", type=_COUNT, metavar="N", help="The window of Ollama or of --engine.")
@click.option(
    "--timeout",
    type=click.FloatRange(0.001, 10**6),
    default=1800,
    show_default=True,
    metavar="SECONDS",
    help="The longest wait for one reply.",
)
@click.option(
    "--mode",
    type=click.Choice(["native", "prompted"], case_sensitive=False),
    default="native",
    show_default=True,
    help="How tools are offered and called.",
)
@click.option(
    "--filler",
    metavar="KIND_OR_FILE",
    help="prose, nonsense, json, logs, chat, tool-results, tools, or a text file. "
    "By default the suite's own (`suite`) if it has any, or else prose.",
)
@click.option(
    "--filler-in",
    type=click.Choice(["history", "system"], case_sensitive=False),
    default="history",
    show_default=True,
    help="Where the filler goes.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**31 - 1),
    default=0,
    metavar="N",
    help="Draws the filler, the cases' order and the samples.",
)
@click.option(
    "--engine",
    type=click.Choice(["ollama", "llama.cpp"], case_sensitive=False),
    help="Start this server for the run. --model may then be a GGUF file or a SmolLM2.",
)
@click.option(
    "--kv-cache",
    default="",
    metavar="TYPES",
    help="Repeat the run under each type, as in f16,q8_0, on an engine (by default ollama).",
)
@click.option(
    "--upstream-key",
    envvar="LEADLINE_UPSTREAM_KEY",
    show_envvar=True,
    metavar="KEY",
    help="The server's API key.",
)
@click.option("--apply", is_flag=True, help="Store the safe depth for `leadline serve` to enforce.")
@click.option(
    "--guarded",
    is_flag=True,
    help="Also ask through the guard, and compare. With --apply, choose how much it quotes.",
)
@click.option(
    "--require-depth",
    type=_COUNT,
    metavar="N",
    help="Exit with 0 only if the safe depth is at least N tokens.",
)
@click.option(
    "--allow-programs", is_flag=True, help="Let the suite start the MCP server that it names."
)
@click.option("--fresh", is_flag=True, help="Start again rather than resume an interrupted run.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def command(
    *,
    upstreams: tuple[str, ...],
    models: tuple[str, ...],
    suite: str,
    depths: tuple[str, ...],
    all_cases: bool,
    quick: bool,
    dry_run: bool,
    think: str | None,
    engine: str | None,
    kv_cache: str,
    upstream_key: str | None,
    apply: bool,
    allow_programs: bool,
    filler: str | None,
    fresh: bool,
    as_json: bool,
    **choices: Any,
) -> None:
    """Find the depth where a model stops doing its job.

    An interrupted run resumes when the same command is given again.

    Exit status: 0 held, 10 degraded, 11 undecided, 2 usage, 3 unreachable, 1 other errors.
    """
    from msgspec import UNSET

    from leadline.backends import bearer
    from leadline.cli import probe_output as output
    from leadline.probe.depths import split_depths
    from leadline.probe.job import Job
    from leadline.probe.outcome import exit_status
    from leadline.probe.records import OWN_FILLER, ProbeSettings
    from leadline.probe.suites import load_suite
    from leadline.store import Store

    caches = kv_cache.lower().replace(",", " ").split()
    if upstreams and (engine or caches):
        raise click.UsageError("--engine and --kv-cache start a server, so leave out --upstream.")
    if math.isnan(choices["timeout"] + (choices["temperature"] or 0)):
        raise click.UsageError("nan is not a number.")
    with output.exit_statuses(), Store() as store:
        cases = load_suite(suite)
        settings = ProbeSettings(
            filler=filler or (OWN_FILLER if cases.filler else "prose"),
            depths=split_depths(",".join(depths)) if depths else (),
            stop_early=not all_cases,
            quick=quick or UNSET,
            think=_THINK.get(think or ""),
            **choices,
        )
        with output.watching() as watcher:
            job = Job(
                store=store,
                suite=cases,
                allow_programs=allow_programs,
                settings=settings,
                watcher=watcher,
                resume=not fresh,
                applying=apply,
                dry=dry_run,
            )
            if engine or caches:
                runs = job.on_engine(engine or "ollama", models, caches)
            else:
                named = os.environ.get("LEADLINE_UPSTREAM", "").replace(",", " ").split()
                runs = job.on_servers(upstreams or named, models, bearer(upstream_key))
        if dry_run:
            output.print_costs(job.costs, as_json)
            return
        output.print_results(runs, as_json)
        applied = not apply or apply_runs(store, runs)
    raise SystemExit(exit_status([run.summary for run in runs]) or int(not applied))
