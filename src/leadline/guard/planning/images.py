"""What a server charges for an image, which can be 16 tokens or 16,000.

It is measured with a call that holds that image alone. The cost depends only on the model and on
the image's width and height, so one call serves every image of that size.
"""

import asyncio
from base64 import b64decode
from collections.abc import Hashable
from contextlib import suppress
from io import BytesIO

from cachetools import LRUCache
from msgspec import json
from msgspec.structs import replace
from xxhash import xxh3_128_digest

from leadline.backends import SHORTEST_REPLY, Backend, Model
from leadline.conversation import Attachment, Message, Overflow, Request, UpstreamError

DEAR_IMAGE = 4096
"""A prompt that would fit with images of this many tokens isn't worth a measurement."""
_MOST_SIZES = 32
"""How many of a request's sizes are measured, newest first. Others are given the highest cost."""
_HEADER_CHARACTERS = 2**17
"""How much of a data URL is decoded to find the size."""


class ImageCosts:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._costs: LRUCache[Hashable, int | None] = LRUCache(4096)

    async def priced(self, request: Request, model: Model) -> Request:
        """The request with the tokens of each attachment, as far as the server tells them."""
        parts = [part for message in request.messages for part in message.attachments]
        shapes = await asyncio.to_thread(lambda: {id(part): _shape(part) for part in parts})
        samples = {shapes[id(part)]: part for part in reversed(parts)}
        costs = {
            shape: await self._cost(shape, part, request, model)
            for shape, part in list(samples.items())[:_MOST_SIZES]
        }
        highest = max(filter(None, costs.values()), default=None)

        def with_costs(message: Message) -> Message:
            own = (
                replace(a, tokens=costs.get(shapes[id(a)], highest)) for a in message.attachments
            )
            return replace(message, attachments=tuple(own)) if message.attachments else message

        return replace(request, messages=list(map(with_costs, request.messages)))

    async def _cost(
        self, shape: Hashable, part: Attachment, request: Request, model: Model
    ) -> int | None:
        key = model.name, model.digest, shape
        if key not in self._costs:
            with suppress(UpstreamError):  # The request itself will meet it, and report it.
                self._costs[key] = await self._measure(part, request, model)
        return self._costs.get(key)

    async def _measure(self, part: Attachment, request: Request, model: Model) -> int | None:
        """None if the server gives no count, or leaves images out of it."""
        bare = Request(model="", messages=[Message("user", "?")], max_tokens=SHORTEST_REPLY)
        bare = self._backend.beside(request, bare)
        alone = Message("user", "?", attachments=(replace(part, at=0),))
        try:
            usage = (await self._backend.complete(replace(bare, messages=[alone]))).usage
            whole = usage.prompt_tokens if usage else 0
        except Overflow as refusal:
            whole = refusal.prompt_tokens or 0
        meter = (await self._backend.counted(bare, model)).meter
        # An estimate of the call's other tokens runs high, so it isn't taken off.
        rest = meter.total(bare) if meter.exact else 0
        return whole - rest if whole > rest else None


def _shape(part: Attachment) -> Hashable:
    """What decides the cost: an image's width and height, or else the part's whole content."""
    from PIL import Image  # It is slow to import, and most requests have no image.

    _, is_data, data = part.url[:_HEADER_CHARACTERS].partition(";base64,")
    if is_data:
        with suppress(OSError, ValueError, Image.DecompressionBombError):
            header = BytesIO(b64decode(data[: len(data) // 4 * 4]))
            return Image.open(header, formats=("PNG", "JPEG", "GIF")).size
    return xxh3_128_digest(json.encode(part.url or part.wire))
