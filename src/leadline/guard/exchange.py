"""One request's call to the server, with its retries and the checks on its reply."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from leadline.backends import Model
from leadline.conversation import (
    Flag,
    LeadlineError,
    Overflow,
    PoolFull,
    Receipt,
    Reply,
    Request,
    TooLong,
    Usage,
)
from leadline.fit import Rendered, Room
from leadline.guard import checks
from leadline.guard.pool import Caution, Claim
from leadline.guard.settings import Settings
from leadline.judge import Expect, expectation

if TYPE_CHECKING:
    from leadline.guard.guard import Guard

_SHARES = (1, 0.9, 0.75)
"""The server's refusal may carry no numbers, so refits go in fixed steps."""


class Plan(Struct, frozen=True):
    prepared: Request
    """With the settings and repairs applied, before fitting."""
    forwarded: Request
    receipt: Receipt
    model: Model
    room: Room
    settings: Settings
    reserve: int
    safe_depth: int | None
    window_limits: bool
    """The reply would meet the window's end before any cap of the client's."""
    rendered: Rendered | None = None


class Exchange:
    """`receipt` may be replaced until the first piece, and has its verdict from the finish."""

    def __init__(self, guard: Guard, request: Request, expect: Expect | None, plan: Plan) -> None:
        self.plan = plan
        self.usage: Usage | None = None
        """The server's own figures, whatever the client is told."""
        self._guard, self._request, self._expect = guard, request, expect
        self._shares = list(_SHARES)

    @classmethod
    async def begin(cls, guard: Guard, request: Request, request_id: str) -> Exchange:
        expect = None if request.expect is None else expectation(request.expect)
        plan = await guard.plan(request, calls="none")
        plan.receipt.request_id = request_id
        return cls(guard, request, expect, plan)

    @property
    def receipt(self) -> Receipt:
        return self.plan.receipt

    async def complete(self) -> Reply:
        """The whole reply, after a second try if the first failed and `repair` is on."""
        reply = Reply.join([piece async for piece in self.pieces()])
        failed = any(flag.code == checks.FAILED for flag in self.receipt.flags)
        if failed and self.plan.settings.repair and self.plan.settings.policy != "observe":
            return await self._repair(reply)
        return reply

    async def pieces(self) -> AsyncGenerator[Reply, None]:
        """The reply as it comes. Closing this cancels the call."""
        await self._ask_aids()
        seen: list[Reply] = []
        while True:
            pool, claim = self._guard.pools[self.plan.model.name], self._claim()
            await pool.enter(claim)
            try:
                async with aclosing(self._guard.backend.generate(self.plan.forwarded)) as pieces:
                    async for piece in pieces:
                        yield self._note(piece, seen)
                return
            except PoolFull:
                pool.ran_out(claim)
                if seen or claim.caution == Caution.MOST:
                    raise
            except Overflow as refusal:
                if seen:
                    raise
                await self._refit(refusal)
            except LeadlineError:
                self._guard.backend.forget()
                raise
            finally:
                pool.leave(claim)

    async def _ask_aids(self) -> None:
        """Not in `begin`: other models may take minutes, and a stream needs its keep-alives."""
        before = self.plan
        if before.receipt.compacted and (before.settings.summarize or before.settings.embed_model):
            self.plan = await self._guard.plan(self._request)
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
        self._guard.backend.forget()
        while self._shares and not refused.forwarded.allow_cut:
            share = self._shares.pop(0)
            plan = await self._guard.plan(self._request, share)
            if plan.forwarded != refused.forwarded:
                plan.receipt.request_id = refused.receipt.request_id
                if share < 1:
                    note = f"The server refused a first try, so {share:.0%} of the room was used."
                    plan.receipt.flags.append(Flag("refitted", note))
                self.plan = plan
                return
        model, room = refused.model, refused.room
        sizes = await self._guard.fitting.sizes(refused.prepared, model, room.tool_tokens)
        limit = min(room.budget, refused.receipt.forwarded_tokens - 1)
        advice = f"Shorten the prompt, or use a larger window. The server said: {refusal}"
        raise TooLong(sizes, limit, model.window, advice) from refusal

    async def _repair(self, reply: Reply) -> Reply:
        [first] = self.receipt.checks
        request = checks.second_try(self._request, first)
        if request is None:
            return reply
        try:
            second = await self._guard.begin(request, self.receipt.request_id)
            reply = Reply.join([piece async for piece in second.pieces()])
        except LeadlineError as error:
            self.receipt.flags.append(Flag("repair_failed", f"A second try failed: {error}"))
            return reply
        self.plan, self.usage = second.plan, second.usage
        self.receipt.checks.insert(0, first)
        note = f"This is a second try. The first was {first.verdict}: {first.reason}."
        self.receipt.flags.append(Flag("retried", note))
        return reply
