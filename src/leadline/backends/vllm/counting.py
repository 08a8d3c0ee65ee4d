"""The template and tokenizer behind `/tokenize` and `/detokenize`, which SGLang has too."""

import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from leadline.backends.http import Http, if_served
from leadline.backends.openai import protocol
from leadline.backends.parts import count_in_parts
from leadline.conversation import Json, Message, Request

SAMPLE = Request(model="", messages=[Message("user", "Hello.")])

_MOST_CHARACTERS = 400_000
"""vLLM tokenizes at least 131,072 tokens in one call, and most text has more than three characters
to a token."""


class Tokens(Struct):
    tokens: list[int]
    max_model_len: int | None = None


class _Text(Struct):
    prompt: str = ""
    text: str = ""
    """SGLang's name for it."""


class Counting:
    tokenizes, queues = True, False

    def __init__(self, http: Http, like: Request, window: int) -> None:
        self._http, self.window = http, window
        self._model, self._authorization = like.model, like.authorization

    async def render(self, request: Request) -> str | None:
        return await if_served(self._render(request))

    async def count_text(self, text: str) -> int:
        return await count_in_parts(self._count, text, _MOST_CHARACTERS)

    async def token_ids(self, text: str) -> list[int]:
        return (await self._ask({"prompt": text})).tokens

    async def text_of(self, ids: Sequence[int]) -> str:
        body = {"model": self._model, "tokens": ids, "skip_special_tokens": False}
        answer = await self._http.call("/detokenize", _Text, body, self._authorization)
        return answer.prompt or answer.text

    async def thinks(self) -> bool:
        on, off = [await self.render(replace(SAMPLE, think=think)) for think in (True, False)]
        return on != off or bool(re.search(r"<think>|\[THINK\]|Reasoning: ", on or ""))

    async def starts_like_raw(self) -> bool:
        """Whether a rendered chat, sent as a raw prompt, gives the chat's own tokens."""
        text = await self.render(SAMPLE)
        return (
            text is not None and await self.token_ids(text) == (await self.tokenize(SAMPLE)).tokens
        )

    async def tokenize(self, request: Request) -> Tokens:
        _, chat = protocol.encode(request)
        chat["messages"] = [_with_reasoning(message) for message in chat["messages"]]
        rendered = ("messages", "tools", "chat_template_kwargs")
        return await self._ask({name: chat[name] for name in rendered if name in chat})

    async def _render(self, request: Request) -> str | None:
        """It gives only a chat's tokens, so they are turned back into text, less any BOS."""
        tokens, letter = (await self.tokenize(request)).tokens, await self.token_ids("a")
        has_bos = len(letter) > 1 and tokens[:1] == letter[:1]
        text = await self.text_of(tokens[1:] if has_bos else tokens)
        # Some tokenizers, such as Mistral's, leave the template's own tokens out of the text.
        return text if text and await self.count_text(text) >= len(tokens) else None

    async def _count(self, text: str) -> int:
        return len(await self.token_ids(text))

    async def _ask(self, body: Json) -> Tokens:
        body = body | {"model": self._model}
        return await self._http.call("/tokenize", Tokens, body, self._authorization)


def _with_reasoning(message: Json) -> Json:
    """vLLM's chat route takes past thinking under either name, and `/tokenize` under only one."""
    thinking = message.get("reasoning_content")
    return message | {"reasoning": thinking} if thinking else message
