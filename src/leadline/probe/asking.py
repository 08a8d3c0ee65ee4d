"""Asks one case, and keeps the server's faults apart from the model's."""

import asyncio
import time
from collections.abc import Callable

from msgspec.structs import replace

from leadline.backends import SHORTEST_REPLY
from leadline.conversation import Overflow, Request, Unreachable, UpstreamError
from leadline.guard import Guard, Settings
from leadline.guard.exchange.cuts import shows_cut
from leadline.probe.cases import Case
from leadline.probe.grading import calls_of, graded, unscored, with_runaway
from leadline.probe.prompts import build
from leadline.probe.real.server import Session, open_world
from leadline.probe.records import READ_IN_PART, WINDOW_CHANGED, Attempt, RunPlan, Step
from leadline.probe.target import Target

DRAIN_SECONDS = 1800
"""The least time to wait for an abandoned request to leave the server."""
_SURE_SHARE, _UNSURE_TOKENS = 0.77, 400
"""A prompt has at least this share of a calibrated estimate, less this many tokens."""


class Asker:
    def __init__(
        self, target: Target, plan: RunPlan, timeout: float, save: Callable[[Attempt], None]
    ) -> None:
        self._target, self._backend, self._plan, self._save = target, target.backend, plan, save
        self._timeout = timeout
        self._guards: dict[tuple[int, int | None], Guard] = {}
        self.ended_at_baseline: set[str] = set()

    async def finish(self, attempt: Attempt, case: Case, passages: int) -> Attempt:
        """Take an attempt from where it stands to its end, saving it after every reply."""
        if case.world and case.world.real:
            # An interrupted attempt's folder is gone, so it starts again.
            async with open_world(case.world, self._plan.suite.tools_of(case)) as session:
                return await self._finish(replace(attempt, steps=[]), case, passages, session)
        return await self._finish(attempt, case, passages, None)

    async def _finish(
        self, attempt: Attempt, case: Case, passages: int, session: Session | None
    ) -> Attempt:
        plan = self._plan
        while attempt.status == "running":
            request = build(plan, case, passages, attempt.sample, attempt.steps)
            try:
                step = await self._ask_twice(request, attempt)
                if session:
                    step = await session.take(step, calls_of(step, plan.settings.mode, case))
            except TimeoutError:
                reason = f"no reply came in {self._timeout:g} s"
                attempt = unscored(attempt, "timeout", reason)
            except Overflow as error:
                attempt = unscored(attempt, "undelivered", str(error))
            except UpstreamError as error:
                attempt = unscored(attempt, "error", str(error))
            else:
                attempt = replace(attempt, steps=[*attempt.steps, step])
                if fault := self._delivery_fault(step, request):
                    attempt = unscored(attempt, "undelivered", fault)
                attempt = graded(attempt, plan.suite, case, plan.settings.mode)
                attempt = with_runaway(attempt, plan, self.ended_at_baseline)
            self._save(attempt)
        if attempt.status == "timeout":
            await self._drain(build(plan, replace(case, prompt="Say OK."), passages), attempt)
        return attempt

    async def _ask_twice(self, request: Request, attempt: Attempt) -> Step:
        """If the error was the server's death, the second try ends the run with nothing stored."""
        try:
            return await self._ask(request, attempt, self._timeout)
        except UpstreamError:
            await asyncio.sleep(0.2)
            return await self._ask(request, attempt, self._timeout)

    async def _ask(self, request: Request, attempt: Attempt, timeout: float) -> Step:
        backend, request = self._backend, self._target.addressed(request)
        started = time.perf_counter()
        async with asyncio.timeout(timeout):
            if attempt.guard_limit is None:
                reply, receipt = await backend.complete(request), None
            else:
                guard = self._guard(attempt.guard_limit, attempt.recall_tokens)
                reply, receipt = await guard.complete(request)
        seconds = time.perf_counter() - started
        sent = receipt.forwarded_tokens if receipt else await self._target.count(request)
        return Step(
            text=reply.text,
            thinking=reply.thinking,
            calls=reply.calls,
            cut=reply.finish == "length",
            seconds=seconds,
            usage=reply.usage,
            sent_tokens=round(sent * self._plan.scale),
            window=(await backend.model(request)).window,
            flags=tuple(receipt.flags) if receipt else (),
        )

    def _guard(self, limit: int, recall_tokens: int | None) -> Guard:
        if (limit, recall_tokens) not in self._guards:
            settings = Settings(safe_depth=limit, recall_tokens=recall_tokens)
            self._guards[limit, recall_tokens] = Guard(self._backend, settings)
        return self._guards[limit, recall_tokens]

    def _delivery_fault(self, step: Step, request: Request) -> str:
        subject = self._plan.subject
        if step.window != subject.window:
            return f"{WINDOW_CHANGED} from {subject.window:,} tokens to {step.window:,}"
        least = step.sent_tokens
        if not subject.exact:
            least = int(least * _SURE_SHARE) - _UNSURE_TOKENS
        if step.usage and shows_cut(step.usage, request, least, exact=True):
            return f"{READ_IN_PART} {step.usage.prompt_tokens:,} of {step.sent_tokens:,} tokens"
        return ""

    async def _drain(self, request: Request, attempt: Attempt) -> None:
        """A server may go on with a request whose client has left, and the next would be timed
        while it waits. So wait for a short reply, on the same filler to keep the cache."""
        patience = max(DRAIN_SECONDS, self._timeout)
        try:
            await self._ask(replace(request, max_tokens=SHORTEST_REPLY), attempt, patience)
        except TimeoutError:
            raise Unreachable(f"The server at {self._backend.url} has stopped answering.") from None
        except (Overflow, UpstreamError):
            return  # A refusal shows that it is free, too.
