"""vLLM."""

import asyncio
import hashlib
import re
from collections.abc import Hashable

from cachetools import LRUCache, TTLCache
from msgspec import Struct
from msgspec.structs import replace

from leadline.backends.base import Listing, Model, unknown_model
from leadline.backends.http import Http, if_served
from leadline.backends.openai import OpenAIServer, protocol
from leadline.backends.vectors import EmbedRequest, Head, Vectors
from leadline.conversation import Json, Message, Request, Unsupported, UpstreamError

_CUT = "truncate_prompt_tokens"
_KV_CACHE = re.compile(rb'^vllm:cache_config_info\{.*?\bcache_dtype="(\w+)"', re.MULTILINE)
_SAMPLE = Request(model="", messages=[Message("user", "Hello.")])


class _Tokens(Struct):
    tokens: list[int]
    max_model_len: int | None = None


class _Text(Struct):
    prompt: str


class _Sleep(Struct):
    is_sleeping: bool


class Vllm(OpenAIServer):
    kind = "vLLM"
    refuses_overflow = frozenset(
        {"/pooling", "/classify", "/score", "/v1/score", "/rerank", "/v1/rerank"}
    )

    def __init__(self, http: Http) -> None:
        super().__init__(http)
        self._can_sleep = True
        self._thinkers: LRUCache[Hashable, bool] = LRUCache(256)
        self._kv_caches: TTLCache[Hashable, str] = TTLCache(1, 60)

    async def listings(self, authorization: str | None = None) -> list[Listing]:
        entries, asleep = await asyncio.gather(
            self._listed(authorization), self._asleep(authorization)
        )
        window = _window(entries)
        return [Listing(name=e["id"], window=window, loaded=not asleep, openai=e) for e in entries]

    def adapt(self, request: Request) -> Request:
        if request.extra.get(_CUT) is not None:
            raise Unsupported(
                f"`{_CUT}` has vLLM cut the prompt in silence. Leave it out: Leadline fits it."
            )
        return super().adapt(request)

    def counting(self, request: Request, window: int) -> "_Counting":
        return _Counting(self.http, request, window)

    async def head(self, request: EmbedRequest) -> Head:
        [item] = request.inputs
        counting = self.counting(
            Request(model=request.model, authorization=request.authorization), 0
        )
        whole = await counting.count_text(item) if isinstance(item, str) else len(item)
        extra = request.extra | {_CUT: -1, "truncation_side": "right"}
        return Head(await super()._embed(replace(request, extra=extra)), whole)

    async def unload(self, name: str, authorization: str | None = None) -> bool:
        """Its weights move to the CPU's memory until `_wake`, once its running requests end."""
        asleep = await self._asleep(authorization)
        if self._can_sleep and not asleep:
            await self.http.read("/sleep?level=1&mode=wait", {}, authorization)
            self._models.clear()
        return self._can_sleep

    def forget(self) -> None:
        super().forget()
        self._can_sleep = True

    async def _encode(self, request: Request) -> tuple[str, Json]:
        route, body = await super()._encode(request)
        if route != request.route:
            body.setdefault("max_tokens", None)  # Or a raw prompt's reply ends after 16 tokens.
            if "repeat_penalty" in body:
                body["repetition_penalty"] = body.pop("repeat_penalty")
        return route, body

    async def _embed(self, request: EmbedRequest) -> Vectors:
        if request.extra.get(_CUT) is not None:
            raise Unsupported(f"`{_CUT}` has vLLM cut inputs in silence. Send `truncate: true`.")
        await self._wake(request.authorization)
        return await super()._embed(request)

    async def _inspect(self, request: Request) -> Model:
        counting, authorization = self.counting(request, 0), request.authorization
        entries, sample, kv_cache, _ = await asyncio.gather(
            self._listed(authorization),
            if_served(counting.tokenize(_SAMPLE)),
            self._once(self._kv_caches, "kv", lambda: self._kv_cache(authorization)),
            self._wake(authorization),
        )
        entry = next((entry for entry in entries if entry["id"] == request.model), None)
        if entry is None:
            raise unknown_model(request.model, [entry["id"] for entry in entries])
        digest = hashlib.sha256(str(entry.get("root") or entry["id"]).encode()).hexdigest()
        window = (sample.max_model_len if sample else None) or _window(entries)
        if not window:
            raise Unsupported(f"vLLM doesn't say what window '{request.model}' has.")
        # The sample shows a change of template. It may hold the date, so it isn't in the digest.
        key = f"{digest} {sample and sample.tokens}"
        template = await self._template(request, key, window)
        return Model(
            name=entry["id"],
            digest=digest,
            window=window,
            trained_window=None,
            thinks=await self._once(self._thinkers, key, counting.thinks),
            meter=template.meter,
            late_system=template.late_system,
            drops_tools=template.drops_tools,
            kv_cache=kv_cache or None,
        )

    async def _kv_cache(self, authorization: str | None) -> str:
        try:
            found = _KV_CACHE.search(await self.http.read("/metrics", None, authorization))
        except UpstreamError:
            return ""
        return found[1].decode() if found else ""

    async def _wake(self, authorization: str | None) -> None:
        if await self._asleep(authorization):
            await self.http.read("/wake_up", {}, authorization)

    async def _asleep(self, authorization: str | None) -> bool:
        """The routes for sleep exist only under VLLM_SERVER_DEV_MODE."""
        if not self._can_sleep:
            return False
        try:
            return (await self.http.call("/is_sleeping", _Sleep, None, authorization)).is_sleeping
        except UpstreamError as error:
            if error.status not in (403, 404):
                raise
        self._can_sleep = False
        return False


def _window(entries: list[Json]) -> int | None:
    """A LoRA adapter's entry has no window. It has that of the server's one base model."""
    return next(filter(None, (entry.get("max_model_len") for entry in entries)), None)


class _Counting:
    tokenizes = True

    def __init__(self, http: Http, like: Request, window: int) -> None:
        self._http, self.window = http, window
        self._model, self._authorization = like.model, like.authorization

    async def render(self, request: Request) -> str | None:
        return await if_served(self._render(request))

    async def _render(self, request: Request) -> str | None:
        """It gives only a chat's tokens, so they are turned back into text, less any BOS."""
        tokens, letter = (await self.tokenize(request)).tokens, await self._ids("a")
        has_bos = len(letter) > 1 and tokens[:1] == letter[:1]
        body = {"model": self._model, "tokens": tokens[1:] if has_bos else tokens}
        text = (await self._http.call("/detokenize", _Text, body, self._authorization)).prompt
        # Some tokenizers, such as Mistral's, leave the template's own tokens out of the text.
        return text if await self.count_text(text) >= len(tokens) else None

    async def count_text(self, text: str) -> int:
        return len(await self._ids(text))

    async def thinks(self) -> bool:
        on, off = [await self.render(replace(_SAMPLE, think=think)) for think in (True, False)]
        return on != off or bool(re.search(r"<think>|\[THINK\]|Reasoning: ", on or ""))

    async def tokenize(self, request: Request) -> _Tokens:
        _, chat = protocol.encode(request)
        rendered = ("messages", "tools", "chat_template_kwargs")
        return await self._ask({name: chat[name] for name in rendered if name in chat})

    async def _ids(self, text: str) -> list[int]:
        return (await self._ask({"prompt": text})).tokens

    async def _ask(self, body: Json) -> _Tokens:
        body = body | {"model": self._model}
        return await self._http.call("/tokenize", _Tokens, body, self._authorization)
