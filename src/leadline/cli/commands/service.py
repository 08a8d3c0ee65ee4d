"""`leadline service`."""

from typing import Any

import click

from leadline.cli.commands import serve

NOT_ANSWERING = 3


@click.group("service")
def command() -> None:
    """Run `leadline serve` at login, as a systemd user unit, a launchd agent or a Windows task."""


@command.command(params=list(serve.command.params))
@click.option("--print", "only_print", is_flag=True, help="Print the file, and change nothing.")
@click.option(
    "--system",
    type=click.Choice(["systemd", "launchd", "windows"], case_sensitive=False),
    help="With --print: the file for this system.",
)
def install(only_print: bool, system: str | None, **options: Any) -> None:
    """Start it now and at each login, in place of any that is installed.

    It takes the options of `serve`, but its port is 11435 unless you give another.
    """
    from leadline.cli.service_job import answers_soon, installed_address, job_for
    from leadline.cli.terminal import clean_errors, say
    from leadline.service import MANAGERS, NATIVE

    if system not in (None, NATIVE) and not only_print:
        raise click.UsageError("Another system's file can only be printed. Add --print.")
    manager = MANAGERS[system or NATIVE]()
    with clean_errors():
        job = job_for(manager, serve.command, options)
        if only_print:
            say(manager.path, "dim", stderr=True)
            click.echo(manager.definition(job), nl=False)
            return
        manager.install(job)
        say(f"Installed {manager.path}")
        address = installed_address(manager)
        _say_state(answers_soon(address), address, manager.log)


@command.command()
def status() -> None:
    """Say whether it is installed and answering. If it isn't, the exit status is 3."""
    from leadline.cli.service_job import answers, installed_address
    from leadline.cli.terminal import clean_errors, say
    from leadline.service import MANAGERS, NATIVE

    manager = MANAGERS[NATIVE]()
    if not manager.path.exists():
        say("The service isn't installed. `leadline service install` does that.")
        raise SystemExit(NOT_ANSWERING)
    with clean_errors():
        say(f"The service is installed: {manager.path}")
        address = installed_address(manager)
        _say_state(answering := answers(address), address, manager.log)
    if not answering:
        raise SystemExit(NOT_ANSWERING)


@command.command()
def remove() -> None:
    """Stop it, and no longer start it at login. Your settings and stored data stay."""
    from leadline.cli.terminal import clean_errors, say
    from leadline.service import MANAGERS, NATIVE

    manager = MANAGERS[NATIVE]()
    if not manager.path.exists():
        say("The service isn't installed.")
        return
    with clean_errors():
        manager.remove()
    say(f"Stopped the service, and removed {manager.path}")


def _say_state(answering: bool, address: str, log: str) -> None:
    from leadline.cli.terminal import say

    if answering:
        say(f"Leadline answers at {address}. Watch it at {address}/leadline/")
    else:
        say(f"No Leadline answers at {address}. It may be waiting for a model server.", "yellow")
    say(log)
