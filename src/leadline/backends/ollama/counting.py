"""Ollama's template and tokenizer, which only its routes that generate can reach."""

from msgspec import Struct
from msgspec.structs import replace

from leadline.backends.base import SHORTEST_REPLY
from leadline.backends.ollama.loading import beside
from leadline.backends.ollama.protocol import Api
from leadline.conversation import Message, Request


class _Rendered(Struct):
    rendered_template: str = ""


class _Debug(Struct, rename={"info": "_debug_info"}):
    info: _Rendered | None = None


class Counting:
    tokenizes, queues = False, True

    def __init__(self, api: Api, like: Request, window: int) -> None:
        self._api, self._like, self.window = api, beside(like, Request(model=like.model)), window

    async def render(self, request: Request) -> str | None:
        # A server that doesn't know the field answers in earnest, so it is given a small cap.
        route, body = self._api.encode(
            beside(self._like, replace(request, max_tokens=SHORTEST_REPLY))
        )
        body |= {"_debug_render_only": True, "truncate": False}
        debug = await self._api.http.call(route, _Debug, body, self._like.authorization)
        return debug.info.rendered_template if debug.info else None

    async def count_text(self, text: str) -> int:
        raw = Request(
            model="", kind="raw", messages=[Message("user", text)], max_tokens=SHORTEST_REPLY
        )
        pieces = self._api.generate(beside(self._like, raw))
        return sum([piece.usage.prompt_tokens async for piece in pieces if piece.usage])
