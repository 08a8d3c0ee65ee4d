"""Passes on the answers for a document's parts in order, as one reply."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from leadline.conversation import Finish, Reply, Request, UpstreamError
from leadline.fit.document import Seams, cut, is_rewritten
from leadline.fit.shrink.cuts import opening
from leadline.guard.jobs.merging import in_order
from leadline.guard.jobs.part_calls import PartCalls

_SPARE = 1.25
"""A later answer may be this much longer, for its part, than the first was."""


class Limits:
    """Ends a reply at a stop sequence or at `max_tokens`, where no one call writes all of it."""

    def __init__(self, request: Request, calls: PartCalls) -> None:
        self.finish: Finish | None = None
        stop = request.options.get("stop") or []
        self._stops = [str(one) for one in (stop if isinstance(stop, list) else [stop]) if one]
        self._calls, self._cap = calls, request.max_tokens
        self._passed = self._held = ""
        self._safe_bytes = self._cap or 0
        """This many more bytes can't reach the cap, as a token has at least one."""

    async def passing(self, text: str, *, last: bool = False) -> str:
        """As much of the text as may go out now."""
        text = "" if self.finish else self._held + text
        if places := [at for stop in self._stops if (at := text.find(stop)) >= 0]:
            end, self.finish = min(places), "stop"
        else:  # The end may be the start of a stop sequence.
            end = max(0, len(text) - (0 if last else max(map(len, self._stops), default=1) - 1))
        text, self._held = text[:end], text[end:]
        return await self._capped(text, self._cap) if self._cap and text else text

    async def _capped(self, text: str, cap: int) -> str:
        calls, before = self._calls, self._passed
        self._passed += text
        self._safe_bytes -= len(text.encode())
        if self._safe_bytes < 0:
            self._safe_bytes = cap - await calls.count(self._passed)
        if self._safe_bytes >= 0:
            return text
        self.finish, left = "length", max(0, cap - await calls.count(before))
        return text[: await calls.in_thread(opening, text, left, calls.division.count)]


class Joiner:
    def __init__(self, calls: PartCalls, limits: Limits) -> None:
        self.first = Reply()
        """The answer for the first part."""
        self.joins = False
        self._calls, self._limits, self._seams = calls, limits, Seams()

    async def texts(self) -> AsyncGenerator[str, None]:
        """Read the first part. If its answer grows about as long as it, go on to give them all."""
        calls, held = self._calls, ""
        asked = calls.prompts.job == "rewrite"
        self._seams.begin(calls.parts[0])
        async with aclosing(calls.part_pieces(0)) as pieces:
            async for piece in pieces:
                self.first = Reply.join([self.first, piece])
                held += self._seams.add(piece.text)
                if not self.joins and (asked or self.first.finish != "length"):
                    self.joins = is_rewritten(self.first.text, calls.parts[0], asked=asked)
                if self.joins:
                    yield await self._limits.passing(held)
                    held = ""
                if self._limits.finish:
                    return
        # A rewrite whose first answer is empty has a gap, which `_end` reports.
        if not self.joins and (self.first.text.strip() or not asked):
            return
        await self._make_room()
        yield await self._end(0, self.first)
        streams = [self._answer(index) for index in range(1, len(calls.parts))]
        async with aclosing(in_order(streams, calls.model.slots)) as answers:
            while not self._limits.finish and (item := await anext(answers, None)):
                index, answer = item
                if isinstance(answer, str):
                    yield await self._limits.passing(self._seams.add(answer))
                else:
                    yield await self._end(index + 1, answer)

    async def _answer(self, index: int) -> AsyncGenerator[str | Reply, None]:
        """The text of a part's answer as it comes, and then the whole answer."""
        seen = []
        async with aclosing(self._calls.part_pieces(index)) as pieces:
            async for piece in pieces:
                seen.append(piece)
                yield piece.text
        yield Reply.join(seen)

    async def _end(self, index: int, answer: Reply) -> str:
        parts = self._calls.parts
        last = index + 1 == len(parts)
        text = await self._limits.passing(self._seams.end(last=last), last=last)
        if not self._limits.finish and (answer.finish == "length" or not answer.text.strip()):
            fault = "didn't end within the window" if answer.finish == "length" else "was empty"
            name = self._calls.name(index)
            raise UpstreamError(f"Reading {name} failed: the model's answer {fault}.")
        if not last:
            self._seams.begin(parts[index + 1])
        return text

    async def _make_room(self) -> None:
        """Cut the other parts again if their answers would not fit, as in a costlier script."""
        calls = self._calls
        part, *others = calls.parts
        growth = await calls.count(self.first.text) / max(1, await calls.count(part))
        size = int(calls.division.free / (1 + _SPARE * growth))
        if size < calls.division.part and self.first.finish != "length":
            count = calls.division.count
            calls.parts = [part, *await calls.in_thread(cut, "".join(others), size, count)]
