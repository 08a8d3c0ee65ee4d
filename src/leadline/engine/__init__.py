"""The embedded engine: a real Ollama or llama-server on a private port, fetched if need be."""

from leadline.engine.base import Engine, EngineError, Progress
from leadline.engine.smollm import DEFAULT_MODEL, MODELS, fetch_model
from leadline.engine.start import KINDS, start_engine

__all__ = [
    "DEFAULT_MODEL",
    "KINDS",
    "MODELS",
    "Engine",
    "EngineError",
    "Progress",
    "fetch_model",
    "start_engine",
]
