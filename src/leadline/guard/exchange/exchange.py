"""One request's call to the server, with its retries and the checks on its reply."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing

from cachetools import LRUCache
from msgspec.structs import replace

from leadline.conversation import (
    Flag,
    LeadlineError,
    Overflow,
    PoolFull,
    Receipt,
    Reply,
    Request,
    Usage,
)
from leadline.conversation.codes import FlagCode
from leadline.guard.exchange import checks, cuts
from leadline.guard.exchange.answer import Answer
from leadline.guard.exchange.pool import Caution, Claim, Pool
from leadline.guard.exchange.refits import Refits
from leadline.guard.planning import Plan, Planner
from leadline.judge import Expect, expectation

_SMALLEST_WINDOW = 1024
"""No server is taken to cut a prompt that is shorter than this."""
_TRUSTED_GROWTH = 1.25
"""A stream is rehearsed if its prompt is this much longer than any that was read whole."""


class Runner:
    """Begins the exchanges with one server, and holds what they share."""

    def __init__(self, planner: Planner) -> None:
        self.planner, self.backend = planner, planner.backend
        self.pools: defaultdict[str, Pool] = defaultdict(Pool)
        self.read_whole: LRUCache[str, int] = LRUCache(256)
        """For each model, the longest prompt that the server is known to have read."""

    async def begin(self, request: Request, request_id: str = "") -> Exchange:
        """Fit the request, and send nothing yet. Raises `TooLong` if it can't be made to fit."""
        expect = (
            None if request.expect is None else await asyncio.to_thread(expectation, request.expect)
        )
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
        self._refits = Refits(runner.planner, request)

    async def complete(self) -> Reply:
        """The whole reply, after a second try if the first failed and `repair` is on."""
        reply = await super().complete()
        failed = any(flag.code == FlagCode.REPLY_FAILED for flag in self.receipt.flags)
        if failed and self.plan.settings.repair and self.plan.settings.policy != "observe":
            return await self._try_again(reply)
        return reply

    async def pieces(self) -> AsyncGenerator[Reply, None]:
        await self._ask_aids()
        runner, begun = self._runner, False
        while True:
            claim = self._claim()
            try:
                async with (
                    runner.pools[self.plan.model.name].turn(claim),
                    aclosing(self._attempt()) as pieces,
                ):
                    async for piece in pieces:
                        begun = True
                        yield piece
                return
            except PoolFull:
                if begun or claim.caution == Caution.MOST:
                    raise
            except cuts.PromptCut as cut:
                await runner.planner.lower_window(self.plan.forwarded, cut.window)
                if begun:
                    raise
                self.plan = await self._refits.after(self.plan, Overflow(str(cut)))
            except Overflow as refusal:
                if begun:
                    raise
                self.plan = await self._refits.after(self.plan, refusal)
            except LeadlineError:
                runner.backend.forget()
                raise

    async def _attempt(self) -> AsyncGenerator[Reply, None]:
        """One call. The reply's end is held back until the server's count has been checked."""
        backend, request = self._runner.backend, self.plan.forwarded
        if self._needs_rehearsal():
            await self._check_whole(await cuts.rehearse(backend, request))
        seen: list[Reply] = []
        held: list[Reply] = []
        async with aclosing(backend.generate(request)) as pieces:
            async for piece in pieces:
                seen.append(piece)
                if piece.finish or held:
                    held.append(piece)
                else:
                    yield self._as_told(piece)
        reply = Reply.join(seen)
        self.usage = reply.usage
        if request.messages:
            await self._check_whole(reply.usage)
            await self._check(reply)
        for piece in held:
            yield self._as_told(piece)

    def _needs_rehearsal(self) -> bool:
        """A stream shows a cut only at its end, when it is too late to refit."""
        request = self.plan.forwarded
        if not self._runner.backend.may_cut or not request.stream or request.allow_cut:
            return False
        known = self._runner.read_whole.get(self.plan.model.name, 0)
        return self.receipt.forwarded_tokens > max(known * _TRUSTED_GROWTH, _SMALLEST_WINDOW)

    async def _check_whole(self, usage: Usage | None) -> None:
        plan, read_whole = self.plan, self._runner.read_whole
        if not plan.forwarded.allow_cut:
            await cuts.check_whole(self._runner.backend, plan, usage)
            name = plan.model.name
            read_whole[name] = max(read_whole.get(name, 0), plan.receipt.forwarded_tokens)

    async def _check(self, reply: Reply) -> None:
        plan, receipt, usage = self.plan, self.receipt, reply.usage
        sent = receipt.forwarded_tokens
        if usage and cuts.shows_cut(usage, plan.forwarded, sent, exact=receipt.exact):
            note = (
                f"The server counted {usage.prompt_tokens} of the {sent} tokens that it was sent."
            )
            receipt.flags.append(Flag(FlagCode.SERVER_CUT, note))
        receipt.flags += checks.reply_flags(reply, window_limits=plan.window_limits)
        await checks.check_reply(reply, plan.prepared, self._expect, receipt)

    def _as_told(self, piece: Reply) -> Reply:
        """The piece with the usage that the settings say to report."""
        if piece.usage and self.receipt.compacted and self.plan.settings.usage == "original":
            usage = replace(piece.usage, prompt_tokens=self.receipt.original_tokens)
            return replace(piece, usage=usage, usage_edited=True)
        return piece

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
