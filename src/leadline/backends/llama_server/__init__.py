"""llama.cpp's llama-server."""

import asyncio
import hashlib
import re
from collections.abc import Hashable, Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from secrets import token_hex
from typing import Any

from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from leadline.backends.base import SHORTEST_REPLY
from leadline.backends.decoding import convert
from leadline.backends.facts import Listing, Manual, Model, Served
from leadline.backends.http import Http
from leadline.backends.llama_server import router, weights
from leadline.backends.llama_server.counting import Counting, Prompt
from leadline.backends.llama_server.router import Entry, Meta
from leadline.backends.openai import OpenAIServer, protocol
from leadline.backends.vectors import Head, about
from leadline.conversation import Json, Overflow, Request, UnknownModel, Unsupported, UpstreamError
from leadline.conversation.embedding import EmbedRequest, Vectors
from leadline.tokens.gguf import read_metadata

_THINKS = re.compile(r"enable_thinking|reasoning_effort|<think>|\[THINK\]")
_NOT_READY = re.compile("not loaded|not running|proxy error|Loading model")
_BEFORE, _AFTER = "LEADLINEPREFIX", "LEADLINESUFFIX"


class _Defaults(Struct):
    n_ctx: int


class _Cap(Struct):
    n_predict: int = -1


class _Completion(Struct):
    generation_settings: _Cap | None = None


class _Props(Struct):
    default_generation_settings: _Defaults
    total_slots: int | None = None
    is_sleeping: bool = False
    media_marker: str = ""
    """It is random, so it changes when the server restarts."""
    model_path: str = ""
    chat_template: str = ""
    chat_template_caps: Json = {}
    modalities: Json = {}
    bos_token: str = ""


class LlamaServer(OpenAIServer):
    kind = "llama-server"
    may_shift = True  # No route shows whether it was started with --context-shift.
    chooses_tools_by_name = False
    any_name = True
    loads_models = frozenset({"/models/load"})
    changes_models = frozenset({"/models/unload"})
    manual = Manual(
        program="llama-server",
        other_template="--jinja --chat-template-file",
        prompt_cache="Remove --no-cache-prompt. For a sliding-window model, try --swa-full.",
    )
    refuses_overflow = frozenset(
        {"/completion", "/completions", "/embedding", "/embeddings", "/v1/audio/transcriptions"}
    )

    def __init__(self, http: Http) -> None:
        super().__init__(http)
        self._infill_frames: LRUCache[Hashable, str] = LRUCache(16)
        self._is_router = True
        self._alone: tuple[Hashable, Entry] | None = None
        self._seats = router.Seats(http)
        self._samples: LRUCache[Hashable, bytes] = LRUCache(256)
        self._caps: LRUCache[Hashable, int] = LRUCache(256)
        self._digests: LRUCache[Hashable, str] = LRUCache(256)
        self._windows: LRUCache[Hashable, int] = LRUCache(256)

    async def listings(self, authorization: str | None = None) -> list[Listing]:
        listed = await self._listed(authorization)
        return await asyncio.gather(*(self._listing(fields, authorization) for fields in listed))

    def adapt(self, request: Request) -> Request:
        """A cap of 0 only fills its prompt cache, and it writes one token. To others, 0 is none."""
        if not request.max_tokens and 0 in map(request.wire.get, protocol.CAPS):
            request = replace(request, max_tokens=1)
        return super().adapt(request)

    def counting(self, request: Request, window: int) -> Counting:
        return Counting(self.http, request, window)

    async def head(self, request: EmbedRequest) -> Head:
        """It can't cut an input, but it takes token ids, and its refusals end with the limit."""
        [item] = request.inputs
        counting = self.counting(about(request), 0)
        tokens = await counting.tokenize(item) if isinstance(item, str) else item
        bare, framed = await counting.tokenize("a", special=False), await counting.tokenize("a")
        ending = framed[framed.index(bare[-1]) + 1 :] if isinstance(item, str) else []
        kept = tokens
        while True:
            try:
                return Head(await self.vectors(replace(request, inputs=[kept])), len(tokens))
            except Overflow as refusal:
                limit = min(len(kept) - 1, *map(int, re.findall(r"\d+", str(refusal))))
                if limit <= len(ending):
                    raise
                kept = tokens[: limit - len(ending)] + ending

    async def unload(self, name: str, authorization: str | None = None) -> bool:
        async def is_loaded() -> bool:
            return (await router.find(self.http, name, authorization)).has_process

        entry = await router.find(self.http, name, authorization)
        if not entry.status:
            return False
        if entry.has_process:
            await self.http.read("/models/unload", {"model": entry.id}, authorization)
        return await self._wait_until_gone(is_loaded)

    async def get_ready(self, request: Request, listing: Listing) -> None:
        props = await self._props(request.model, request.authorization)
        if props and not props.is_sleeping:
            await super().get_ready(request, listing)

    async def warm_up(self, request: Request, model: Model) -> Request | None:
        props = await self._props(request.model, request.authorization)
        return self._warming_call(request) if props and not props.is_sleeping else None

    async def describe(self, listing: Listing, authorization: str | None) -> Served:
        props = await self._props(listing.name, authorization) if listing.loaded else None
        if props is None:
            return Served()
        status = convert(listing.openai, Entry).status
        arguments = status.args if status else []
        return Served(weights=props.model_path, slots=props.total_slots, arguments=arguments)

    def forget(self) -> None:
        super().forget()
        self._seats.forget()

    @property
    def _checks_for_itself(self) -> bool:
        return not self._is_router

    def _using(self, name: str, authorization: str | None) -> AbstractAsyncContextManager[None]:
        return self._seats.take(name, authorization)

    async def _listing(self, fields: Json, authorization: str | None) -> Listing:
        entry = convert(fields, Entry)
        props = await self._props(entry.id, authorization) if entry.runs else None
        window = props.default_generation_settings.n_ctx if props else None
        arguments = entry.status.args if entry.status else []
        inputs = entry.architecture.input_modalities if entry.architecture else ()
        abilities = {
            "embedding" if "--embeddings" in arguments else "completion": True,
            "tools": props and props.chat_template_caps.get("supports_tools"),
            "thinking": props and _THINKS.search(props.chat_template),
            "vision": props.modalities.get("vision") if props else "image" in inputs,
        }
        meta = entry.meta or Meta()
        return Listing(
            name=entry.id,
            aliases=entry.aliases,
            digest=self._digests.get(_identity(props), "") if props else "",
            window=window or self._windows.get(_launch(entry)),
            trained_window=meta.n_ctx_train or entry.context_length,
            loaded=entry.state in ("loaded", "loading"),
            capabilities=tuple(name for name, able in abilities.items() if able),
            size=meta.size or 0,
            openai={name: value for name, value in fields.items() if name != "context_length"},
        )

    async def _running(self, name: str, authorization: str | None) -> tuple[Entry, _Props]:
        entry, props = await asyncio.gather(
            router.find(self.http, name, authorization), self._props(name, authorization)
        )
        for _ in range(4):  # Another model may push it out as soon as it is loaded.
            if props and entry.runs:
                self._windows[_launch(entry)] = props.default_generation_settings.n_ctx
                return entry, props
            entry = await router.load(self.http, entry, authorization)
            props = await self._props(name, authorization)
        raise UpstreamError(f"llama-server doesn't keep '{name}' loaded.", 503)

    async def _current(self, name: str, authorization: str | None) -> tuple[Entry, _Props]:
        """A server with one model lists it the same until it restarts, which `/props` shows."""
        if self._alone:
            props = await self._props(name, authorization)
            if props and props.media_marker and _identity(props) == self._alone[0]:
                return self._alone[1], props
        entry, props = await self._running(name, authorization)
        self._alone = None if entry.status else (_identity(props), entry)
        return entry, props

    async def _embed(self, request: EmbedRequest) -> Vectors:
        await self._running(request.model, request.authorization)
        return await super()._embed(request)

    async def _inspect(self, request: Request) -> Model:
        entry, props = await self._current(request.model, request.authorization)
        self._is_router = entry.status is not None
        defaults, meta = props.default_generation_settings, entry.meta or Meta()
        facts = f"{meta.n_params} {meta.size} {props.chat_template}"
        path = Path(props.model_path)
        sample = await self._once(
            self._samples, weights.version(path), lambda: asyncio.to_thread(weights.sample, path)
        )
        digest = hashlib.sha256(facts.encode() + sample).hexdigest()
        template = await self._template(request, digest, defaults.n_ctx)
        self._digests[_identity(props)] = digest
        launch = ("cap", digest, _identity(props), _launch(entry))
        cap = await self._once(self._caps, launch, lambda: self._ask_cap(request))
        return Model(
            name=entry.id,
            digest=digest,
            window=defaults.n_ctx,
            trained_window=meta.n_ctx_train,
            thinks=bool(_THINKS.search(props.chat_template)),
            meter=template.meter,
            max_tokens=cap if cap > 0 else None,
            late_system=template.late_system,
            drops_tools=template.drops_tools,
            slots=props.total_slots or 1,
            kv_cache=entry.status.kv_cache if entry.status else None,
        )

    async def _ask_cap(self, request: Request) -> int:
        """The server's --n-predict, or -1. Only a reply to a request with no cap shows it.

        The grammar and the stop word end that reply within three tokens.
        """
        body = {"model": request.model, "prompt": token_hex(2), "grammar": 'root ::= "1 2"'}
        try:
            reply = await self.http.call(
                "/completion", _Completion, body | {"stop": ["2"]}, request.authorization
            )
        except (UpstreamError, Overflow):  # A model that only embeds can't answer.
            return -1
        return (reply.generation_settings or _Cap()).n_predict

    async def _metadata(self, request: Request) -> Mapping[str, Any] | None:
        _, props = await self._running(request.model, request.authorization)
        try:
            return await asyncio.to_thread(read_metadata, Path(props.model_path))
        except (OSError, ValueError):  # The file is on another machine, or another user's.
            return None

    async def _encode(self, request: Request) -> tuple[str, Json]:
        route, body = await super()._encode(request)
        if request.kind == "infill":
            frame = await self._frame(request)
            sides = {_BEFORE: body["prompt"], _AFTER: body.pop("suffix")}
            body["prompt"] = re.sub(f"{_BEFORE}|{_AFTER}", lambda match: sides[match[0]], frame)
        if request.kind != "chat" and request.schema is not None and request.route != route:
            body["json_schema"] = request.schema
        if body.get("repeat_last_n") == -1:  # It means the whole window, and new builds refuse it.
            body["repeat_last_n"] = (await self.model(request)).window
        return route, body

    async def _infill_tokens(self, request: Request, model: Model) -> int:
        bare = re.sub(f"{_BEFORE}|{_AFTER}", "", await self._frame(request))
        tokens = await self.counting(request, model.window).count_text(bare)
        return max(tokens - model.meter.frame(request), 0)

    async def _frame(self, request: Request) -> str:
        model = await self.model(request)
        key = (model.digest, model.window)
        return await self._once(self._infill_frames, key, lambda: self._ask_frame(request))

    async def _ask_frame(self, request: Request) -> str:
        """The model's fill-in-the-middle prompt around two placeholders.

        `/v1/completions` ignores `suffix`, and `/infill` cuts both sides in silence.
        """
        body = {"model": request.model, "input_prefix": _BEFORE, "input_suffix": _AFTER}
        try:
            echo = await self.http.call(
                "/infill", Prompt, body | {"n_predict": SHORTEST_REPLY}, request.authorization
            )
        except UpstreamError as error:
            if error.status == 501:
                raise Unsupported(f"`suffix` can't be used: {error}") from error
            raise
        if _BEFORE not in echo.prompt or _AFTER not in echo.prompt:
            raise Unsupported("`suffix` can't be used: llama-server's --batch-size is too small.")
        _, props = await self._running(request.model, request.authorization)
        return echo.prompt.removeprefix(props.bos_token)

    async def _props(self, name: str, authorization: str | None) -> _Props | None:
        """None if the model isn't loaded yet."""
        path = router.props_path(name)
        try:
            return await self.http.call(path, _Props, None, authorization)
        except UnknownModel:
            return None
        except UpstreamError as error:
            if _NOT_READY.search(str(error)):
                return None
            raise


def _launch(entry: Entry) -> Hashable:
    """What decides the window that a router's model gets."""
    return entry.id, entry.status and entry.status.preset


def _identity(props: _Props) -> Hashable:
    """It changes when the server restarts, or has other weights or another template."""
    return (
        props.media_marker,
        props.model_path,
        props.default_generation_settings.n_ctx,
        props.chat_template,
    )
