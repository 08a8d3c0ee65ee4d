"""Fitting for a model whose text only the server can count."""

from collections.abc import Awaitable, Callable
from functools import partial

from msgspec.structs import replace

from leadline.backends import Backend
from leadline.backends.counting import in_thread, likely
from leadline.fit import Fitted
from leadline.guard.planning.plan import Prepared


async def fit_and_recount(
    backend: Backend, ready: Prepared, fit: Callable[[Prepared], Awaitable[Fitted]]
) -> Fitted:
    """Text that `fit` cuts or writes is given its likely size, and the server counts the result.

    If that is too long after all, the request is fitted again with sizes that can't be low.
    """
    hopeful = replace(ready, model=replace(ready.model, meter=likely(ready.model.meter)))
    for attempt in (hopeful, ready):
        fitted = await fit(attempt)
        receipt = fitted.receipt
        if not receipt.compacted:
            return fitted
        meter = (await backend.counted(fitted.request, ready.model)).meter
        tokens = ready.room.tool_tokens + await in_thread(partial(meter.total, fitted.request))
        if tokens <= max(receipt.forwarded_tokens, ready.room.budget):
            break
    receipt.evicted_tokens += receipt.forwarded_tokens - tokens
    receipt.forwarded_tokens = tokens
    return fitted
