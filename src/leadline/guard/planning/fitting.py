"""Runs `fit` for the guard, away from the event loop when it could hold other requests up."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from cachetools import LRUCache

from leadline.backends import Model
from leadline.conversation import Request, Sizes
from leadline.fit import Aids, Fitted, Fitter, Room
from leadline.tokens.meter import Meter

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_QUICK_CHARACTERS = 2**15
_QUICK_MESSAGES = 256


class Fitting:
    def __init__(self) -> None:
        self._fitters: LRUCache[Meter, Fitter] = LRUCache(4)
        # Not the loop's own pool: a meter that waits for the server could starve its name lookups.
        self._threads = ThreadPoolExecutor(4, "leadline-fit")

    async def sizes(self, request: Request, model: Model, tool_tokens: int) -> Sizes:
        return await self.run(request, model, lambda fitter: fitter.sizes(request, tool_tokens))

    async def fit(
        self, request: Request, model: Model, room: Room, recall: bool, aids: Aids
    ) -> Fitted:
        return await self.run(
            request, model, lambda fitter: fitter.fit(request, room, recall=recall, aids=aids)
        )

    async def in_thread(self, work: Callable[[*Ts], T], *arguments: *Ts) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    async def run(self, request: Request, model: Model, work: Callable[[Fitter], T]) -> T:
        fitter = self._fitters.get(model.meter)
        if fitter is None:
            fitter = self._fitters[model.meter] = Fitter(model.meter)
        if not model.meter.remote and _is_quick(request):
            return work(fitter)
        return await self.in_thread(work, fitter)


def _is_quick(request: Request) -> bool:
    if len(request.messages) > _QUICK_MESSAGES:
        return False
    characters = sum(
        len(m.text) + len(m.thinking) + sum(len(call.arguments) for call in m.calls)
        for m in request.messages
    )
    return characters <= _QUICK_CHARACTERS
