"""The models in llama-server's list, which in router mode are loaded as they are needed."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from time import monotonic
from urllib.parse import urlencode

from msgspec import Struct

from leadline.admission import Admission
from leadline.backends.base import unknown_model
from leadline.backends.http import Http
from leadline.conversation import UpstreamError

SILENCE_SECONDS = 30.0
"""How long a model's process may take to open its port."""


class Meta(Struct):
    n_ctx_train: int | None = None
    n_params: int | None = None
    size: int | None = None


class Status(Struct):
    value: str
    args: list[str] = []
    """The command line of the model's own process."""
    preset: str = ""
    failed: bool = False

    def argument(self, flag: str) -> str | None:
        return dict(zip(self.args, self.args[1:], strict=False)).get(flag)

    @property
    def kv_cache(self) -> str | None:
        """None without a flag, since the environment can choose a type too."""
        keys, values = self.argument("--cache-type-k"), self.argument("--cache-type-v")
        return keys if keys == values else f"{keys or 'f16'}/{values or 'f16'}"


class _Architecture(Struct):
    input_modalities: tuple[str, ...] = ()


class Entry(Struct):
    id: str
    aliases: tuple[str, ...] = ()
    meta: Meta | None = None
    context_length: int | None = None
    """The trained length, which clients would take for the window."""
    architecture: _Architecture | None = None
    status: Status | None = None
    """Only a router gives one."""

    @property
    def state(self) -> str:
        return self.status.value if self.status else "loaded"

    @property
    def downloads(self) -> bool:
        arguments = self.status.args if self.status else ()
        return not {"--hf-repo", "--model-url", "--docker-repo"}.isdisjoint(arguments)

    @property
    def runs(self) -> bool:
        return self.state in ("loaded", "sleeping")

    @property
    def has_process(self) -> bool:
        return self.runs or self.state == "loading"


class _Entries(Struct):
    data: list[Entry]


class _Router(Struct):
    models_autoload: bool = True
    max_instances: int = 0


class Seats:
    """A full router makes room by ending a model, even in mid-reply. So another model waits."""

    def __init__(self, http: Http) -> None:
        self._http = http
        self._limit, self._knows_limit = 0, False
        self._admission: Admission[str] = Admission(self._has_seat)

    def forget(self) -> None:
        self._knows_limit = False

    @asynccontextmanager
    async def take(self, name: str, authorization: str | None) -> AsyncIterator[None]:
        if not self._knows_limit:
            router = await self._http.call("/props", _Router, None, authorization)
            self._limit, self._knows_limit = router.max_instances, True
        async with self._admission.turn(name):
            yield

    def _has_seat(self, name: str, running: Collection[str]) -> bool:
        return self._limit <= 0 or name in running or len(set(running)) < self._limit


async def find(http: Http, name: str, authorization: str | None) -> Entry:
    """A server that isn't a router has one model, which answers to any name."""
    entries = (await http.call("/v1/models", _Entries, None, authorization)).data
    for entry in entries:
        if not entry.status or name in (entry.id, *entry.aliases):
            return entry
    raise unknown_model(name, [entry.id for entry in entries])


async def load(http: Http, entry: Entry, authorization: str | None) -> Entry:
    """The router would load it for any request, but never answers one whose model fails to load."""
    if entry.state in ("downloading", "downloaded"):  # The second lasts until it is listed anew.
        raise UpstreamError(f"llama-server is still downloading '{entry.id}'.", 503)
    if entry.state == "incomplete":
        raise UpstreamError(f"llama-server's download of '{entry.id}' never finished.", 400)
    if entry.state == "unloaded":
        if not (await http.call("/props", _Router, None, authorization)).models_autoload:
            raise UpstreamError(
                f"'{entry.id}' isn't loaded, and llama-server runs with --no-models-autoload.", 400
            )
        try:
            await http.read("/models/load", {"model": entry.id}, authorization)
        except UpstreamError:
            if (await find(http, entry.id, authorization)).state == "unloaded":
                raise  # Otherwise another request has just asked for it.
    heard = monotonic()
    while (entry := await find(http, entry.id, authorization)).state == "loading":
        if entry.downloads or await _answers(http, entry.id, authorization):
            heard = monotonic()
        elif monotonic() > heard + SILENCE_SECONDS:
            break
        await asyncio.sleep(0.05)
    if entry.state == "loading" or (entry.status and entry.status.failed):
        raise UpstreamError(f"llama-server couldn't load '{entry.id}'. Its log says why.", 500)
    return entry


def props_path(name: str) -> str:
    return "/props?" + urlencode({"model": name, "autoload": "false"})


async def _answers(http: Http, name: str, authorization: str | None) -> bool:
    """A model's process answers while it loads. The router can miss that one has died."""
    try:
        await http.read(props_path(name), None, authorization)
    except UpstreamError as error:
        return "proxy error" not in str(error)
    return True
