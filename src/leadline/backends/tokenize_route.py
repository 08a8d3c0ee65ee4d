"""Counts with the server's tokenize route, for a model whose vocabulary is out of reach."""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from concurrent.futures import wait
from hashlib import blake2b
from typing import Any

_REMEMBERED = 65_536
"""Counts kept, by a hash of their text: about 10 MB."""


class TokenizeRoute:
    """Made on the event loop, whose connections it uses, and called from other threads."""

    exact = True

    def __init__(self, count_text: Callable[[str], Coroutine[Any, Any, int]], bos: int) -> None:
        self._count_text, self._bos = count_text, bos
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.current_thread()
        self._counts: OrderedDict[bytes, int] = OrderedDict()
        self._lock = threading.Lock()

    def count(self, text: str) -> int:
        if not text:
            return 0
        if threading.current_thread() is self._loop_thread:
            raise RuntimeError("a remote meter can't count on the event loop's own thread")
        key = blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
        with self._lock:
            if key in self._counts:
                self._counts.move_to_end(key)
                return self._counts[key]
        tokens = self._ask(text) - self._bos
        with self._lock:
            self._counts[key] = tokens
            if len(self._counts) > _REMEMBERED:
                self._counts.popitem(last=False)
        return tokens

    def _ask(self, text: str) -> int:
        answer = asyncio.run_coroutine_threadsafe(self._count_text(text), self._loop)
        while not answer.done():
            if self._loop.is_closed():
                raise RuntimeError("the event loop closed during a count")
            wait([answer], timeout=1)
        return answer.result()
