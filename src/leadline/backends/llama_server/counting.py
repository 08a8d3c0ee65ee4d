"""llama-server's template and tokenizer."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from leadline.backends.http import Http, if_served
from leadline.backends.openai import protocol
from leadline.conversation import Request


class Prompt(Struct):
    prompt: str


class _Tokens(Struct):
    tokens: list[int]


class _Text(Struct):
    content: str


class Counting:
    tokenizes, queues = True, False

    def __init__(self, http: Http, like: Request, window: int) -> None:
        self._http, self.window = http, window
        self._model, self._authorization = like.model, like.authorization

    async def render(self, request: Request) -> str | None:
        _, body = protocol.encode(replace(request, model=self._model, stream=False))
        got = await if_served(self._http.call("/apply-template", Prompt, body, self._authorization))
        return got.prompt if got else None

    async def count_text(self, text: str) -> int:
        return len(await self.tokenize(text))

    async def token_ids(self, text: str) -> list[int]:
        return await self.tokenize(text)

    async def text_of(self, ids: Sequence[int]) -> str:
        body = {"model": self._model, "tokens": ids}
        return (await self._http.call("/detokenize", _Text, body, self._authorization)).content

    async def tokenize(self, text: str, *, special: bool = True) -> list[int]:
        body = {"model": self._model, "content": text, "add_special": special}
        return (await self._http.call("/tokenize", _Tokens, body, self._authorization)).tokens
