"""Runs `fit` for the guard, away from the event loop when it could hold other requests up."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from threading import Event
from typing import TypeVar, TypeVarTuple

from cachetools import LRUCache

from leadline.backends import Model
from leadline.conversation import Request, Sizes
from leadline.conversation.abandon import given_up
from leadline.fit import Fitter
from leadline.tokens.meter import Meter

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_QUICK_CHARACTERS = 2**15
"""Less text than this is fitted on the event loop."""
_QUICK_MESSAGES = 256
_HUGE_CHARACTERS = 2**21
"""More text than this is fitted one request at a time, and leaves the other threads free."""


class Fitting:
    def __init__(self) -> None:
        self._fitters: LRUCache[Meter, Fitter] = LRUCache(4)
        # Not the loop's own pool: a long fit could starve its name lookups.
        self._threads = ThreadPoolExecutor(4, "leadline-fit")
        self._huge_thread = ThreadPoolExecutor(1, "leadline-fit-huge")

    async def sizes(self, request: Request, model: Model, tool_tokens: int) -> Sizes:
        return await self.run(request, model, lambda fitter: fitter.sizes(request, tool_tokens))

    async def in_thread(self, work: Callable[[*Ts], T], *arguments: *Ts) -> T:
        return await _until_cancelled(self._threads, partial(work, *arguments))

    async def run(self, request: Request, model: Model, work: Callable[[Fitter], T]) -> T:
        """Do `work` with the model's fitter, in a place that suits the request's size."""
        fitter = self._fitters.get(model.meter)
        if fitter is None:
            fitter = Fitter(model.meter)
            if not model.meter.remote:  # A remote meter serves only one request.
                self._fitters[model.meter] = fitter
        size = _characters(request)
        quick = size <= _QUICK_CHARACTERS and len(request.messages) <= _QUICK_MESSAGES
        if quick:
            return work(fitter)
        threads = self._huge_thread if size > _HUGE_CHARACTERS else self._threads
        return await _until_cancelled(threads, partial(work, fitter))


async def _until_cancelled(threads: ThreadPoolExecutor, work: Callable[[], T]) -> T:
    """If the caller is cancelled, work that waits is dropped, and work that runs stops soon."""
    context, stop = copy_context(), Event()
    context.run(given_up.set, stop)
    try:
        return await asyncio.get_running_loop().run_in_executor(threads, context.run, work)
    finally:
        stop.set()


def _characters(request: Request) -> int:
    characters = 0
    for message in request.messages:
        characters += len(message.text) + len(message.thinking)
        for call in message.calls:
            characters += len(call.arguments)
    return characters
