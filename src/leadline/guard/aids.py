"""Fitting with the help of models. When one fails, the request goes without and is flagged."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Literal

from leadline.backends import Model
from leadline.backends.ollama import full_name
from leadline.backends.ollama_loading import beside
from leadline.conversation import Flag, LeadlineError, Request, TooLong
from leadline.fit import Aids, Fitted, Room, digest_tokens, left_out
from leadline.guard.digest import Digests
from leadline.guard.fitting import Fitting
from leadline.guard.settings import Settings

if TYPE_CHECKING:
    from leadline.guard.guard import Guard
    from leadline.guard.similarity import Embedder

Calls = Literal["none", "embeddings", "all"]
"""Which models a fit may wait for. A digest's room is set aside in any case."""
Find = Callable[[str, str | None], Awaitable["Guard"]]
"""The guard of a model's server, given the model's name and the client's authorization."""


class Aider:
    def __init__(self, fitting: Fitting, find: Find, notify: Callable[[str], None]) -> None:
        self._fitting, self._find, self._notify = fitting, find, notify
        self._digests = Digests()
        self._embedders: dict[str, Embedder] = {}

    async def fit(
        self, request: Request, model: Model, room: Room, settings: Settings, calls: Calls
    ) -> Fitted:
        flags: list[Flag] = []

        async def fit(aids: Aids) -> Fitted:
            return await self._fitting.fit(request, model, room, settings.recall, aids)

        digest = "" if settings.summarize and request.kind != "infill" else None
        try:
            fitted = await fit(Aids(digest=digest))
        except TooLong:
            if digest is None:
                raise
            fitted, digest = await fit(Aids()), None
            flags.append(Flag("digest_failed", "There was no room for a summary."))
        if not fitted.receipt.compacted or request.kind == "infill":
            return fitted

        if digest is not None and calls == "all" and (texts := left_out(request, fitted)):
            name = settings.summarize or ""
            try:
                digest = await self._digest(texts, name, request, room)
                fitted = await fit(Aids(digest=digest))
                flags.append(Flag("digest_added", f"The marker holds a summary by {name}."))
            except LeadlineError as error:
                flags.append(self._failed("digest_failed", f"{name} gave no summary", error))

        if (name := settings.embed_model or "") and settings.recall and calls != "none":
            try:
                fitted = await self._by_meaning(fit, digest, name, request.authorization)
                flags.append(Flag("embeddings_used", f"Recall was also ranked by {name}."))
            except LeadlineError as error:
                flags.append(self._failed("embeddings_failed", f"{name} gave no vectors", error))
        fitted.receipt.flags += flags
        return fitted

    async def _digest(self, texts: list[str], name: str, request: Request, room: Room) -> str:
        like = Request(model=name, authorization=request.authorization)
        if full_name(name) == full_name(request.model):
            like = beside(request, like)  # Or Ollama would reload the model for each.
        guard = await self._find(name, request.authorization)
        return await self._digests.of(texts, digest_tokens(room), guard, like)

    async def _by_meaning(
        self,
        fit: Callable[[Aids], Awaitable[Fitted]],
        digest: str | None,
        name: str,
        authorization: str | None,
    ) -> Fitted:
        from leadline.guard.similarity import Embedder, Similarity, Unembedded  # It loads numpy.

        similarity = Similarity(self._embedders.setdefault(name, Embedder(name)))
        while True:
            try:
                return await fit(Aids(similarity, digest))
            except Unembedded as lack:
                guard = await self._find(name, authorization)
                await similarity.learn(lack.texts, guard, authorization)

    def _failed(self, code: str, what: str, error: LeadlineError) -> Flag:
        self._notify(f"{what} ({error.code}), so requests go without. Their receipts say why.")
        return Flag(code, f"{what}: {error}")
