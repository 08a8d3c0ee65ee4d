"""Decides what one server is sent for a request."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from cachetools import LRUCache
from msgspec.structs import replace

from leadline.backends import Backend, Model
from leadline.conversation import Flag, Receipt, Request, Sizes, TooLong
from leadline.conversation.codes import FlagCode
from leadline.fit import Fitted, Room
from leadline.guard.notices import Notices
from leadline.guard.planning.aids import Aider, AidModels, Calls
from leadline.guard.planning.depths import Depths, ProfileSource
from leadline.guard.planning.fitting import Fitting
from leadline.guard.planning.images import DEAR_IMAGE, ImageCosts
from leadline.guard.planning.plan import Plan, Prepared
from leadline.guard.planning.remote import fit_and_recount
from leadline.guard.planning.room import Correction, prompt_room, reply_cap, reply_reserve
from leadline.guard.planning.system_text import tidy_system_text
from leadline.guard.settings import Settings
from leadline.tokens.costs import ATTACHMENT_TOKENS

_TOOLS_DROPPED = Flag(
    FlagCode.TOOLS_DROPPED,
    "The model's template has no place for tools, so the model never saw them.",
)
_NO_CEILING = 2**62


class Planner:
    def __init__(
        self,
        backend: Backend,
        settings: Settings,
        profiles: ProfileSource | None,
        aids: AidModels,
        fitting: Fitting,
    ) -> None:
        self.backend, self.settings, self.fitting = backend, settings, fitting
        self._notify = Notices().say
        self._aider = Aider(fitting, aids, self._notify)
        self._depths = Depths(profiles, self._notify)
        self._images = ImageCosts(backend)
        self._true_windows: LRUCache[tuple[str, str, int], int] = LRUCache(256)

    async def sizes(self, request: Request) -> Sizes:
        """The prompt's tokens before any compaction."""
        ready = await self.prepare(request)
        return await self.fitting.sizes(ready.request, ready.model, ready.room.tool_tokens)

    async def plan(
        self, request: Request, correction: Correction | None = None, calls: Calls = "all"
    ) -> Plan:
        """Raises `TooLong` if the request can't be made to fit."""
        ready = await self.prepare(request, correction)
        request, model, settings = ready.request, ready.model, ready.settings
        try:
            fit = partial(self._fit, calls=calls)
            remote = model.meter.remote
            fitted = await (fit_and_recount(self.backend, ready, fit) if remote else fit(ready))
        except TooLong as refusal:
            advice = self.backend.overflow_advice(request)
            raise _advised(refusal, advice, ready.safe_depth) from None
        forwarded, receipt = fitted.request, fitted.receipt
        receipt.flags[:0] = ready.flags
        receipt.exact &= self.backend.counts_exactly(request) and not _count_images(request)
        _use_clients_indices(receipt, request)

        share = correction.share if correction else 1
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
            ready.room,
            settings,
            ready.reserve,
            ready.safe_depth,
            window_limits,
            fitted.rendered,
            fitted.sizes,
        )

    async def prepare(self, request: Request, correction: Correction | None = None) -> Prepared:
        """Gather the facts, and fit nothing. There is a `correction` after a server's refusal."""
        refused, correction = correction is not None, correction or Correction()
        settings = self.settings.for_model(request.model)
        observing = settings.policy == "observe"
        request = self.backend.adapt(request)
        request = replace(
            request,
            num_ctx=settings.num_ctx or request.num_ctx,
            tokenizer=settings.tokenizer,
            think=False if settings.no_think and request.think is None else request.think,
            allow_cut=observing or request.allow_cut,
        )
        model, flags = await self._model(request, settings, correction)
        if request.kind == "chat" and request.messages and not observing:
            request, changes = tidy_system_text(request, late_system=model.late_system)
            flags += changes
        model = await self.backend.counted(request, model)
        profile, trouble = await self._depths.of(model)
        depth = settings.safe_depth or (profile.limit if profile else None)
        flags += [] if settings.safe_depth else trouble
        if profile and settings.recall_tokens is None:
            settings = replace(settings, recall_tokens=profile.recall_tokens)
        reserve = reply_reserve(model, settings.reply_reserve)
        room = prompt_room(
            model.window,
            reserve,
            max_tokens=request.max_tokens,
            safe_depth=depth,
            tool_tokens=await self.backend.tool_tokens(request) + correction.unseen,
            share=correction.share,
        )
        if not observing and (images := _count_images(request)):
            sizes = await self.fitting.sizes(request, model, room.tool_tokens)
            if refused or sizes.total + images * (DEAR_IMAGE - ATTACHMENT_TOKENS) > room.ceiling:
                request = await self._images.priced(request, model)
        return Prepared(request, model, room, settings, reserve, depth, flags)

    async def next_prefix(self, plan: Plan, history: Request) -> Request | None:
        """What the prompt after `history` will begin with. None if the conversation fits.

        `history` is the plan's prepared request with the reply added. No server is asked.
        """
        return await self._aider.next_prefix(history, plan.model, plan.room, plan.settings)

    async def lower_window(self, request: Request, tokens: int) -> None:
        """Plan for a smaller window from now on, as the server has cut a prompt in silence."""
        model = await self.backend.model(request)
        key = _identity(model)
        self._true_windows[key] = min(tokens, self._true_windows.get(key, tokens))
        self._notify(
            f"{self.backend.kind} cut a prompt for {model.name}, though it was within the stated "
            f"window of {model.window:,} tokens. Leadline takes the window to be {tokens:,} until "
            "it is restarted. Check the server's settings."
        )

    async def _model(
        self, request: Request, settings: Settings, correction: Correction
    ) -> tuple[Model, list[Flag]]:
        model = await self.backend.model(request)
        self._mention_window(model, settings)
        if self.backend.caveat:
            self._notify(self.backend.caveat)
        flags = [_TOOLS_DROPPED] if request.tools and model.drops_tools else []
        if true_window := self._true_windows.get(_identity(model)):
            note = f"The server cuts prompts that fit its stated window, so {true_window} was used."
            flags.append(Flag(FlagCode.REFITTED, note))
        window = min(filter(None, (model.window, true_window, correction.window)))
        return model if window == model.window else replace(model, window=window), flags

    async def _fit(self, ready: Prepared, calls: Calls) -> Fitted:
        request, model, room, settings = ready.request, ready.model, ready.room, ready.settings
        if not request.messages:  # The model is only loaded or unloaded.
            return Fitted(request, _empty_receipt(room, model))
        if settings.policy == "compact" and not request.strict:
            return await self._aider.fit(request, model, room, settings, calls)
        endless = replace(room, budget=_NO_CEILING, ceiling=_NO_CEILING)
        whole = await self.fitting.run(request, model, lambda fitter: fitter.fit(request, endless))
        whole.receipt.budget, total = room.budget, whole.receipt.original_tokens
        if total > room.ceiling and settings.policy == "observe":
            whole.receipt.flags.append(_would_be_lost(total, room))
        elif total > room.ceiling:
            why = "The request says `truncate: false`" if request.strict else "The policy is strict"
            advice = f"{why}, so nothing was cut: shorten the prompt, or use a larger window."
            sizes = await self.fitting.sizes(request, model, room.tool_tokens)
            raise TooLong(sizes, room.ceiling, room.window, advice)
        return whole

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


def _identity(model: Model) -> tuple[str, str, int]:
    return model.name, model.digest, model.window


def _count_images(request: Request) -> int:
    return sum(len(message.attachments) for message in request.messages if message.attachments)


def _empty_receipt(room: Room, model: Model) -> Receipt:
    return Receipt(
        window=room.window,
        budget=room.budget,
        original_tokens=0,
        forwarded_tokens=0,
        exact=model.meter.exact,
    )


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

        def theirs(runs: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
            return [(origins[first], ends[last]) for first, last in runs]

        receipt.evicted_messages = theirs(receipt.evicted_messages)
        receipt.sections = [replace(s, messages=theirs(s.messages)) for s in receipt.sections]
        receipt.shrunk_messages = sorted({origins[i] for i in receipt.shrunk_messages} - {-1})
