"""KoboldCpp. It cuts a long prompt in silence, so all rests on counting with its tokenizer."""

import asyncio

from msgspec import Struct
from msgspec.structs import replace

from leadline.backends.compatible import Compatible, TextCounting
from leadline.backends.facts import Listing
from leadline.backends.http import if_served
from leadline.conversation import Request

_MOST_CHARACTERS = 12_000
"""Some releases count a text of 50,000 tokens or more as 0. A character is at most four tokens."""


class _Value(Struct):
    value: int


class KoboldCpp(Compatible):
    kind = "KoboldCpp"
    any_name = True

    async def listings(self, authorization: str | None = None) -> list[Listing]:
        ask = self.http.call("/api/extra/true_max_context_length", _Value, None, authorization)
        listings, window = await asyncio.gather(super().listings(authorization), if_served(ask))
        return [replace(listing, window=window.value if window else None) for listing in listings]

    def counting(self, request: Request, window: int) -> TextCounting:
        async def count(text: str) -> int:
            route, body = "/api/extra/tokencount", {"prompt": text}
            return (await self.http.call(route, _Value, body, request.authorization)).value

        return TextCounting(count, window, _MOST_CHARACTERS)
