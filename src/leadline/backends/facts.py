"""What a server tells about its models, and what its users need to be told about it."""

from datetime import datetime

from msgspec import Struct

from leadline.conversation import Json
from leadline.tokens.meter import Meter


class Model(Struct, frozen=True, kw_only=True):
    """A model as the server would run it for one request."""

    name: str
    digest: str
    """Changes when the weights or the template do."""
    window: int
    trained_window: int | None
    thinks: bool
    meter: Meter
    max_tokens: int | None = None
    """The server's own cap on a reply, for requests that give none."""
    late_system: bool = True
    drops_tools: bool = False
    kv_cache: str | None = None
    """The KV cache's type, where the server tells it."""
    slots: int = 1
    """How many requests the server runs at once, as far as it tells."""


class Listing(Struct, frozen=True, kw_only=True):
    """A model as the server lists it, without loading it."""

    name: str
    aliases: tuple[str, ...] = ()
    digest: str = ""
    """The `Model.digest` that a request would find. Empty where only a request can tell."""
    window: int | None = None
    trained_window: int | None = None
    loaded: bool = False
    capabilities: tuple[str, ...] = ("completion",)
    """In Ollama's words: `completion`, `tools`, `thinking`, `vision`, `embedding`."""
    size: int = 0
    openai: Json = {}
    """The server's own entry in `/v1/models`."""


class Served(Struct, frozen=True, kw_only=True):
    """How a model is served, beyond what a request needs to know."""

    version: str = ""
    weights: str = ""
    """The GGUF file's path on the server's machine."""
    metadata: Json | None = None
    """The GGUF keys, where the server hands them over."""
    digest: str = ""
    num_ctx: int | None = None
    """The window in the model's own settings, such as a Modelfile."""
    slots: int | None = None
    arguments: list[str] = []
    """The command line that a router gives this model's own process."""


class Resident(Struct, frozen=True):
    """A model in memory, on a server where each request chooses its window and its stay."""

    name: str
    expires_at: datetime | None = None
    digest: str = ""
    size: int = 0
    size_vram: int = 0
    context_length: int = 0


class Manual(Struct, frozen=True, kw_only=True):
    """How a server is configured, in the words that advice about it uses."""

    program: str = ""
    """The name of its process, if Leadline knows how to read that process's settings."""
    window_variable: str = ""
    parallel_variable: str = ""
    parallel_caveat: str = ""
    """Why it may run fewer requests at once than it was told to."""
    thinking_off: str = "enable_thinking=false"
    refusing_overflow: str = "make it refuse overflow"
    overflow_danger: str = ""
    """Why it must never be sent an over-long prompt, even as a test."""
    other_template: str = ""
    """How to give a model another chat template, if that is simple."""
    prompt_cache: str = ""
    """What to check when its prompt cache isn't reused."""
