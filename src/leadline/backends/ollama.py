"""Ollama."""

import asyncio
import re
from collections.abc import AsyncGenerator, Hashable

from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from leadline.backends import ollama_protocol
from leadline.backends.base import Backend, Listing, Model
from leadline.backends.http import Http, convert
from leadline.backends.vectors import EmbedRequest, Vectors
from leadline.conversation import Json, Message, Reply, Request, UnknownModel, Unsupported
from leadline.tokens.counter import Estimate
from leadline.tokens.meter import Meter

# A call that differs from the loaded model in one of these makes Ollama load it again.
_LOAD_OPTIONS = ("num_batch", "num_gpu", "main_gpu", "num_thread", "use_mmap")


class _Entry(Struct):
    name: str
    digest: str = ""
    size: int = 0
    context_length: int = 0


class _Entries(Struct):
    models: list[_Entry] | None = None


class _Show(Struct):
    modelfile: str = ""
    parameters: str = ""
    capabilities: tuple[str, ...] = ("completion",)
    model_info: Json | None = None
    remote_host: str = ""

    @property
    def architecture(self) -> str:
        return str((self.model_info or {}).get("general.architecture"))

    @property
    def trained_window(self) -> int | None:
        return (self.model_info or {}).get(f"{self.architecture}.context_length")

    @property
    def weights(self) -> list[str]:
        return re.findall(r"^FROM (.*)", self.modelfile, re.MULTILINE)

    def parameter(self, name: str) -> int | None:
        found = re.search(rf"^{name}\s+(\d+)$", self.parameters, re.MULTILINE)
        return int(found[1]) if found else None


def full_name(name: str) -> str:
    """A model's name as Ollama compares it."""
    name = name.lower().removeprefix("registry.ollama.ai/").removeprefix("library/")
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


class Ollama(Backend):
    kind = "Ollama"
    sets_window = True

    def __init__(self, http: Http) -> None:
        super().__init__(http)
        self._shows: LRUCache[Hashable, _Show] = LRUCache(256)
        self._in_use: LRUCache[str, _Show] = LRUCache(256)
        self._windows: LRUCache[Hashable, int] = LRUCache(256)

    async def listings(self, authorization: str | None = None) -> list[Listing]:
        running = {e.name: e.context_length for e in await self._entries("/api/ps", authorization)}
        listings = []
        for entry in await self._entries("/api/tags", authorization):
            show = await self._show(entry, authorization)
            window = self._windows.get((entry.digest, None)) or show.parameter("num_ctx")
            listings.append(
                Listing(
                    name=entry.name,
                    window=window or running.get(entry.name),
                    trained_window=show.trained_window,
                    loaded=entry.name in running,
                    capabilities=show.capabilities,
                    size=entry.size,
                )
            )
        return listings

    def adapt(self, request: Request) -> Request:
        if request.extra.get("n") not in (None, 1):
            raise Unsupported("Ollama gives one reply for each request, so `n` must be 1.")
        if request.route == "/v1/completions" and request.kind == "raw":
            return replace(request, kind="chat")  # As Ollama's own route does.
        return request

    async def tool_tokens(self, request: Request) -> int:
        """With the ids of `/api/generate`'s `context`, which can't be compacted either."""
        context = request.extra.get("context")
        return await super().tool_tokens(request) + (len(context) if type(context) is list else 0)

    def counting(self, request: Request, window: int) -> "_Counting":
        return _Counting(self.http, request, window)

    def generate(self, request: Request) -> AsyncGenerator[Reply, None]:
        # Other protocols' clients ask any model for an effort, and Ollama would refuse most.
        if request.think and request.route.startswith("/v1/"):
            show = self._in_use.get(request.model) or _Show()
            if show.architecture not in ("gptoss", "gpt-oss"):
                request = replace(request, think="thinking" in show.capabilities or None)
        return ollama_protocol.generate(self.http, request)

    async def unload(self, name: str) -> bool:
        await self.http.read(ollama_protocol.GENERATE, {"model": name, "keep_alive": 0}, None)
        self.forget()
        for _ in range(600):
            if not _named(await self._entries("/api/ps", None), name):
                return True
            await asyncio.sleep(0.05)
        return False

    def forget(self) -> None:
        super().forget()
        self._windows.clear()

    async def _embed(self, request: EmbedRequest) -> Vectors:
        body = request.extra | {"model": request.model, "input": request.inputs, "truncate": False}
        reply = await self.http.call("/api/embed", Json, body, request.authorization)
        vectors = convert(reply.pop("embeddings", None), list[list[float]])
        return Vectors(vectors, convert(reply.pop("prompt_eval_count", 0), int), reply)

    async def _inspect(self, request: Request) -> Model:
        entry = _named(await self._entries("/api/tags", request.authorization), request.model)
        if entry is None:
            raise UnknownModel(f"model '{request.model}' not found")
        show = await self._show(entry, request.authorization)
        self._in_use[request.model] = show
        window = show.trained_window if show.remote_host else await self._window(request, entry)
        if not window:
            raise Unsupported(f"Ollama doesn't say what window '{entry.name}' has.")
        model = Model(
            name=entry.name,
            digest=entry.digest,
            window=window,
            trained_window=show.trained_window,
            thinks="thinking" in show.capabilities,
            meter=Meter(Estimate()),
            max_tokens=show.parameter("num_predict"),
        )
        if show.remote_host:  # A cloud model's vocabulary and template are out of reach.
            return model
        template = await self._template(request, entry.digest, window)
        return replace(
            model,
            meter=template.meter,
            late_system=template.late_system,
            drops_tools=template.drops_tools,
        )

    async def _window(self, request: Request, entry: _Entry) -> int:
        """Only a loaded model shows its window, so load it as the request itself would."""
        key = (entry.digest, request.num_ctx)
        window = await self._loaded_window(entry, request.authorization)
        if not window or window != self._windows.get(key):
            await self.complete(_beside(request, Request(model=request.model)))
            window = self._windows[key] = await self._loaded_window(entry, request.authorization)
        return window

    async def _loaded_window(self, entry: _Entry, authorization: str | None) -> int:
        running = await self._entries("/api/ps", authorization)
        if found := _named(running, entry.name):
            return found.context_length
        # Models with the same weights share a runner, which is listed under the first one's name.
        weights = (await self._show(entry, authorization)).weights
        for other in running:
            if (await self._show(other, authorization)).weights == weights:
                return other.context_length
        return 0

    async def _metadata(self, request: Request) -> Json | None:
        body = {"model": request.model, "verbose": True}
        return (await self.http.call("/api/show", _Show, body, request.authorization)).model_info

    async def _entries(self, path: str, authorization: str | None) -> list[_Entry]:
        return (await self.http.call(path, _Entries, None, authorization)).models or []

    async def _show(self, entry: _Entry, authorization: str | None) -> _Show:
        async def fetch() -> _Show:
            try:
                return await self.http.call(
                    "/api/show", _Show, {"model": entry.name}, authorization
                )
            except UnknownModel:  # Still loaded, though its name has been removed.
                return _Show()

        return await self._once(self._shows, ("show", entry.digest), fetch)


class _Rendered(Struct):
    rendered_template: str = ""


class _Debug(Struct, rename={"info": "_debug_info"}):
    info: _Rendered | None = None


class _Counting:
    tokenizes = False

    def __init__(self, http: Http, like: Request, window: int) -> None:
        self._http, self._like, self.window = http, _beside(like, Request(model=like.model)), window

    async def render(self, request: Request) -> str | None:
        route, body = ollama_protocol.encode(_beside(self._like, request))
        body |= {"_debug_render_only": True, "truncate": False}
        debug = await self._http.call(route, _Debug, body, self._like.authorization)
        return debug.info.rendered_template if debug.info else None

    async def count_text(self, text: str) -> int:
        raw = Request(model="", kind="raw", messages=[Message("user", text)], max_tokens=1)
        pieces = ollama_protocol.generate(self._http, _beside(self._like, raw))
        return sum([piece.usage.prompt_tokens async for piece in pieces if piece.usage])


def _beside(request: Request, call: Request) -> Request:
    """A side call that runs on the same loaded model as `request`."""
    return replace(
        call,
        model=request.model,
        num_ctx=request.num_ctx,
        options={name: request.options[name] for name in _LOAD_OPTIONS if name in request.options},
        allow_cut=request.allow_cut,
        authorization=request.authorization,
        stream=False,
        route="",
        extra={"shift": request.extra["shift"]} if "shift" in request.extra else {},
    )


def _named(entries: list[_Entry], name: str) -> _Entry | None:
    return next((entry for entry in entries if full_name(entry.name) == full_name(name)), None)
