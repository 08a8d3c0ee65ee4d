"""The base of servers that show little more than `/v1/models`, and don't promise to refuse."""

import hashlib
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing

from cachetools import TTLCache
from msgspec.structs import replace

from leadline.backends.base import unknown_model
from leadline.backends.counting import CountingServer
from leadline.backends.facts import Listing, Model
from leadline.backends.http import Http
from leadline.backends.names import full_name
from leadline.backends.openai import OpenAIServer
from leadline.backends.parts import count_in_parts
from leadline.backends.vectors import about
from leadline.conversation import Json, Message, Overflow, Reply, Request, Unsupported
from leadline.conversation.embedding import EmbedRequest, Vectors

WINDOW_FIELDS = ("max_model_len", "context_length", "context_window")

_SPECIAL_TOKENS = 2
"""What an embedding model puts around its input."""
_REFUSAL_SECONDS = 600
"""How long the window that a refusal named is remembered."""
_EMPTY_PIECES = 3
"""A stream with no reply in it has a role, a finish and the usage."""


def stated_window(entry: Json) -> int | None:
    """The window in an entry of `/v1/models`."""
    sizes = (entry.get(name) for name in WINDOW_FIELDS)
    return min((size for size in sizes if type(size) is int and size > 0), default=None)


class Compatible(OpenAIServer):
    kind = "OpenAI-compatible server"
    may_shift = may_cut = needs_window = True

    def __init__(self, http: Http) -> None:
        super().__init__(http)
        self._refused_at: TTLCache[str, int] = TTLCache(256, _REFUSAL_SECONDS)

    async def listings(self, authorization: str | None = None) -> list[Listing]:
        return [self._listing(entry) for entry in await self._listed(authorization)]

    def window(self, listing: Listing, num_ctx: int | None) -> int | None:
        """A window named in the server's own refusal overrules a larger one, whoever told it."""
        told = super().window(listing, num_ctx)
        return told and min(told, self._refused_at.get(listing.name, told))

    def adapt(self, request: Request) -> Request:
        if request.kind == "infill":
            raise Unsupported(f"`suffix` can't be used: {self.kind} might ignore it.")
        return super().adapt(request)

    def counting(self, request: Request, window: int) -> CountingServer:
        return _NoCounting(window)

    async def generate(self, request: Request) -> AsyncGenerator[Reply, None]:
        model = await self.model(request)
        try:
            async with aclosing(self._checked(request, model.window)) as pieces:
                async for piece in pieces:
                    yield piece
        except Overflow as refusal:
            if refusal.window and refusal.window < model.window:
                self._refused_at[model.name] = refusal.window
            raise

    async def _checked(self, request: Request, window: int) -> AsyncGenerator[Reply, None]:
        """Where the estimate was too low, the only sign may be the count that ends the reply.

        A stream's empty opening is held back, so that an empty reply can still be tried again.
        """
        held: list[Reply] = []
        begun = False
        async with aclosing(super().generate(request)) as pieces:
            async for piece in pieces:
                if piece.usage and piece.usage.prompt_tokens >= window and not request.allow_cut:
                    sizes = f"{piece.usage.prompt_tokens} tokens for a window of {window}"
                    raise Overflow(
                        f"{self.kind} counted {sizes}, so it didn't read them all.",
                        piece.usage.prompt_tokens,
                        window,
                    )
                held.append(piece)
                begun = begun or bool(piece.text or piece.thinking) or len(held) > _EMPTY_PIECES
                while begun and held:
                    yield held.pop(0)
        for piece in held:
            yield piece

    async def _encode(self, request: Request) -> tuple[str, Json]:
        route, body = await super()._encode(request)
        if request.max_tokens:  # Not all of them know `max_completion_tokens`.
            body["max_tokens"] = request.max_tokens
        return route, body

    async def _embed(self, request: EmbedRequest) -> Vectors:
        """It may cut an input in silence, so what might not fit is never sent."""
        texts = [Message("user", item) for item in request.inputs if isinstance(item, str)]
        raw = replace(about(request), kind="raw", messages=texts)
        model = await self.counted(raw, await self.model(raw))
        window = model.window
        for item in request.inputs:
            size = model.meter.text(item) + _SPECIAL_TOKENS if isinstance(item, str) else len(item)
            if size > window:
                raise Overflow(f"{size} tokens, by a cautious estimate, for a window of {window}")
        return await super()._embed(request)

    async def _inspect(self, request: Request) -> Model:
        listing = await self._find(request)
        if not (window := self.window(listing, request.num_ctx)):
            raise Unsupported(
                f"{self.kind} doesn't say what window '{listing.name}' has. Give Leadline that "
                "number with --num-ctx, or as `num_ctx` in its settings file."
            )
        digest = listing.digest or digest_of(listing.name)
        template = await self._template(request, digest, window, listing.name, *listing.aliases)
        return Model(
            name=listing.name,
            digest=digest,
            window=window,
            trained_window=listing.trained_window,
            thinks="thinking" in listing.capabilities,
            meter=template.meter,
            late_system=False,
        )

    def _listing(self, entry: Json) -> Listing:
        name, window = entry["id"], stated_window(entry)
        return Listing(name=name, digest=digest_of(name), window=window, loaded=True, openai=entry)

    async def _find(self, request: Request) -> Listing:
        """The listing of the model that will answer the request."""
        listings, wanted = await self.listings(request.authorization), full_name(request.model)
        for listing in listings:
            if wanted in map(full_name, (listing.name, *listing.aliases)):
                return listing
        if self.any_name and listings:
            return listings[0]
        raise unknown_model(request.model, [listing.name for listing in listings])


def digest_of(facts: str) -> str:
    return hashlib.sha256(facts.encode()).hexdigest()


class TextCounting:
    """For a server that counts a text, and doesn't show what its template adds."""

    tokenizes = queues = True

    def __init__(self, count: Callable[[str], Awaitable[int]], window: int, most: int) -> None:
        """`count` takes at most `most` characters."""
        self._count, self.window, self._most = count, window, most

    async def render(self, request: Request) -> str | None:
        return None

    async def count_text(self, text: str) -> int:
        return await count_in_parts(self._count, text, self._most)


class _NoCounting:
    tokenizes = queues = False

    def __init__(self, window: int) -> None:
        self.window = window

    async def render(self, request: Request) -> str | None:
        return None

    async def count_text(self, text: str) -> int:
        raise Unsupported("This server has no way to count a text.")
