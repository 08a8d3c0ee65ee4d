"""An OpenAI-compatible server that tells its window, and neither counts nor promises to refuse."""

import hashlib
from collections.abc import AsyncGenerator
from contextlib import aclosing

from leadline.backends.base import Listing, Model, unknown_model
from leadline.backends.openai import OpenAIServer
from leadline.backends.vectors import EmbedRequest, Vectors
from leadline.conversation import Json, Overflow, Reply, Request, Unsupported
from leadline.tokens.costs import cautious_costs
from leadline.tokens.counter import Estimate
from leadline.tokens.meter import Meter

WINDOW_FIELDS = ("max_model_len", "context_length", "context_window")

_SPECIAL_TOKENS = 2
"""What an embedding model puts around its input."""
_EMPTY_PIECES = 3
"""A stream with no reply in it has a role, a finish and the usage."""


def stated_window(entry: Json) -> int | None:
    """The window in an entry of `/v1/models`."""
    sizes = (entry.get(name) for name in WINDOW_FIELDS)
    return min((size for size in sizes if type(size) is int and size > 0), default=None)


class Compatible(OpenAIServer):
    kind = "OpenAI-compatible server"
    may_shift = may_cut = True

    _meter = Meter(Estimate(), cautious_costs(bos=1))

    async def listings(self, authorization: str | None = None) -> list[Listing]:
        return [
            Listing(name=entry["id"], window=stated_window(entry), loaded=True, openai=entry)
            for entry in await self._listed(authorization)
        ]

    def adapt(self, request: Request) -> Request:
        if request.kind == "infill":
            raise Unsupported(f"`suffix` can't be used: {self.kind} might ignore it.")
        return super().adapt(request)

    def counting(self, request: Request, window: int) -> "_NoCounting":
        return _NoCounting(window)

    async def generate(self, request: Request) -> AsyncGenerator[Reply, None]:
        """Where the estimate was too low, the only sign may be the count that ends the reply.

        A stream's empty opening is held back, so that an empty reply can still be tried again.
        """
        window = (await self.model(request)).window
        hides_usage = request.stream and not _stream_options(request.wire).get("include_usage")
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
                only_usage = piece.usage and not (piece.finish or piece.text or piece.thinking)
                held.append(Reply(usage=piece.usage) if hides_usage and only_usage else piece)
                begun = begun or bool(piece.text or piece.thinking) or len(held) > _EMPTY_PIECES
                while begun and held:
                    yield held.pop(0)
        for piece in held:
            yield piece

    async def _encode(self, request: Request) -> tuple[str, Json]:
        route, body = await super()._encode(request)
        if request.stream:
            body["stream_options"] = _stream_options(body) | {"include_usage": True}
        return route, body

    async def _embed(self, request: EmbedRequest) -> Vectors:
        """It may cut an input in silence, so what might not fit is never sent."""
        about = Request(model=request.model, authorization=request.authorization)
        window = (await self.model(about)).window
        for item in request.inputs:
            size = self._meter.text(item) + _SPECIAL_TOKENS if isinstance(item, str) else len(item)
            if size > window:
                raise Overflow(f"{size} tokens, by a cautious estimate, for a window of {window}")
        return await super()._embed(request)

    async def _inspect(self, request: Request) -> Model:
        listings = await self.listings(request.authorization)
        listing = next((each for each in listings if each.name == request.model), None)
        if listing is None:
            raise unknown_model(request.model, [each.name for each in listings])
        if not listing.window:
            raise Unsupported(
                f"The server doesn't say what window '{listing.name}' has, so it can't be guarded."
            )
        return Model(
            name=listing.name,
            digest=hashlib.sha256(listing.name.encode()).hexdigest(),
            window=listing.window,
            trained_window=None,
            thinks=False,
            meter=self._meter,
            late_system=False,
        )


class _NoCounting:
    tokenizes = False

    def __init__(self, window: int) -> None:
        self.window = window

    async def render(self, request: Request) -> str | None:
        return None

    async def count_text(self, text: str) -> int:
        raise Unsupported("This server has no way to count a text.")


def _stream_options(body: Json) -> Json:
    options = body.get("stream_options")
    return options if isinstance(options, dict) else {}
