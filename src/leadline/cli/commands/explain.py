"""`leadline explain`."""

from typing import Any, BinaryIO

import click

from leadline.cli.settings import guard_options, load_settings


@click.command("explain")
@click.argument("file", type=click.File("rb"), metavar="REQUEST.json")
@click.option(
    "--route",
    metavar="PATH",
    help="Where the request would be sent, such as /api/chat. By default, told from its fields.",
)
@click.option("--prompt", is_flag=True, help="Also print the messages that would be forwarded.")
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON.")
@guard_options
def command(file: BinaryIO, route: str | None, prompt: bool, as_json: bool, **options: Any) -> None:
    """Show what `serve` would keep, evict and recall of a request, and why.

    REQUEST.json holds a request's body, and `-` reads it from standard input. The server is asked
    for the model's window and vocabulary, and generates no reply.
    """
    import asyncio

    from leadline.cli import explain_view
    from leadline.cli.terminal import clean_errors
    from leadline.dialects.saved import read_saved

    with clean_errors():
        settings = load_settings(options)
        request = read_saved(file.read(), route)
        asyncio.run(explain_view.show(request, settings, prompt=prompt, as_json=as_json))
