"""vLLM."""

import asyncio
import hashlib
import re
from collections.abc import Hashable

from cachetools import LRUCache, TTLCache
from msgspec import Struct
from msgspec.structs import replace

from leadline.backends.base import unknown_model
from leadline.backends.facts import Listing, Model
from leadline.backends.http import Http, if_served
from leadline.backends.openai import OpenAIServer, prefill
from leadline.backends.vectors import Head, about
from leadline.backends.vllm.counting import SAMPLE, Counting, Tokens
from leadline.conversation import Json, Request, Unsupported, UpstreamError
from leadline.conversation.embedding import EmbedRequest, Vectors

_CUT = "truncate_prompt_tokens"
_BATCH = 4
"""It batches far more requests than this, but doesn't say how many."""
_KV_CACHE = re.compile(rb'^vllm:cache_config_info\{.*?\bcache_dtype="(\w+)"', re.MULTILINE)


class _Sleep(Struct):
    is_sleeping: bool = False


class Vllm(OpenAIServer):
    kind = "vLLM"
    repeats_prefill = False
    changes_models = frozenset({"/sleep"})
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
        window = await self._window(entries, None, authorization)
        return [
            Listing(name=e["id"], digest=_digest(e), window=window, loaded=not asleep, openai=e)
            for e in entries
        ]

    def adapt(self, request: Request) -> Request:
        if request.extra.get(_CUT) is not None:
            raise Unsupported(
                f"`{_CUT}` has vLLM cut the prompt in silence. Leave it out: Leadline fits it."
            )
        return super().adapt(request)

    def counting(self, request: Request, window: int) -> Counting:
        return Counting(self.http, request, window)

    async def head(self, request: EmbedRequest) -> Head:
        [item] = request.inputs
        counting = self.counting(about(request), 0)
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

    async def warm_up(self, request: Request, model: Model) -> Request | None:
        if await self._asleep(request.authorization):
            return None
        same_start = await if_served(self.counting(request, model.window).starts_like_raw())
        return self._warming_call(request) if same_start else None

    def forget(self) -> None:
        super().forget()
        self._can_sleep = True

    @property
    def _checks_for_itself(self) -> bool:
        return not (self._can_sleep or self.may_cut)

    async def _encode(self, request: Request) -> tuple[str, Json]:
        route, body = await super()._encode(request)
        if route != request.route:
            body.setdefault("max_tokens", None)  # Or a raw prompt's reply ends after 16 tokens.
            if "repeat_penalty" in body:
                body["repetition_penalty"] = body.pop("repeat_penalty")
            if prefill(request):  # Or it closes that turn, and begins another.
                body |= {"continue_final_message": True, "add_generation_prompt": False}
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
            if_served(counting.tokenize(SAMPLE)),
            self._once(self._kv_caches, "kv", lambda: self._kv_cache(authorization)),
            self._wake(authorization),
        )
        entry = next((entry for entry in entries if entry["id"] == request.model), None)
        if entry is None:
            raise unknown_model(request.model, [entry["id"] for entry in entries])
        digest = _digest(entry)
        window = await self._window(entries, sample, authorization)
        if not window:
            raise Unsupported(f"vLLM doesn't say what window '{request.model}' has.")
        # The sample shows a change of template. It may hold the date, so it isn't in the digest.
        key = f"{digest} {sample and sample.tokens}"
        root = str(entry.get("root") or entry["id"])
        template = await self._template(request, digest, window, root, sample=key)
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
            slots=_BATCH,
        )

    async def _window(
        self, entries: list[Json], sample: Tokens | None, authorization: str | None
    ) -> int | None:
        """A LoRA adapter's entry has no window. It has that of the server's one base model."""
        sizes = [sample and sample.max_model_len, *(e.get("max_model_len") for e in entries)]
        return next((size for size in sizes if type(size) is int and size > 0), None)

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


def _digest(entry: Json) -> str:
    return hashlib.sha256(str(entry.get("root") or entry["id"]).encode()).hexdigest()
