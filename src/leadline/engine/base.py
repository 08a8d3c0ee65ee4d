"""What the engine's parts share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from leadline.conversation import LeadlineError

Progress = Callable[[str, int, int | None], None]
"""Told a step's label, its bytes done and its total (None for a step with no size).
A step is over when the next begins. It may be called from any thread."""


def no_progress(label: str, done: int, total: int | None) -> None:
    """The progress callback of a caller who gave none."""


class EngineError(LeadlineError):
    """A server or a model couldn't be fetched or started."""

    code = "engine_failed"


@dataclass(frozen=True, kw_only=True)
class Engine:
    """A running server."""

    kind: str
    url: str
    model: str
    """The name to ask for. Empty where the choice of model was left to the server."""
    log_path: Path
    pid: int
    store: Path | None = None
    """Ollama's model folder, if it is a private one."""


@dataclass(frozen=True, kw_only=True)
class Launch:
    """How to run a server. `start_engine` describes the fields."""

    model: str = ""
    gguf: Path | None = None
    template: str | None = None
    window: int | None = None
    kv_cache: str | None = None
    threads: int | None = None
    arguments: Sequence[str] = ()
    environment: Mapping[str, str] | None = None
    isolated: bool = False
    progress: Progress = no_progress
