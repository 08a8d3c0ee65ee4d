"""SGLang, which lists and counts as vLLM does."""

from collections.abc import Hashable

from cachetools import TTLCache
from msgspec import Struct

from leadline.backends.base import Backend
from leadline.backends.http import Http, if_served
from leadline.backends.vectors import Head
from leadline.backends.vllm import Vllm
from leadline.backends.vllm.counting import Tokens
from leadline.conversation import Json
from leadline.conversation.embedding import EmbedRequest

_INFO_SECONDS = 60
"""How long its launch settings are trusted. To tell them, it has to ask each of its workers."""


class _Info(Struct):
    max_req_input_len: int | None = None
    kv_cache_dtype: str = ""


class Sglang(Vllm):
    kind = "SGLang"
    may_cut = True  # Under --allow-auto-truncate.
    refuses_overflow = frozenset()

    def __init__(self, http: Http) -> None:
        super().__init__(http)
        self._infos: TTLCache[Hashable, _Info] = TTLCache(1, _INFO_SECONDS)

    async def head(self, request: EmbedRequest) -> Head:
        return await Backend.head(self, request)

    async def unload(self, name: str, authorization: str | None = None) -> bool:
        return False

    def forget(self) -> None:
        super().forget()
        self._infos.clear()

    async def _window(
        self, entries: list[Json], sample: Tokens | None, authorization: str | None
    ) -> int | None:
        """Its `/tokenize` gives the tokenizer's limit. A small KV pool lowers the listed one."""
        listed = await super()._window(entries, None, authorization)
        pool = (await self._info(authorization)).max_req_input_len
        return min(filter(None, (listed, pool)), default=None)

    async def _kv_cache(self, authorization: str | None) -> str:
        return (await self._info(authorization)).kv_cache_dtype

    async def _asleep(self, authorization: str | None) -> bool:
        return False

    async def _info(self, authorization: str | None) -> _Info:
        async def fetch() -> _Info:
            call = self.http.call("/get_server_info", _Info, None, authorization)
            return await if_served(call) or _Info()

        return await self._once(self._infos, "info", fetch)
