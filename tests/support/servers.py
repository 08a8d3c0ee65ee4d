"""Real servers for tests, started by the same code as the demo's."""

import os

from leadline.engine import DEFAULT_MODEL, start_engine
from leadline.engine.ollama import import_model

WINDOW = 1024


def threads():
    """One unless LEADLINE_THREADS says more: spinning threads crawl on a busy machine."""
    return int(os.environ.get("LEADLINE_THREADS") or 1)


def run_server(kind, model=DEFAULT_MODEL, *, window=WINDOW, **options):
    """A context manager for an isolated `ollama` or `llama.cpp`. See `start_engine`."""
    return start_engine(
        kind, model=model, window=window, threads=threads(), isolated=True, **options
    )


def add_to_ollama(engine, name, *ggufs, template=None, parameters=None, **fields):
    """Import a GGUF into a running test Ollama and return its name.

    `template` is a Go template. `fields` are those of `/api/create`: `system`, `renderer`...
    """
    parameters = {"num_thread": threads()} | (parameters or {})
    import_model(engine, name, ggufs, template=template, parameters=parameters, **fields)
    return name
