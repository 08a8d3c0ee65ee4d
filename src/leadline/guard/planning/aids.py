"""Fitting with the help of models. When one fails, the request goes without and is flagged."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, Protocol

from msgspec.structs import replace

from leadline.backends import Model
from leadline.conversation import Flag, LeadlineError, Request, TooLong
from leadline.conversation.codes import FlagCode
from leadline.fit import Aids, Fitted, Needs, Policy, Room
from leadline.guard.planning.fitting import Fitting
from leadline.guard.planning.similarity import Embedder
from leadline.guard.settings import Settings

_SUMMARY_SHARE, _MOST_SUMMARY_TOKENS, _SUMMARY_FENCE_TOKENS = 1 / 8, 600, 30

Calls = Literal["none", "embeddings", "all"]
"""Which models a fit may wait for. A summary's room is set aside in any case."""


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
        """Asks `fit` what it needs, fetches that, and fits once."""
        run = partial(self._fitting.run, request, model)
        policy, aids, flags = _policy(request, room, settings), Aids(), []
        summariser = settings.summarize if policy.summary_tokens and calls == "all" else None
        embedder = settings.embed_model if settings.recall and calls != "none" else None
        needs = Needs()
        if summariser or embedder:
            needs = await run(lambda fitter: fitter.needs(request, room, policy))
        if summariser and needs.to_summarise:
            try:
                texts, tokens = needs.to_summarise, _summary_tokens(room)
                aids = Aids(summary=await self._models.summary(summariser, texts, tokens, request))
                note = f"The marker holds a summary by {summariser}."
                flags.append(Flag(FlagCode.DIGEST_ADDED, note))
            except LeadlineError as error:
                what = f"{summariser} gave no summary"
                flags.append(self._failed(FlagCode.DIGEST_FAILED, what, error))
        if embedder and needs.to_embed:
            try:
                fetch = partial(self._models.vectors, embedder, authorization=request.authorization)
                known = self._embedders.setdefault(embedder, Embedder(embedder))
                aids = replace(aids, likeness=await known.similarity(needs.to_embed, fetch))
                note = f"Recall was also ranked by {embedder}."
                flags.append(Flag(FlagCode.EMBEDDINGS_USED, note))
            except LeadlineError as error:
                what = f"{embedder} gave no vectors"
                flags.append(self._failed(FlagCode.EMBEDDINGS_FAILED, what, error))
        try:
            fitted = await run(lambda fitter: fitter.fit(request, room, policy, aids))
        except TooLong:
            if not policy.summary_tokens:
                raise
            policy = replace(policy, summary_tokens=0)
            fitted = await run(lambda fitter: fitter.fit(request, room, policy))
            flags = [Flag(FlagCode.DIGEST_FAILED, "There was no room for a summary.")]
        fitted.receipt.flags += flags
        return fitted

    async def next_prefix(
        self, request: Request, model: Model, room: Room, settings: Settings
    ) -> Request | None:
        """What the prompt after this chat's last reply will begin with. No model is called."""
        policy = _policy(request, room, settings)
        return await self._fitting.run(
            request, model, lambda fitter: fitter.next_prefix(request, room, policy)
        )

    def _failed(self, code: FlagCode, what: str, error: LeadlineError) -> Flag:
        self._notify(f"{what} ({error.code}), so requests go without. Their receipts say why.")
        return Flag(code, f"{what}: {error}")


def _policy(request: Request, room: Room, settings: Settings) -> Policy:
    summarised = settings.summarize and request.kind != "infill"
    return Policy(
        recall=settings.recall,
        recall_tokens=settings.recall_tokens,
        summary_tokens=_summary_tokens(room) + _SUMMARY_FENCE_TOKENS if summarised else 0,
    )


def _summary_tokens(room: Room) -> int:
    return min(int(room.budget * _SUMMARY_SHARE), _MOST_SUMMARY_TOKENS)
