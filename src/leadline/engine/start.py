"""Turns a caller's choices into a running server."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from leadline.engine.base import Engine, EngineError, Launch, Progress, no_progress
from leadline.engine.llama_cpp import run_llama_cpp
from leadline.engine.ollama import run_ollama
from leadline.engine.smollm import DEFAULT_MODEL, MODELS, TEMPLATES, fetch_model, known_model

_RUNNERS = {"ollama": run_ollama, "llama.cpp": run_llama_cpp}
KINDS = tuple(_RUNNERS)

_MODEL_FLAG = re.compile(r"-(m|mu|hf|hfr|dr)|--(model(-url)?|(hf|docker)-repo|models-(dir|preset))")
"""llama-server's ways to name a model."""


@contextmanager
def start_engine(
    kind: str,
    *,
    model: str | os.PathLike[str] | None = None,
    window: int | None = None,
    kv_cache: str | None = None,
    arguments: Sequence[str] = (),
    environment: Mapping[str, str] | None = None,
    template: str | None = None,
    threads: int | None = None,
    isolated: bool = False,
    progress: Progress = no_progress,
) -> Iterator[Engine]:
    """Run a server on a free loopback port until the block ends. Raises `EngineError`.

    Args:
        kind: `ollama` or `llama.cpp`.
        model: One of `MODELS`, a GGUF file, or one of the user's own Ollama models. Without it,
            Ollama serves the user's store, and llama-server what `arguments` name or else
            `DEFAULT_MODEL`.
        window: The context length. None leaves it to the server.
        kv_cache: The KV cache's type, such as `q8_0`.
        arguments: More arguments for the server's command line.
        environment: More variables for the server's environment.
        template: A chat template for a GGUF file: Go for Ollama, Jinja for llama-server.
        threads: CPU threads; by default `LEADLINE_THREADS`, or else the server's choice.
        isolated: Use the fetched server, and none of the user's settings or stored models.
        progress: Told of each download and each slow step.
    """
    if kind not in _RUNNERS:
        raise EngineError(f"There is no engine {kind!r}. Choose {' or '.join(KINDS)}.")
    if window is not None and window < 1:
        raise EngineError(f"A window must be a positive number of tokens, not {window}.")
    names_model = any(_MODEL_FLAG.fullmatch(argument) for argument in arguments)
    if not model and kind == "llama.cpp" and not names_model:
        model = DEFAULT_MODEL
    launch = Launch(
        template=template,
        window=window,
        kv_cache=kv_cache,
        threads=threads or _default_threads(),
        arguments=arguments,
        environment=environment,
        isolated=isolated,
        progress=progress,
    )
    with ExitStack() as stack:
        try:
            if model:
                launch = _with_model(launch, kind, os.fspath(model))
            engine = stack.enter_context(_RUNNERS[kind](launch))
        except OSError as error:
            raise EngineError(f"Couldn't start {kind}: {error}") from error
        yield engine


def _with_model(launch: Launch, kind: str, model: str) -> Launch:
    if known := known_model(model):
        return replace(
            launch,
            model=known.lower(),
            gguf=fetch_model(known, launch.progress),
            template=launch.template or TEMPLATES[kind],
        )
    path = Path(model).expanduser()
    if path.is_file():
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise EngineError(f"{path} is not a GGUF file.")
        # Ollama takes at most 80 of these characters in a name.
        name = "-".join(re.findall(r"[a-z0-9][a-z0-9_.]*", path.stem.lower()))[:80]
        return replace(launch, model=name or "model", gguf=path.absolute())
    if kind == "ollama" and not launch.isolated and path.suffix.lower() != ".gguf":
        return replace(launch, model=model)
    raise EngineError(
        f"There is no model file {path}. Name a GGUF file, or one of {', '.join(MODELS)}."
    )


def _default_threads() -> int | None:
    value = os.environ.get("LEADLINE_THREADS", "").strip()
    if value and not value.isdecimal():
        raise EngineError(f"LEADLINE_THREADS must be a whole number, not {value!r}.")
    return int(value) if value else None
