"""`launch` on a terminal: its private proxy, its one question, and what it prints."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Any

import click
from msgspec.structs import replace

from leadline.cli.serving import with_upstreams
from leadline.cli.settings import load_settings
from leadline.cli.terminal import say
from leadline.conversation import BadRequest
from leadline.launch import Launcher, usual_addresses
from leadline.proxy import ProxySettings, run_proxy
from leadline.report import run_page

_FINDING_OPTIONS = {"api_key", "port", "upstream"}
_NOTICES_KEPT = 20


def launch(command: Sequence[str], model: str, any_window: bool, options: Mapping[str, Any]) -> int:
    settings = load_settings(options)
    launcher = Launcher(
        settings,
        addresses=_addresses(settings, options),
        start=_private_proxy,
        choose=_choose,
        say=partial(say, style="dim", stderr=True),
        any_window=any_window,
    )
    with _notices_afterwards():
        return asyncio.run(launcher.run(command, model))


def _addresses(settings: ProxySettings, options: Mapping[str, Any]) -> Sequence[str]:
    """Where a running Leadline may be used. It can't obey options, so with those there is none."""
    given = {name for name, value in options.items() if value not in (None, ())}
    if given - _FINDING_OPTIONS:
        return ()
    if "upstream" in given:  # The address may be that of a Leadline itself.
        return settings.upstream if len(settings.upstream) == 1 else ()
    return usual_addresses(settings)


@asynccontextmanager
async def _private_proxy(settings: ProxySettings) -> AsyncIterator[str]:
    settings = replace(await with_upstreams(settings), host="127.0.0.1", port=0)
    async with run_proxy(settings, run_page=run_page) as proxy:
        yield proxy.url


def _choose(models: Sequence[str]) -> str:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise BadRequest(f"Choose a model with --model. The models are: {', '.join(models)}")
    for number, name in enumerate(models, 1):
        say(f"{number:3}  {name}", stderr=True)
    chosen: int = click.prompt("Which model", type=click.IntRange(1, len(models)), err=True)
    return models[chosen - 1]


@contextmanager
def _notices_afterwards() -> Iterator[None]:
    """Hold the proxy's notices until the block ends, as the agent is drawing on the terminal."""
    notices: dict[str, None] = {}

    class Holder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if len(notices) < _NOTICES_KEPT:
                notices[record.getMessage()] = None

    logging.getLogger().addHandler(holder := Holder(logging.WARNING))
    try:
        yield
    finally:
        logging.getLogger().removeHandler(holder)
        for notice in notices:
            say(notice, "yellow", stderr=True)
