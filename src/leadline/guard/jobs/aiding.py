"""Asks the summariser and the embedder for what planning needs, on whichever server has them."""

from collections.abc import Awaitable, Callable, Sequence

from leadline.backends import full_name
from leadline.conversation import Request
from leadline.conversation.embedding import EmbedRequest
from leadline.guard.exchange import Runner
from leadline.guard.exchange.embeddings import embed
from leadline.guard.jobs.summary import Summaries


class Aiding:
    """The `AidModels` of a planner."""

    def __init__(self, find: Callable[[str, str | None], Awaitable[Runner]]) -> None:
        """`find` takes a model's name and the client's authorization."""
        self._find = find
        self._summaries = Summaries()

    async def summary(self, model: str, texts: Sequence[str], tokens: int, request: Request) -> str:
        runner = await self._find(model, request.authorization)
        like = Request(model=model, authorization=request.authorization)
        if full_name(model) == full_name(request.model):
            like = runner.backend.beside(request, like)
        return await self._summaries.of(texts, tokens, runner, like)

    async def vectors(
        self, model: str, texts: Sequence[str], authorization: str | None
    ) -> list[list[float]]:
        inputs = [text.strip() or "." for text in texts]
        ask = EmbedRequest(model=model, inputs=inputs, truncate=True, authorization=authorization)
        runner = await self._find(model, authorization)
        answer, _ = await embed(runner.backend, runner.planner.settings, ask)
        return answer.vectors
