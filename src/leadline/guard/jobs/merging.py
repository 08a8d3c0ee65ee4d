"""Map and merge: one call for each piece of a long text, then calls on their answers."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from functools import partial
from typing import TypeVar

T = TypeVar("T")

LARGEST_PART = 6000
"""Small models lose facts in more tokens than this, whatever their window."""
SMALLEST_PART = 128


async def in_order(
    streams: Sequence[AsyncGenerator[T, None]], width: int
) -> AsyncGenerator[tuple[int, T], None]:
    """Run `width` streams at a time, and give each one's items, with its index, in their order.

    The first failure ends them all, and so does closing this.
    """
    queues: list[asyncio.Queue[tuple[T] | None]] = [asyncio.Queue() for _ in streams]
    waiting = iter(zip(streams, queues, strict=True))
    failures: list[Exception] = []

    async def work() -> None:
        try:
            for stream, queue in waiting:
                async with aclosing(stream):
                    async for item in stream:
                        queue.put_nowait((item,))
                queue.put_nowait(None)
        except Exception as error:
            failures.append(error)
            for queue in queues:
                queue.put_nowait(None)

    workers = [asyncio.create_task(work()) for _ in range(min(width, len(streams)))]
    try:
        for index, queue in enumerate(queues):
            while boxed := await queue.get():
                yield index, boxed[0]
            if failures:
                raise failures[0]
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)


async def answered(
    asks: Sequence[Callable[[], Awaitable[str]]], width: int
) -> AsyncGenerator[str, None]:
    """What each call gives, in order, with `width` of them running at a time."""

    async def stream(ask: Callable[[], Awaitable[str]]) -> AsyncGenerator[str, None]:
        yield await ask()

    async with aclosing(in_order([stream(ask) for ask in asks], width)) as answers:
        async for _, answer in answers:
            yield answer


async def condensed(
    texts: Sequence[str],
    pack: Callable[[Sequence[str]], Awaitable[list[str]]],
    ask: Callable[[str], Awaitable[str]],
    width: int,
) -> str:
    """The texts if one call can take them, and else notes on them, or notes on those, that it can.

    `pack` fills calls with texts. An answer of `ask` must be well under half of a call's room.
    """
    while len(packed := await pack(texts)) > 1:
        texts = [
            answer async for answer in answered([partial(ask, text) for text in packed], width)
        ]
    return "".join(packed)
