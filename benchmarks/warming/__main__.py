import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import product
from pathlib import Path

import click

from benchmarks.contestants import Contestant
from benchmarks.rig import LEADLINE, RENDER_ONLY, TEMPLATES
from benchmarks.warming import seconds, tokens
from leadline.engine import Engine
from tests.support.servers import run_server
from tests.support.toy import FAMILIES, run_toy

only_option = click.option(
    "--only", multiple=True, default=["Leadline", "Leadline --no-warm", "cliff"], show_default=True
)
server_option = click.option(
    "--server", type=click.Choice(["llama.cpp", "ollama"]), default="llama.cpp", show_default=True
)
template_option = click.option("--template", type=Path, help="The model's template, for Ollama.")


@click.group()
def main() -> None:
    """Measure warming. LEADLINE_LLAMA_SERVER chooses another build of llama-server."""


@main.command("tokens")
@only_option
@click.option("--data", envvar="LEADLINE_TEST_DATA", required=True, type=Path, show_envvar=True)
@click.option("--shape", "shapes", multiple=True, default=["chat", "agent"], show_default=True)
@click.option("--attention", type=click.Choice(["full", "sliding", "hybrid"]), default="full")
@click.option("--window", default=16_384, show_default=True)
@click.option("--length", default=3.0, show_default=True, help="The conversation's, in windows.")
def tokens_command(
    only: Sequence[str],
    data: Path,
    shapes: Sequence[str],
    attention: str,
    window: int,
    length: float,
) -> None:
    """Count the tokens evaluated while the client waits, beyond its new message, and at rest."""
    template = TEMPLATES["llama"]
    options = {"window": window, "attention": attention, "arguments": RENDER_ONLY}
    for shape, name in product(shapes, only):
        contestant = Contestant(name)
        with run_toy(data, FAMILIES[template], template, **options) as engine:
            command = contestant.command(window)
            figures = tokens.run(engine, command, window, shape, length, _warms(name))
        click.echo(json.dumps({"shape": shape, "contestant": name} | figures))


@main.command("first-token")
@click.argument("model", type=Path)
@only_option
@server_option
@template_option
@click.option("--window", default=4096, show_default=True)
@click.option("--turns", default=20, show_default=True)
@click.option("--pause", default=20.0, show_default=True, help="Seconds between two turns.")
def first_token_command(
    model: Path,
    only: Sequence[str],
    server: str,
    template: Path | None,
    window: int,
    turns: int,
    pause: float,
) -> None:
    """Time the first token of each turn of a chat, with a real MODEL."""
    for name in only:
        with _run_model(server, model, template, window) as engine:
            command = Contestant(name).command(window)
            figures = seconds.first_token(engine, command, window, turns, pause * _warms(name))
        click.echo(json.dumps({"contestant": name} | figures))


@main.command("delay")
@click.argument("model", type=Path)
@server_option
@template_option
@click.option("--window", default=2048, show_default=True)
def delay_command(model: Path, server: str, template: Path | None, window: int) -> None:
    """Time requests that arrive during a warm-up, with a real MODEL."""
    with _run_model(server, model, template, window) as engine:
        click.echo(json.dumps(seconds.delay(engine, LEADLINE, window)))


def _warms(name: str) -> bool:
    """The others leave the server idle in a pause, so they are given none."""
    return not Contestant(name).stateful and "--no-warm" not in name


def _run_model(
    server: str, model: Path, template: Path | None, window: int
) -> AbstractContextManager[Engine]:
    return run_server(server, model, window=window, template=template and template.read_text())


if __name__ == "__main__":
    main()
