"""Ollama."""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable, Hashable, Mapping, Sequence
from contextlib import aclosing, suppress
from functools import partial
from typing import ClassVar

from cachetools import LRUCache
from msgspec.structs import replace

from leadline.backends.base import Backend
from leadline.backends.counting import Template, in_thread, kept_vocabulary
from leadline.backends.decoding import convert
from leadline.backends.facts import Listing, Manual, Model, Resident, Served
from leadline.backends.http import Http, if_served
from leadline.backends.ollama import protocol
from leadline.backends.ollama import residents as in_memory
from leadline.backends.ollama.catalog import (
    LOADED,
    STORED,
    Entry,
    Show,
    entries,
    named,
    verbose_show,
)
from leadline.backends.ollama.counting import Counting
from leadline.backends.ollama.loading import Loader, beside
from leadline.backends.vectors import Head
from leadline.conversation import Json, Message, Overflow, Reply, Request, UnknownModel, Unsupported
from leadline.conversation.embedding import EmbedRequest, Vectors
from leadline.dialects.base import given
from leadline.tokens.bound import Bound
from leadline.tokens.meter import Meter

_FIRST_THAT_REFUSES = (0, 12, 6)
_FIRST_ON_LLAMA_SERVER = (0, 30)
_OLD_EMBED = "/api/embeddings"


class Ollama(Backend):
    kind = "Ollama"
    api = "ollama"
    sets_window = True
    changes_models = frozenset({"/api/pull", "/api/create", "/api/copy", "/api/delete"})
    on_llama_server: ClassVar[bool] = False
    """It runs GGUF models on llama-server, and not on engines of its own."""
    manual = Manual(
        program="ollama",
        window_variable="OLLAMA_CONTEXT_LENGTH",
        parallel_variable="OLLAMA_NUM_PARALLEL",
        parallel_caveat="Ollama runs some architectures, such as hybrid ones, one request at a "
        "time whatever OLLAMA_NUM_PARALLEL says. llama-server's --parallel has no such limit.",
        thinking_off='"think": false',
        refusing_overflow='send "truncate": false to /api/chat',
    )

    def __init__(self, http: Http) -> None:
        super().__init__(http)
        self._shows: LRUCache[Hashable, Show] = LRUCache(256)
        self._in_use: LRUCache[str, Show] = LRUCache(256)
        self._ready: LRUCache[str, object] = LRUCache(2)
        self._api = protocol.Api(http, stops_shift=not self.on_llama_server)
        self._loader = Loader(self._api, self._show, self.unload)

    async def listings(self, authorization: str | None = None) -> list[Listing]:
        stored, loaded = await self._catalog(authorization)
        shows = await asyncio.gather(*(self._show(entry, authorization) for entry in stored))
        return [
            Listing(
                name=entry.name,
                digest=entry.digest,
                window=self._loader.usual_window(entry, show, named(loaded, entry.name)),
                trained_window=show.trained_window,
                loaded=named(loaded, entry.name) is not None,
                capabilities=show.capabilities,
                size=entry.size,
            )
            for entry, show in zip(stored, shows, strict=True)
        ]

    async def get_ready(self, request: Request, listing: Listing) -> None:
        """Any call to the model could load it again with other options, so none is made."""
        self._ready[listing.digest] = await kept_vocabulary(self._source(request, listing.digest))

    def adapt(self, request: Request) -> Request:
        if request.extra.get("n") not in (None, 1):
            raise Unsupported("Ollama gives one reply for each request, so `n` must be 1.")
        if request.route == "/v1/completions" and request.kind == "raw":
            return replace(request, kind="chat")  # As Ollama's own route does.
        return request

    def beside(self, request: Request, call: Request) -> Request:
        return beside(request, call)

    def counts_exactly(self, request: Request) -> bool:
        return not _generate_field(request, "template")

    def overflow_advice(self, request: Request) -> str:
        if not (_generate_field(request, "context") or _generate_field(request, "template")):
            return ""
        return (
            "`context` and `template` count as tools here, and are never cut: "
            "send the conversation to /api/chat instead, or give the model a larger window."
        )

    async def tool_tokens(self, request: Request) -> int:
        """With `/api/generate`'s `context` and `template`, which can't be compacted either."""
        tokens = await super().tool_tokens(request)
        if request.route == protocol.GENERATE:
            if type(context := request.extra.get("context")) is list:
                tokens += len(context)
            if type(template := request.extra.get("template")) is str:
                tokens += await in_thread(partial((await self.model(request)).meter.text, template))
        return tokens

    def counting(self, request: Request, window: int) -> Counting:
        return Counting(self._api, request, window)

    async def generate(self, request: Request) -> AsyncGenerator[Reply, None]:
        # Other protocols' clients ask any model for an effort, and Ollama would refuse most.
        if request.think and request.route.startswith("/v1/"):
            show = self._in_use.get(request.model) or Show()
            if show.architecture not in ("gptoss", "gpt-oss"):
                request = replace(request, think="thinking" in show.capabilities or None)
        self._loader.generating += 1
        try:
            async with aclosing(self._api.generate(request)) as pieces:
                async for piece in pieces:
                    yield piece
        finally:
            self._loader.generating -= 1

    async def head(self, request: EmbedRequest) -> Head:
        if request.route != _OLD_EMBED:
            # Its own cut goes through tokens and back to text, which can come out too long again.
            with suppress(Overflow):
                return Head(await self._embed(request, truncate=True))
        return await super().head(request)

    async def unload(self, name: str, authorization: str | None = None) -> bool:
        async def is_loaded() -> Entry | None:
            return named(await entries(self.http, LOADED, authorization), name)

        body = {"model": name, "keep_alive": 0}
        await self.http.read(protocol.GENERATE, body, authorization)
        return await self._wait_until_gone(is_loaded)

    async def warm_up(self, request: Request, model: Model) -> Request | None:
        show = self._in_use.get(request.model) or Show()
        if self.may_cut or not (self.on_llama_server or show.resumes_anywhere):
            return None  # Its own engine would read such a model's prompt again at each step.
        runner = named(await entries(self.http, LOADED, request.authorization), request.model)
        if runner is None or runner.context_length != model.window or runner.is_leaving:
            return None
        call = self._warming_call(request)  # Without `keep_alive`, it would reset the model's stay.
        return replace(call, extra=call.extra | given(keep_alive=request.extra.get("keep_alive")))

    async def describe(self, listing: Listing, authorization: str | None) -> Served:
        show = await verbose_show(self.http, listing.name, authorization)
        if show.remote_host:
            raise Unsupported(f"{listing.name} is a cloud model. It doesn't run on this server.")
        about = await self.http.call("/api/version", Json, None, authorization)
        return Served(
            version=str(about.get("version", "")),
            weights=next(iter(show.weights), ""),
            metadata=show.model_info,
            digest=listing.digest,
            num_ctx=show.parameter("num_ctx"),
        )

    async def residents(self, authorization: str | None) -> dict[str, Resident]:
        return await in_memory.read(self.http, authorization)

    async def restore(
        self,
        listings: Sequence[Listing],
        residents: Mapping[str, Resident],
        authorization: str | None,
        say: Callable[[str], None],
    ) -> None:
        await in_memory.restore(self.http, residents, authorization, say)

    def forget(self) -> None:
        super().forget()
        self._loader.forget()

    @property
    def _checks_for_itself(self) -> bool:
        return not self.may_cut

    async def _embed(self, request: EmbedRequest, *, truncate: bool = False) -> Vectors:
        if not all(isinstance(item, str) for item in request.inputs):
            raise Unsupported(
                "Ollama embeds only text, and this input is token ids. "
                "LangChain's OpenAIEmbeddings sends text with `check_embedding_ctx_length=False`."
            )
        body: Json = request.extra | {"model": request.model}
        if request.num_ctx:
            body["options"] = (request.extra.get("options") or {}) | {"num_ctx": request.num_ctx}
        if request.route == _OLD_EMBED and request.inputs:  # It doesn't normalise, and never cuts.
            body["prompt"] = request.inputs[0]
            reply = await self.http.fields(_OLD_EMBED, body, request.authorization)
            return Vectors([convert(reply.pop("embedding", None), list[float])], 0, reply)
        body |= given(input=request.inputs, truncate=truncate, dimensions=request.dimensions)
        reply = await self.http.fields("/api/embed", body, request.authorization)
        vectors = convert(reply.pop("embeddings", None), list[list[float]])
        tokens = reply.pop("prompt_eval_count", 0)
        return Vectors(vectors, tokens if type(tokens) is int else 0, reply)

    async def _inspect(self, request: Request) -> Model:
        stored, loaded = await self._catalog(request.authorization)
        if (entry := named(stored, request.model)) is None:
            raise UnknownModel(f"model '{request.model}' not found")
        show = self._in_use[request.model] = await self._show(entry, request.authorization)
        window: int | None
        if show.remote_host:  # A cloud model's vocabulary and template are out of reach.
            window, template = show.trained_window, Template(Meter(Bound()), True, False)
        else:
            window, template = await self._local_facts(request, entry, loaded)
        if not window:
            raise Unsupported(f"Ollama doesn't say what window '{entry.name}' has.")
        return Model(
            name=entry.name,
            digest=entry.digest,
            window=window,
            trained_window=show.trained_window,
            thinks="thinking" in show.capabilities,
            meter=template.meter,
            max_tokens=show.parameter("num_predict"),
            late_system=template.late_system,
            drops_tools=template.drops_tools,
        )

    async def _local_facts(
        self, request: Request, entry: Entry, loaded: list[Entry]
    ) -> tuple[int, Template]:
        window = await self._loader.known_window(request, entry, loaded)
        if window and (template := self._known_template(request, entry.digest)):
            return window, template
        async with self._loader.turn:
            # A kept vocabulary is built while the model loads, and is used while it is held here.
            window, _held = await asyncio.gather(
                self._loader.load(request, entry),
                kept_vocabulary(self._source(request, entry.digest)),
            )
            return window, await self._template(request, entry.digest, window)

    async def _infill_tokens(self, request: Request, model: Model) -> int:
        sample = Request(model="", kind="infill", messages=[Message("user", "1")] * 2)
        prompt = await self.counting(request, model.window).render(sample) or ""
        bos = model.meter.frame(replace(sample, kind="raw"))
        return max(bos + model.meter.text(prompt) - model.meter.total(sample), 0)

    async def _metadata(self, request: Request) -> Json | None:
        show = await if_served(verbose_show(self.http, request.model, request.authorization))
        return (
            show.model_info if show and not show.runs_on_mlx else None
        )  # MLX shows no vocabulary.

    async def _catalog(self, authorization: str | None) -> tuple[list[Entry], list[Entry]]:
        return await asyncio.gather(
            entries(self.http, STORED, authorization), entries(self.http, LOADED, authorization)
        )

    async def _show(self, entry: Entry, authorization: str | None) -> Show:
        async def fetch() -> Show:
            call = self.http.call("/api/show", Show, {"model": entry.name}, authorization)
            try:
                return await if_served(call) or Show()
            except UnknownModel:  # Still loaded, though its name has been removed.
                return Show()

        return await self._once(self._shows, ("show", entry.digest), fetch)


class NewOllama(Ollama):
    """From 0.30, `shift` is a launch flag of the model's process. A request that changed it would
    reload the model after each of a direct client's, so replies are capped instead."""

    on_llama_server = may_shift = True


class OldOllama(Ollama):
    caveat = (
        "This Ollama seems older than 0.12.6, so it can't be told not to cut. Leadline fits each "
        "prompt, but one that it miscounts could be cut unseen. Upgrade Ollama."
    )
    may_shift = may_cut = True


def for_version(http: Http, version: str) -> Ollama:
    """A build from source has the version 0.0.0, and gets the ways that are safe in any release."""
    release = tuple(map(int, re.findall(r"\d{1,9}", version)[:3]))
    kind = NewOllama if release >= _FIRST_ON_LLAMA_SERVER else Ollama
    backend = (OldOllama if (0, 0, 0) < release < _FIRST_THAT_REFUSES else kind)(http)
    backend.version = version
    return backend


def _generate_field(request: Request, name: str) -> bool:
    return request.route == protocol.GENERATE and bool(request.extra.get(name))
