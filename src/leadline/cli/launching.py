"""`launch` on a terminal: its private proxy, its one question, and what it prints."""

import asyncio
import logging
import signal
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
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


class _Notices(logging.Handler):
    """Holds the proxy's notices until the run ends, as the agent is drawing on the terminal."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.held: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if len(self.held) < _NOTICES_KEPT and record.getMessage() not in self.held:
            self.held.append(record.getMessage())


def launch(command: Sequence[str], model: str, any_window: bool, options: Mapping[str, Any]) -> int:
    settings, notices = load_settings(options), _Notices()
    launcher = Launcher(
        settings,
        addresses=_addresses(settings, options),
        start=partial(_private_proxy, notices),
        choose=_choose,
        say=partial(say, style="dim", stderr=True),
        any_window=any_window,
    )
    logging.getLogger().addHandler(notices)
    try:
        return asyncio.run(launcher.run(command, model))
    finally:
        logging.getLogger().removeHandler(notices)
        for notice in notices.held:
            say(notice, "yellow", stderr=True)


def _addresses(settings: ProxySettings, options: Mapping[str, Any]) -> Sequence[str]:
    """Where a running Leadline may be used. It can't obey options, so with those there is none."""
    given = {name for name, value in options.items() if value not in (None, ())}
    if given - _FINDING_OPTIONS:
        return ()
    if "upstream" in given:  # The address may be that of a Leadline itself.
        return settings.upstream if len(settings.upstream) == 1 else ()
    return usual_addresses(settings)


@asynccontextmanager
async def _private_proxy(notices: _Notices, settings: ProxySettings) -> AsyncIterator[str]:
    notices.held.clear()  # They were about the window of a proxy that this one replaces.
    settings = replace(await with_upstreams(settings), host="127.0.0.1", port=0)
    async with run_proxy(settings, run_page=run_page) as proxy:
        yield proxy.url


def _choose(models: Sequence[str]) -> str:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise BadRequest(f"Choose a model with --model. The models are: {', '.join(models)}")
    for number, name in enumerate(models, 1):
        say(f"{number:3}  {name}", stderr=True)
    # asyncio's handler of Ctrl-C would wait for the answer before it did anything.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        chosen: int = click.prompt("Which model", type=click.IntRange(1, len(models)), err=True)
    finally:
        signal.signal(signal.SIGINT, handler)
    return models[chosen - 1]
