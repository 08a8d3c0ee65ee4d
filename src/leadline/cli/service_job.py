"""Turns the options of `service install` into a job that works at login, and finds it again."""

import asyncio
import os
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from leadline.backends.http import server_url
from leadline.cli.settings import load_settings
from leadline.launch import find_leadline, usual_addresses
from leadline.proxy import USUAL_PORTS, ProxySettings
from leadline.proxy.access import Access
from leadline.service import Job, Manager

_START_SECONDS = 10
_KEYS = ("api_key", "upstream_key")
_NAMES_OR_PATHS = ("model", "tokenizer")
# A service doesn't get the shell's variables. These are the ones that matter, and are no option.
_PATH_VARIABLES = ("LEADLINE_CACHE", "LEADLINE_STORE")
_FOLDER_VARIABLES = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
_OTHER_VARIABLES = ("LEADLINE_CONDA_MIRROR", "LEADLINE_THREADS", "OLLAMA_ORIGINS")
_ENGINE_VARIABLES = ("LEADLINE_LLAMA_SERVER", "LEADLINE_OLLAMA", "OLLAMA_MODELS", "PATH")


def job_for(manager: Manager, serve: click.Command, options: Mapping[str, Any]) -> Job:
    """Options that can't work are refused now, as at login nobody would see the error."""
    settings = load_settings(options)
    Access(settings)  # This refuses an open address that has no key.
    for url in settings.upstream:
        server_url(url)
    if settings.port == 0:
        raise click.UsageError("A service needs a fixed port, so that clients can find it.")
    if not options["engine"] and (options["model"] or options["engine_arguments"]):
        raise click.UsageError("Without --engine there is no use for --model or more arguments.")

    # Left to itself, `serve` would take Ollama's port whenever it started before Ollama.
    values = {**options, "host": settings.host, "port": settings.port or USUAL_PORTS[-1]}
    variables = _variables(runs_engine=bool(options["engine"]))
    for name in _KEYS:
        # Other users can read a process's arguments, but not its variables.
        if manager.sets_variables and (key := values.pop(name)):
            variables[f"LEADLINE_{name.upper()}"] = key
    return Job(sys.executable, ["serve", *_arguments(serve, values)], variables)


def installed_address(manager: Manager) -> str:
    host, port = manager.listener()
    return usual_addresses(ProxySettings(host=host, port=port))[0]


def answers(address: str) -> bool:
    return asyncio.run(find_leadline([address])) is not None


def answers_soon(address: str) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while not (answered := answers(address)) and time.monotonic() < deadline:
        time.sleep(0.2)
    return answered


def _arguments(serve: click.Command, values: Mapping[str, Any]) -> Iterator[str]:
    """The command line that gives `serve` these values."""
    for option in serve.params:
        value = values.get(option.name or "")
        if not isinstance(option, click.Option) or value is None:
            continue
        if option.is_flag:
            yield from (option.opts if value else option.secondary_opts)[:1]
        else:
            for each in value if option.multiple else [value]:
                may_be_path = isinstance(each, Path) or option.name in _NAMES_OR_PATHS
                yield f"{option.opts[0]}={_full_path(each) if may_be_path else each}"
    if values["engine_arguments"]:
        yield from ("--", *map(_full_path, values["engine_arguments"]))


def _full_path(word: str | Path) -> str:
    """A word that names a file or a folder, in a form that works from any other folder."""
    # Unlike pathlib, os.path doesn't fail on a word that is too long for a name.
    is_path = isinstance(word, Path) or os.path.exists(word)  # noqa: PTH110
    return str(Path(word).absolute() if is_path else word)


def _variables(*, runs_engine: bool) -> dict[str, str]:
    names = [*_PATH_VARIABLES, *_FOLDER_VARIABLES, *_OTHER_VARIABLES]
    names += _ENGINE_VARIABLES if runs_engine else ()
    return {
        name: _full_path(Path(value).expanduser()) if name in _PATH_VARIABLES else value
        for name in names
        if (value := os.environ.get(name))
    }
