"""Learns from a server how it counts a model's prompts."""

import asyncio
import json
import math
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

from msgspec.structs import replace

from leadline.backends.http import if_served
from leadline.backends.tokenize_route import TokenizeRoute
from leadline.conversation import Message, Request, UpstreamError
from leadline.tokens import calibration, template
from leadline.tokens.counter import Counter, Estimate
from leadline.tokens.meter import Meter

T = TypeVar("T")

_REJECTED = (400, 422, 500)
"""How servers answer when a template raises. Any other failure says nothing about the template."""
_MOST_BOS = 8


class CountingServer(Protocol):
    """One loaded model on one server."""

    @property
    def window(self) -> int: ...

    @property
    def tokenizes(self) -> bool:
        """Whether `count_text` is a tokenize route: cheap, and good for any length."""

    async def render(self, request: Request) -> str | None:
        """A chat's prompt, uncut. None if this server can't render. Raises UpstreamError, with
        the server's status, if the template rejects the chat."""

    async def count_text(self, text: str) -> int:
        """The server's own count of a raw text, with whatever BOS it adds."""


async def learn_meter(
    metadata: Mapping[str, Any] | None, server: CountingServer, model_name: str
) -> Meter:
    """`metadata` is the model's GGUF keys, or None if they are out of reach."""
    one = await if_served(server.count_text(calibration.ONE_TOKEN))
    bos = 1 if one is None else min(max(one - 1, 0), _MOST_BOS)
    counter = Estimate() if one is None else await _counter(metadata, server, bos)
    prompts = await _render_samples(server, model_name)
    costs = await in_thread(lambda: template.learn_costs(prompts, counter, bos))
    return Meter(counter, costs, remote=isinstance(counter, TokenizeRoute))


async def count_tools(request: Request, meter: Meter, server: CountingServer) -> int:
    """What `request.tools` adds to a prompt. It depends on the tools and on whether the chat
    opens with system text, since many templates put the two in one block."""
    if not request.tools:
        return 0
    head = [Message("system", "Be brief.") for m in request.messages[:1] if m.role == "system"]
    bare = Request(model=request.model, messages=[*head, Message("user", "Hello.")])
    listed = await server.render(replace(bare, tools=request.tools))
    unlisted = await server.render(bare)
    if listed is None or unlisted is None:
        listed, unlisted = json.dumps(request.tools, indent=4, ensure_ascii=False), ""
        instructions = 256
    else:
        instructions = 0
    added = await in_thread(lambda: meter.text(listed) - meter.text(unlisted))
    return max(added, 0) + instructions


async def _counter(metadata: Mapping[str, Any] | None, server: CountingServer, bos: int) -> Counter:
    nearest = None
    if metadata is not None:
        samples = calibration.samples(math.inf if server.tokenizes else server.window - bos - 1)
        counts = {text: await server.count_text(text) - bos for text in samples}
        nearest = await in_thread(lambda: calibration.nearest(metadata, counts))
    if server.tokenizes and not (nearest and nearest.exact):
        return TokenizeRoute(server.count_text, bos)
    return nearest or Estimate()


async def _render_samples(server: CountingServer, model_name: str) -> dict[str, str]:
    prompts = {}
    for name, request in template.samples(model_name).items():
        try:
            prompt = await server.render(request)
        except UpstreamError as error:
            if error.status not in _REJECTED:
                raise
            continue
        if prompt is None:
            break
        prompts[name] = prompt
    return prompts


async def in_thread(work: Callable[[], T]) -> T:
    """Not in the loop's own pool: work that waits for the server could starve its name lookups."""
    pool = ThreadPoolExecutor(1, "leadline-count")
    try:
        return await asyncio.get_running_loop().run_in_executor(pool, work)
    finally:
        pool.shutdown(wait=False)
