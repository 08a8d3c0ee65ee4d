"""Fitting with the help of models. When one fails, the request goes without and is flagged."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, Protocol

from leadline.backends import Model
from leadline.conversation import Flag, LeadlineError, Request, TooLong
from leadline.conversation.codes import FlagCode
from leadline.fit import Aids, Fitted, Room, digest_tokens, left_out
from leadline.guard.planning.fitting import Fitting
from leadline.guard.settings import Settings

if TYPE_CHECKING:
    from leadline.guard.planning.similarity import Embedder

Calls = Literal["none", "embeddings", "all"]
"""Which models a fit may wait for. A digest's room is set aside in any case."""


class AidModels(Protocol):
    """The summariser and the embedder. Both methods raise `LeadlineError`."""

    async def summary(self, model: str, texts: Sequence[str], tokens: int, request: Request) -> str:
        """A summary of the texts in at most `tokens`, asked for on behalf of `request`."""

    async def vectors(
        self, model: str, texts: Sequence[str], authorization: str | None
    ) -> list[list[float]]:
        """A vector for each text."""


class Aider:
    def __init__(self, fitting: Fitting, models: AidModels, notify: Callable[[str], None]) -> None:
        self._fitting, self._models, self._notify = fitting, models, notify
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
            flags.append(Flag(FlagCode.DIGEST_FAILED, "There was no room for a summary."))
        if not fitted.receipt.compacted or request.kind == "infill":
            return fitted

        if digest is not None and calls == "all" and (texts := left_out(request, fitted)):
            name = settings.summarize or ""
            try:
                digest = await self._models.summary(name, texts, digest_tokens(room), request)
                fitted = await fit(Aids(digest=digest))
                flags.append(Flag(FlagCode.DIGEST_ADDED, f"The marker holds a summary by {name}."))
            except LeadlineError as error:
                flags.append(self._failed(FlagCode.DIGEST_FAILED, f"{name} gave no summary", error))

        if (name := settings.embed_model or "") and settings.recall and calls != "none":
            try:
                fitted = await self._by_meaning(fit, digest, name, request.authorization)
                flags.append(Flag(FlagCode.EMBEDDINGS_USED, f"Recall was also ranked by {name}."))
            except LeadlineError as error:
                flags.append(
                    self._failed(FlagCode.EMBEDDINGS_FAILED, f"{name} gave no vectors", error)
                )
        fitted.receipt.flags += flags
        return fitted

    async def _by_meaning(
        self,
        fit: Callable[[Aids], Awaitable[Fitted]],
        digest: str | None,
        name: str,
        authorization: str | None,
    ) -> Fitted:
        # It is imported late because it loads numpy.
        from leadline.guard.planning.similarity import Embedder, Similarity, Unembedded

        similarity = Similarity(self._embedders.setdefault(name, Embedder(name)))
        while True:
            try:
                return await fit(Aids(similarity, digest))
            except Unembedded as lack:
                fetch = partial(self._models.vectors, name, authorization=authorization)
                await similarity.learn(lack.texts, fetch)

    def _failed(self, code: FlagCode, what: str, error: LeadlineError) -> Flag:
        self._notify(f"{what} ({error.code}), so requests go without. Their receipts say why.")
        return Flag(code, f"{what}: {error}")
