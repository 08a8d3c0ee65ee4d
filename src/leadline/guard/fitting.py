"""Runs `fit` for the guard, away from the event loop when it could hold other requests up."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from cachetools import LRUCache

from leadline.backends import Model
from leadline.conversation import Request, Sizes
from leadline.fit import Fitted, Fitter, Room
from leadline.guard.settings import Settings
from leadline.tokens.meter import Meter

T = TypeVar("T")

_QUICK_CHARACTERS = 2**15
_QUICK_MESSAGES = 256


class Fitting:
    def __init__(self) -> None:
        self._fitters: LRUCache[Meter, Fitter] = LRUCache(4)
        # Not the loop's own pool: a meter that waits for the server could starve its name lookups.
        self._threads = ThreadPoolExecutor(4, "leadline-fit")

    async def sizes(self, request: Request, model: Model, tool_tokens: int) -> Sizes:
        return await self._run(request, model, lambda fitter: fitter.sizes(request, tool_tokens))

    async def fit(self, request: Request, model: Model, room: Room, settings: Settings) -> Fitted:
        return await self._run(
            request, model, lambda fitter: fitter.fit(request, room, recall=settings.recall)
        )

    async def _run(self, request: Request, model: Model, work: Callable[[Fitter], T]) -> T:
        fitter = self._fitters.get(model.meter)
        if fitter is None:
            fitter = self._fitters[model.meter] = Fitter(model.meter)
        if not model.meter.remote and _is_quick(request):
            return work(fitter)
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, fitter)


def _is_quick(request: Request) -> bool:
    if len(request.messages) > _QUICK_MESSAGES:
        return False
    characters = sum(
        len(m.text) + len(m.thinking) + sum(len(call.arguments) for call in m.calls)
        for m in request.messages
    )
    return characters <= _QUICK_CHARACTERS
