"""Decides what one server is sent for a request."""

from itertools import pairwise

from msgspec.structs import replace

from leadline.backends import Backend, Model
from leadline.conversation import Flag, Receipt, Request, Sizes, TooLong
from leadline.conversation.codes import FlagCode
from leadline.fit import Fitted, Room
from leadline.guard.notices import Notices
from leadline.guard.planning.aids import Aider, AidModels, Calls
from leadline.guard.planning.depths import Depths, ProfileSource
from leadline.guard.planning.fitting import Fitting
from leadline.guard.planning.plan import Plan
from leadline.guard.planning.room import prompt_room, reply_cap, reply_reserve
from leadline.guard.planning.system_text import tidy_system_text
from leadline.guard.settings import Settings

_TOOLS_DROPPED = Flag(
    FlagCode.TOOLS_DROPPED,
    "The model's template has no place for tools, so the model never saw them.",
)


class Planner:
    def __init__(
        self, backend: Backend, settings: Settings, profiles: ProfileSource | None, aids: AidModels
    ) -> None:
        self.backend, self.settings = backend, settings
        self.fitting = Fitting()
        self._notify = Notices().say
        self._aider = Aider(self.fitting, aids, self._notify)
        self._depths = Depths(profiles, self._notify)

    async def sizes(self, request: Request) -> Sizes:
        """The prompt's tokens before any compaction."""
        request, model, _ = await self._prepare(request, self.settings.for_model(request.model))
        return await self.fitting.sizes(request, model, await self.backend.tool_tokens(request))

    async def plan(self, request: Request, share: float = 1, calls: Calls = "all") -> Plan:
        """`share` is the part of the window to trust."""
        settings = self.settings.for_model(request.model)
        request, model, flags = await self._prepare(request, settings)
        reserve = reply_reserve(model, settings.reply_reserve)
        depth = settings.safe_depth or await self._depths.of(model)
        room = prompt_room(
            model.window,
            reserve,
            max_tokens=request.max_tokens,
            safe_depth=depth,
            tool_tokens=await self.backend.tool_tokens(request),
            share=share,
        )
        try:
            model, fitted = await self._fit_images(request, model, room, settings, calls)
        except TooLong as refusal:
            raise _advised(refusal, self.backend.overflow_advice(request), depth) from None
        forwarded, receipt = fitted.request, fitted.receipt
        receipt.flags[:0] = flags
        receipt.exact &= self.backend.counts_exactly(request) and not _has_images(request)
        _use_clients_indices(receipt, request)

        left = int(model.window * share) - receipt.forwarded_tokens
        wanted = request.max_tokens or model.max_tokens
        window_limits = wanted is None or wanted > left
        needs_cap = wanted or self.backend.may_shift or request.allow_cut
        if window_limits and needs_cap and settings.policy != "observe":
            forwarded = replace(forwarded, max_tokens=reply_cap(left, receipt.forwarded_tokens))
            if request.max_tokens:
                note = f"max_tokens was lowered from {wanted} to {forwarded.max_tokens}, to fit."
                receipt.flags.append(Flag(FlagCode.MAX_TOKENS_LOWERED, note))
        return Plan(
            request,
            forwarded,
            receipt,
            model,
            room,
            settings,
            reserve,
            depth,
            window_limits,
            fitted.rendered,
        )

    async def _prepare(
        self, request: Request, settings: Settings
    ) -> tuple[Request, Model, list[Flag]]:
        observing = settings.policy == "observe"
        request = replace(
            self.backend.adapt(request),
            num_ctx=settings.num_ctx or request.num_ctx,
            think=False if settings.no_think and request.think is None else request.think,
            allow_cut=observing or request.allow_cut,
        )
        model = await self.backend.model(request)
        self._mention_window(model, settings)
        if self.backend.caveat:
            self._notify(self.backend.caveat)
        flags = [_TOOLS_DROPPED] if request.tools and model.drops_tools else []
        if request.kind == "chat" and request.messages and not observing:
            request, changes = tidy_system_text(request, late_system=model.late_system)
            flags += changes
        return request, model, flags

    async def _fit_images(
        self, request: Request, model: Model, room: Room, settings: Settings, calls: Calls
    ) -> tuple[Model, Fitted]:
        """An image's cost is a high guess, and no reason to refuse where the server can judge."""
        try:
            return model, await self._fit(request, model, room, settings, calls)
        except TooLong:
            if self.backend.may_cut or not _has_images(request):
                raise
        model = replace(model, meter=model.meter.with_small_images)
        return model, await self._fit(request, model, room, settings, calls)

    async def _fit(
        self, request: Request, model: Model, room: Room, settings: Settings, calls: Calls
    ) -> Fitted:
        if settings.policy == "compact" and not request.strict and request.messages:
            return await self._aider.fit(request, model, room, settings, calls)
        sizes = await self.fitting.sizes(request, model, room.tool_tokens)
        total = sizes.total if request.messages else 0  # With none, the model is only loaded.
        receipt = Receipt(
            window=room.window,
            budget=room.budget,
            original_tokens=total,
            forwarded_tokens=total,
            head_tokens=min(sizes.system + sizes.tools, total),
            exact=model.meter.exact,
        )
        if total > room.ceiling and settings.policy == "observe":
            receipt.flags.append(_would_be_lost(total, room))
        elif total > room.ceiling:
            why = "The request says `truncate: false`" if request.strict else "The policy is strict"
            advice = f"{why}, so nothing was cut: shorten the prompt, or use a larger window."
            raise TooLong(sizes, room.ceiling, room.window, advice)
        return Fitted(request, receipt)

    def _mention_window(self, model: Model, settings: Settings) -> None:
        how = "--num-ctx"
        if not self.backend.takes_num_ctx:
            how = f"{self.backend.kind}'s own settings (or --num-ctx, under --engine)"
        if (settings.reply_reserve or 0) >= model.window:
            self._notify(
                f"--reply-reserve would take all of {model.name}'s window of {model.window:,} "
                "tokens, so the usual reserve is kept."
            )
        if settings.num_ctx and settings.num_ctx != model.window:
            self._notify(
                f"{model.name} has a window of {model.window:,} tokens, not the "
                f"{settings.num_ctx:,} of --num-ctx: that is what {self.backend.kind} gave it."
            )
        elif model.window * 4 <= (model.trained_window or 0) and not settings.num_ctx:
            self._notify(
                f"{model.name} has a window of {model.window:,} tokens, and was trained for "
                f"{model.trained_window:,}. If memory allows, raise it with {how}."
            )


def _has_images(request: Request) -> bool:
    return any(message.attachments for message in request.messages)


def _advised(refusal: TooLong, advice: str, safe_depth: int | None) -> TooLong:
    """The refusal with the cures that lie outside the messages. `advice` is the server's."""
    advice, total, window = advice or refusal.advice, refusal.sizes.total, refusal.window
    if total < min(window, safe_depth or window):
        advice += (
            f" It would fit with a reply of at most {window - total} tokens: "
            "ask for that, or lower --reply-reserve."
        )
    return TooLong(refusal.sizes, refusal.limit, window, advice)


def _would_be_lost(total: int, room: Room) -> Flag:
    fate = "The server will cut or refuse it. " if total >= room.window else ""
    return Flag(
        FlagCode.OVER_BUDGET,
        f"The prompt has {total} tokens, and the window {room.window}. {fate}"
        f"The compact policy would evict at least {total - room.budget}.",
    )


def _use_clients_indices(receipt: Receipt, request: Request) -> None:
    if origins := request.origins:
        # One message may stand for several of the client's, up to where the next begins.
        ends = [max(start, after - 1) for start, after in pairwise([*origins, 0])]
        receipt.evicted_messages = [(origins[a], ends[b]) for a, b in receipt.evicted_messages]
        receipt.shrunk_messages = sorted({origins[i] for i in receipt.shrunk_messages} - {-1})
