"""One request's call to the server, with its retries and the checks on its reply."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing

from msgspec.structs import replace

from leadline.conversation import (
    Flag,
    LeadlineError,
    Overflow,
    PoolFull,
    Receipt,
    Reply,
    Request,
    TooLong,
)
from leadline.conversation.codes import FlagCode
from leadline.guard.exchange import checks
from leadline.guard.exchange.answer import Answer
from leadline.guard.exchange.pool import Caution, Claim, Pool
from leadline.guard.planning import Plan, Planner
from leadline.judge import Expect, expectation

_SHARES = (1, 0.9, 0.75)
"""The server's refusal may carry no numbers, so refits go in fixed steps."""


class Runner:
    """Begins the exchanges with one server, and holds what they share."""

    def __init__(self, planner: Planner) -> None:
        self.planner, self.backend = planner, planner.backend
        self.pools: defaultdict[str, Pool] = defaultdict(Pool)

    async def begin(self, request: Request, request_id: str = "") -> Exchange:
        """Fit the request, and send nothing yet. Raises `TooLong` if it can't be made to fit."""
        expect = None if request.expect is None else expectation(request.expect)
        plan = await self.planner.plan(request, calls="none")
        plan.receipt.request_id = request_id
        return Exchange(self, request, expect, plan)

    async def complete(self, request: Request) -> tuple[Reply, Receipt]:
        exchange = await self.begin(request)
        return await exchange.complete(), exchange.receipt


class Exchange(Answer):
    def __init__(self, runner: Runner, request: Request, expect: Expect | None, plan: Plan) -> None:
        super().__init__(plan)
        self._runner, self._request, self._expect = runner, request, expect
        self._shares = list(_SHARES)

    async def complete(self) -> Reply:
        """The whole reply, after a second try if the first failed and `repair` is on."""
        reply = await super().complete()
        failed = any(flag.code == FlagCode.REPLY_FAILED for flag in self.receipt.flags)
        if failed and self.plan.settings.repair and self.plan.settings.policy != "observe":
            return await self._try_again(reply)
        return reply

    async def pieces(self) -> AsyncGenerator[Reply, None]:
        """The reply as it comes. Closing this cancels the call."""
        await self._ask_aids()
        seen: list[Reply] = []
        while True:
            pool, claim = self._runner.pools[self.plan.model.name], self._claim()
            try:
                async with (
                    pool.turn(claim),
                    aclosing(self._runner.backend.generate(self.plan.forwarded)) as pieces,
                ):
                    async for piece in pieces:
                        yield self._note(piece, seen)
                return
            except PoolFull:
                if seen or claim.caution == Caution.MOST:
                    raise
            except Overflow as refusal:
                if seen:
                    raise
                await self._refit(refusal)
            except LeadlineError:
                self._runner.backend.forget()
                raise

    async def _ask_aids(self) -> None:
        """Not in `begin`: other models may take minutes, and a stream needs its keep-alives."""
        before = self.plan
        if before.receipt.compacted and (before.settings.summarize or before.settings.embed_model):
            self.plan = await self._runner.planner.plan(self._request)
            self.receipt.request_id = before.receipt.request_id

    def _claim(self) -> Claim:
        plan = self.plan
        prompt, window = plan.receipt.forwarded_tokens, plan.model.window
        cap = plan.forwarded.max_tokens or window
        return Claim(prompt + min(cap, plan.reserve), prompt + cap, window)

    def _note(self, piece: Reply, seen: list[Reply]) -> Reply:
        plan, receipt = self.plan, self.receipt
        seen.append(piece)
        if piece.usage and not self.usage:
            receipt.flags += checks.usage_flags(piece.usage, plan.forwarded, receipt)
        self.usage = piece.usage or self.usage
        if piece.finish and plan.forwarded.messages:
            reply = Reply.join(seen)
            receipt.flags += checks.reply_flags(reply, window_limits=plan.window_limits)
            checks.check_reply(reply, plan.prepared, self._expect, receipt)
        if piece.usage and receipt.compacted and plan.settings.usage == "original":
            usage = replace(piece.usage, prompt_tokens=receipt.original_tokens)
            return replace(piece, usage=usage, usage_edited=True)
        return piece

    async def _refit(self, refusal: Overflow) -> None:
        """The first step is the whole window again, as the server may have a new one."""
        refused = self.plan
        self._runner.backend.forget()
        while self._shares and not refused.forwarded.allow_cut:
            share = self._shares.pop(0)
            plan = await self._runner.planner.plan(self._request, share)
            if plan.forwarded != refused.forwarded:
                plan.receipt.request_id = refused.receipt.request_id
                if share < 1:
                    note = f"The server refused a first try, so {share:.0%} of the room was used."
                    plan.receipt.flags.append(Flag(FlagCode.REFITTED, note))
                self.plan = plan
                return
        model, room = refused.model, refused.room
        sizes = await self._runner.planner.fitting.sizes(refused.prepared, model, room.tool_tokens)
        limit = min(room.budget, refused.receipt.forwarded_tokens - 1)
        advice = f"Shorten the prompt, or use a larger window. The server said: {refusal}"
        raise TooLong(sizes, limit, model.window, advice) from refusal

    async def _try_again(self, reply: Reply) -> Reply:
        [first] = self.receipt.checks
        request = checks.second_try(self._request, first)
        if request is None:
            return reply
        try:
            second = await self._runner.begin(request, self.receipt.request_id)
            reply = Reply.join([piece async for piece in second.pieces()])
        except LeadlineError as error:
            self.receipt.flags.append(Flag(FlagCode.REPAIR_FAILED, f"A second try failed: {error}"))
            return reply
        self.plan, self.usage = second.plan, second.usage
        self.receipt.checks.insert(0, first)
        note = f"This is a second try. The first was {first.verdict}: {first.reason}."
        self.receipt.flags.append(Flag(FlagCode.RETRIED, note))
        return reply
