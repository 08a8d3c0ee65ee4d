"""A model on a server, as the probe talks to it."""

import asyncio
from dataclasses import dataclass

from msgspec.structs import replace

from leadline.backends import Backend, Model
from leadline.conversation import Request


@dataclass(frozen=True)
class Target:
    backend: Backend
    model: Model
    authorization: str | None = None

    def addressed(self, request: Request) -> Request:
        return self.backend.adapt(replace(request, authorization=self.authorization))

    async def count(self, request: Request) -> int:
        tools = await self.backend.tool_tokens(self.addressed(request))
        model = await self.backend.counted(self.addressed(request), self.model)
        return tools + await asyncio.to_thread(model.meter.total, request)
