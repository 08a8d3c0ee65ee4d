"""`leadline profile`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from leadline.cli.one_server import print_json
from leadline.cli.terminal import say

if TYPE_CHECKING:
    from leadline.probe.stored import Run
    from leadline.store import Store


@click.group("profile", invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """Manage the safe depths that `leadline serve` enforces."""
    if context.invoked_subcommand is None:
        context.invoke(list_profiles, as_json=False)


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def list_profiles(as_json: bool) -> None:
    """List the profiles."""
    from leadline.cli import probe_output as output
    from leadline.store import Store
    from leadline.store.profiles import Profiles

    with output.exit_statuses(), Store() as store:
        profiles = Profiles(store).all()
    if as_json:
        print_json(profiles)
    elif not profiles:
        say("There are no profiles yet. Make one with `leadline probe --apply`.")
    else:
        output.print_profiles(profiles)


@command.command("set")
@click.argument("model")
@click.argument("tokens", type=click.IntRange(1, 2**31 - 1))
def set_depth(model: str, tokens: int) -> None:
    """Keep MODEL's prompts inside TOKENS, whatever its weights and KV cache."""
    from leadline.cli import probe_output as output
    from leadline.probe.profiles import set_profile
    from leadline.store import Store

    with output.exit_statuses(), Store() as store:
        say(output.effect(set_profile(store, model, tokens)))


@command.command()
@click.argument("run", type=int)
def apply(run: int) -> None:
    """Apply a stored run's safe depth, as `leadline probe --apply` does."""
    from leadline.cli import probe_output as output
    from leadline.probe.stored import load_run
    from leadline.store import Store

    with output.exit_statuses(), Store() as store:
        raise SystemExit(0 if apply_runs(store, [load_run(store, run)]) else 1)


def apply_runs(store: "Store", runs: Sequence["Run"]) -> bool:
    """Apply each run and say what came of it. Returns whether every run had a depth to apply."""
    from leadline.cli import probe_output as output
    from leadline.conversation import BadRequest
    from leadline.probe.profiles import apply_run

    applied = True
    for run in runs:
        try:
            output.print_applied(apply_run(store, run.summary), run.id)
        except BadRequest as error:
            say(error, stderr=True)
            applied = False
    return applied


@command.command()
@click.argument("model", required=False)
def export(model: str | None) -> None:
    """Print MODEL's profiles, or all of them, as JSON for `import`."""
    from leadline.cli import probe_output as output
    from leadline.probe.profiles import profiles_named
    from leadline.store import Store
    from leadline.store.profiles import Profiles

    with output.exit_statuses(), Store() as store:
        print_json(profiles_named(store, model) if model else Profiles(store).all())


@command.command("import")
@click.argument("file", type=click.Path(path_type=Path))
def import_file(file: Path) -> None:
    """Store the profiles that another machine exported."""
    from leadline.cli import probe_output as output
    from leadline.probe.profiles import import_profiles
    from leadline.store import Store

    with output.exit_statuses(), Store() as store:
        for profile in import_profiles(store, file):
            say(output.effect(profile))


@command.command()
@click.argument("model")
def remove(model: str) -> None:
    """Remove MODEL's profiles, so that only its window limits it."""
    from leadline.cli import probe_output as output
    from leadline.probe.profiles import profiles_named
    from leadline.store import Store
    from leadline.store.profiles import Profiles

    with output.exit_statuses(), Store() as store:
        profiles_named(store, model)
        Profiles(store).remove(model)
    say(f"Removed the profile of {model}.")
