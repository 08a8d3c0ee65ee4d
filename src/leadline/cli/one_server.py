"""What the commands that look at one model on one server share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = (
    click.option(
        "--upstream",
        envvar="LEADLINE_UPSTREAM",
        metavar="URL",
        help="The server. By default, the first on the usual ports.",
    ),
    click.option("--upstream-key", envvar="LEADLINE_UPSTREAM_KEY", metavar="KEY", help="Its key."),
    click.option("--model", metavar="NAME", help="Needed if the server has several."),
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
)


def server_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def find_server(upstream: str | None, key: str | None) -> tuple[str, str | None]:
    """The server's address, and its Authorization header."""
    named = (upstream or "").replace(",", " ").split()  # `serve` takes a list in this variable.
    if not named:
        import asyncio

        from leadline.cli.serving import with_upstreams
        from leadline.proxy import ProxySettings

        named = list(asyncio.run(with_upstreams(ProxySettings())).upstream)
    return named[0], f"Bearer {key}" if key else None


def print_json(value: object) -> None:
    import json

    import msgspec

    click.echo(json.dumps(msgspec.to_builtins(value), indent=2))
