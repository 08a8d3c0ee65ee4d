"""Lemonade. It lists a model's true window only while that model is loaded."""

import asyncio

from msgspec import Struct
from msgspec.structs import replace

from leadline.backends.compatible import Compatible
from leadline.backends.decoding import convert
from leadline.backends.facts import Listing
from leadline.backends.http import if_served
from leadline.conversation import Json, Request

_ABILITIES = {"tool-calling": "tools", "reasoning": "thinking", "vision": "vision"}


class _Entry(Struct):
    labels: list[str] = []
    max_context_window: int | None = None


class _Loaded(Struct):
    model_name: str


class _Health(Struct):
    all_models_loaded: list[_Loaded] | None = None


class Lemonade(Compatible):
    kind = "Lemonade"
    chooses_tools_by_name = False
    loads_models = frozenset({"/v1/load"})
    changes_models = frozenset({"/v1/unload"})

    async def listings(self, authorization: str | None = None) -> list[Listing]:
        ask = if_served(self.http.call("/v1/health", _Health, None, authorization))
        listings, health = await asyncio.gather(super().listings(authorization), ask)
        if health is None or health.all_models_loaded is None:
            return listings
        loaded = {model.model_name for model in health.all_models_loaded}
        return [replace(listing, loaded=listing.name in loaded) for listing in listings]

    async def unload(self, name: str, authorization: str | None = None) -> bool:
        if any(each.loaded and each.name == name for each in await self.listings(authorization)):
            await self.http.read("/v1/unload", {"model_name": name}, authorization)
        self.forget()
        return True

    def _listing(self, entry: Json) -> Listing:
        facts = convert(entry, _Entry)
        use = "embedding" if "embeddings" in facts.labels else "completion"
        abilities = (_ABILITIES[label] for label in facts.labels if label in _ABILITIES)
        return replace(
            super()._listing(entry),
            trained_window=facts.max_context_window,
            capabilities=(use, *abilities),
        )

    async def _find(self, request: Request) -> Listing:
        listing = await super()._find(request)
        if listing.loaded:
            return listing
        await self.http.read("/v1/load", {"model_name": listing.name}, request.authorization)
        return await super()._find(request)
