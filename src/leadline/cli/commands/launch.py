"""`leadline launch`."""

from typing import Any

import click

from leadline.cli.settings import guard_options


@click.command("launch")
@click.argument("words", nargs=-1, required=True, metavar="AGENT [-- ARGUMENTS]")
@click.option("--model", default="", metavar="NAME", help="Asked for if there are several.")
@click.option("--any-window", is_flag=True, help="Neither check the window nor raise it.")
@click.option(
    "--port",
    envvar="LEADLINE_PORT",
    type=click.IntRange(0, 65535),
    help="Where to look for a running Leadline (11434 and 11435).",
)
@click.option("--api-key", envvar="LEADLINE_API_KEY", metavar="KEY", help="Leadline's own key.")
@guard_options
def command(words: tuple[str, ...], model: str, any_window: bool, **options: Any) -> None:
    """Run a coding agent on a local model, through Leadline.

    AGENT is claude, codex, opencode or aider. It is set up for this run only, and its exit status
    is passed on. Any other command gets the SDKs' usual variables: leadline launch -- COMMAND.

    A running Leadline is used if there is one. If there is none, or if you give --upstream or an
    option below it, a private one runs for as long as the command does.
    """
    from leadline.cli.launching import launch
    from leadline.cli.terminal import clean_errors

    with clean_errors():
        raise SystemExit(launch(words, model, any_window, options))
