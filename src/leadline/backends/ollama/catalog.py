"""What Ollama says of the models that it has stored, and of those that it has loaded."""

import re
from datetime import datetime
from time import time
from typing import ClassVar

from msgspec import Struct

from leadline.backends.http import Http, if_served
from leadline.backends.names import full_name
from leadline.conversation import Json

STORED, LOADED = "/api/tags", "/api/ps"

_LEAVING_SECONDS = 2
_CHECKPOINTED = re.compile(r"\.attention\.sliding_window$|\.ssm\.|\.shortconv\.")


class Entry(Struct):
    name: str
    digest: str = ""
    size: int = 0
    context_length: int = 0
    expires_at: datetime | None = None

    def __post_init__(self) -> None:
        self.digest = self.digest or self.name  # Facts are kept by digest, so each needs its own.

    @property
    def is_leaving(self) -> bool:
        return bool(self.expires_at and self.expires_at.timestamp() < time() + _LEAVING_SECONDS)


class _Entries(Struct):
    needed: ClassVar = ("models",)
    models: list[Entry] | None = None


class Show(Struct):
    modelfile: str = ""
    parameters: str = ""
    capabilities: tuple[str, ...] = ("completion",)
    model_info: Json | None = None
    remote_host: str = ""
    details: Json = {}

    @property
    def architecture(self) -> str:
        return str((self.model_info or {}).get("general.architecture"))

    @property
    def trained_window(self) -> int | None:
        window = (self.model_info or {}).get(f"{self.architecture}.context_length")
        return window if type(window) is int else None

    @property
    def runs_on_mlx(self) -> bool:
        return self.details.get("format") == "safetensors"

    @property
    def resumes_anywhere(self) -> bool:
        """False for sliding-window and hybrid models, whose caches can't be rewound."""
        return not any(_CHECKPOINTED.search(key) for key in self.model_info or ())

    @property
    def weights(self) -> list[str]:
        return re.findall(r"^FROM (.*)", self.modelfile, re.MULTILINE)

    def parameter(self, name: str) -> int | None:
        found = re.search(rf"^{name}\s+(\d+)$", self.parameters, re.MULTILINE)
        return int(found[1]) if found else None

    def clamp(self, window: int | None) -> int | None:
        return window and min(window, self.trained_window or window)


async def verbose_show(http: Http, name: str, authorization: str | None) -> Show:
    """With the model's vocabulary, which can be many megabytes."""
    return await http.call("/api/show", Show, {"model": name, "verbose": True}, authorization)


async def entries(http: Http, path: str, authorization: str | None) -> list[Entry]:
    call = http.call(path, _Entries, None, authorization)
    listed = await (if_served(call) if path == LOADED else call)
    return (listed.models if listed else None) or []


def named(listed: list[Entry], name: str) -> Entry | None:
    wanted = full_name(name)
    return next((entry for entry in listed if full_name(entry.name) == wanted), None)
