"""What counting needs of a server."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar, runtime_checkable

from leadline.conversation import Request, UpstreamError

T = TypeVar("T")

ANSWER_SECONDS = 30.0
"""How long a server may take to count or render."""


class CountingServer(Protocol):
    """One loaded model on one server, under one caller's key. It isn't kept past that request."""

    @property
    def window(self) -> int: ...

    @property
    def tokenizes(self) -> bool:
        """Whether `count_text` is a tokenize route: cheap, and good for any length."""

    @property
    def queues(self) -> bool:
        """Whether its answers may wait for other requests' replies, so that no time limit fits."""

    async def render(self, request: Request) -> str | None:
        """A chat's prompt, uncut. None if this server can't render. Raises UpstreamError, with
        the server's status, if the template rejects the chat."""

    async def count_text(self, text: str) -> int:
        """The server's own count of a raw text, with whatever BOS it adds."""


@runtime_checkable
class Detokenizes(CountingServer, Protocol):
    """A server whose vocabulary can be read."""

    async def token_ids(self, text: str) -> list[int]:
        """A raw text's tokens, with whatever BOS the server adds."""

    async def text_of(self, ids: Sequence[int]) -> str:
        """The tokens' text, special ones included. Bytes that aren't UTF-8 give U+FFFD."""


async def in_time(server: CountingServer, call: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(None if server.queues else ANSWER_SECONDS):
            return await call
    except TimeoutError:
        note = f"The server's tokenizer gave no answer within {ANSWER_SECONDS:g} seconds."
        raise UpstreamError(note, 504) from None


async def in_thread(work: Callable[[], T]) -> T:
    """Not in the loop's own pool: work that takes seconds could starve its name lookups."""
    pool = ThreadPoolExecutor(1, "leadline-count")
    try:
        return await asyncio.get_running_loop().run_in_executor(pool, work)
    finally:
        pool.shutdown(wait=False)
