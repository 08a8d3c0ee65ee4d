"""`leadline serve`."""

from typing import Any

import click

from leadline.cli.settings import guard_options, load_settings, proxy_options


@click.command("serve")
@guard_options
@proxy_options
@click.option(
    "--engine",
    type=click.Choice(["ollama", "llama.cpp"], case_sensitive=False),
    help="Start this server behind the proxy: your installed one, or else a fetched one.",
)
@click.option("--model", help="With --engine: a GGUF file, or a SmolLM2 to fetch.")
@click.argument("engine_arguments", nargs=-1, metavar="[-- ENGINE ARGUMENTS]")
def command(
    engine: str | None, model: str | None, engine_arguments: tuple[str, ...], **options: Any
) -> None:
    """Run the proxy that keeps every request inside its model's window.

    Each option but --engine and --model may also be a variable, such as LEADLINE_NUM_CTX, or a
    key in a TOML file.
    """
    from leadline.cli.serving import serve
    from leadline.cli.terminal import clean_errors

    if not engine and (model or engine_arguments):
        raise click.UsageError("--model and extra arguments are for --engine.")
    with clean_errors():
        serve(load_settings(options), engine, model, engine_arguments)
