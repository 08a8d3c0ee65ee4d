"""Has the model read every part of a document, and makes one reply of its answers."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from functools import partial

from msgspec.structs import replace

from leadline.conversation import Finish, Flag, Message, Reading, Reply, UpstreamError
from leadline.conversation.codes import FlagCode
from leadline.conversation.reply import notice
from leadline.fit.chunks import chunks
from leadline.fit.document import Document, gathered, is_refusal, is_rewritten, joined, says_nothing
from leadline.guard.exchange import Answer, Runner, checks
from leadline.guard.jobs.joining import Joiner, Limits
from leadline.guard.jobs.merging import answered, condensed
from leadline.guard.jobs.part_calls import Division, PartCalls, percent
from leadline.guard.planning import Plan
from leadline.judge import expectation

_SHORT_REPLY = 256
"""A client that allows fewer tokens than this is not asking for its document back."""
_STALE_FLAGS = (FlagCode.MAX_TOKENS_LOWERED, FlagCode.HEAD_OVER_SAFE_DEPTH)
"""These are about the single call that a reading takes the place of."""


class Reader(Answer):
    def __init__(self, runner: Runner, plan: Plan, document: Document, division: Division) -> None:
        flags = [flag for flag in plan.receipt.flags if flag.code not in _STALE_FLAGS]
        receipt = replace(plan.receipt, flags=flags, sections=[])
        super().__init__(replace(plan, receipt=receipt))
        self._document, self._request = document, plan.prepared
        self._calls = PartCalls(runner, plan, division)
        self._limits = Limits(plan.prepared, self._calls)
        self._finish: Finish | None = None
        self._joined = False
        self._spoilt = 0
        """How many answers were refusals, or ran on to their cap."""
        self._account()
        receipt.flags.append(Flag(FlagCode.DOCUMENT_READ, self._intention()))

    async def pieces(self) -> AsyncGenerator[Reply, None]:
        seen = []
        try:
            yield Reply(notice=notice(self._intention()))
            async with aclosing(self._reply()) as pieces:
                async for piece in pieces:
                    seen.append(piece)
                    yield piece
        finally:
            self._account()
        if self._request.expect is not None and not self.receipt.checks:
            expect = expectation(self._request.expect)
            await checks.check_reply(Reply.join(seen), self._request, expect, self.receipt)
        usage = self._calls.usage()
        if self.plan.settings.usage == "original":
            usage = replace(usage, prompt_tokens=self.receipt.original_tokens)
        yield Reply(finish=self._finish or self._limits.finish or "stop", usage=usage)

    async def _reply(self) -> AsyncGenerator[Reply, None]:
        calls, job = self._calls, self._calls.prompts.job
        notes: list[str] = []
        if len(calls.parts) == 1 and calls.division.part <= calls.division.notes:
            calls.read = 1
            async with aclosing(self._last(calls.prompts.only_part(calls.parts[0]))) as pieces:
                async for piece in pieces:
                    yield piece
            return
        for line in self._progress(0):
            yield line
        roomy = (self._request.max_tokens or _SHORT_REPLY) >= _SHORT_REPLY
        if job == "rewrite" or (job == "unknown" and roomy):
            joiner = Joiner(calls, self._limits)
            async with aclosing(joiner.texts()) as texts:
                async for text in texts:
                    self._joined = True
                    yield Reply(text=text)
            if joiner.joins:
                return
            notes.append(self._note(joiner.first, calls.name(0)))
            for line in self._progress(1):
                yield line
        asks = [partial(self._note_on, index) for index in range(len(notes), len(calls.parts))]
        async with aclosing(answered(asks, calls.model.slots)) as answers:
            async for answer in answers:
                notes.append(answer)
                for line in self._progress(len(notes)):
                    yield line
        async with aclosing(self._merge(notes)) as pieces:
            async for piece in pieces:
                yield piece

    async def _merge(self, notes: list[str]) -> AsyncGenerator[Reply, None]:
        calls, prompts = self._calls, self._calls.prompts
        text = await calls.in_thread(self._without_a_call, notes)
        if not text:
            if self._request.stream:
                yield Reply(notice=notice("Merging the answers."))
            notes = [f"{note.strip()}\n" for note in notes if not says_nothing(note)]
            merged = await condensed(notes, self._pack, self._note_on_notes, calls.model.slots)
        if self._spoilt:
            warning = (
                f"The model declined or didn't finish {self._spoilt} of its {len(calls.made)} "
                "answers, so this reply may miss something."
            )
            self.receipt.flags.append(Flag(FlagCode.NOTES_CUT, warning))
            yield Reply(notice=notice(warning))
        if text:
            yield Reply(text=await self._limits.passing(text, last=True))
            return
        async with aclosing(self._last(prompts.merge(merged))) as pieces:
            async for piece in pieces:
                yield piece

    def _without_a_call(self, notes: list[str]) -> str:
        """The reply, if the answers only need putting together."""
        parts, job = self._calls.parts, self._calls.prompts.job
        may_join = job in ("rewrite", "unknown") and not self._spoilt
        if may_join and is_rewritten("".join(notes), "".join(parts)):
            self._joined = True
            return joined(notes, parts)
        return gathered(notes, parts, job, self._document.instruction)

    async def _last(self, messages: Sequence[Message]) -> AsyncGenerator[Reply, None]:
        """The reply of the one call that has the client's own settings."""
        call = await self._calls.last(messages)
        if self._request.stream:
            async with aclosing(call.pieces()) as pieces:
                async for piece in pieces:
                    yield self._own(piece)
        else:
            yield self._own(await call.complete())
        self.receipt.flags += [f for f in call.receipt.flags if f not in self.receipt.flags]
        self.receipt.checks = call.receipt.checks

    def _own(self, piece: Reply) -> Reply:
        """A piece without its ending and the server's bytes, which account for one call only."""
        self._finish = piece.finish or self._finish
        return replace(piece, finish=None, usage=None, route="", wire=b"", usage_edited=False)

    async def _note_on(self, index: int) -> str:
        pieces = [piece async for piece in self._calls.part_pieces(index, as_note=True)]
        return self._note(Reply.join(pieces), self._calls.name(index))

    async def _note_on_notes(self, notes: str) -> str:
        calls, what = self._calls, "the answers for the parts"
        # Each round then leaves at most a third as much text.
        pieces = calls.pieces(calls.prompts.merge(notes), what, calls.division.notes // 3)
        note = self._note(Reply.join([piece async for piece in pieces]), what)
        packed = await calls.in_thread(chunks, [note], calls.division.notes // 2 - 8, self._count)
        self._spoilt += len(packed) > 1  # The server ignored the cap.
        return f"{''.join(packed[:1]).strip()}\n"

    async def _pack(self, notes: Sequence[str]) -> list[str]:
        return await self._calls.in_thread(chunks, notes, self._calls.division.notes, self._count)

    def _count(self, text: str) -> int:
        return self._calls.model.meter.text(text)

    def _note(self, answer: Reply, what: str) -> str:
        if not answer.text.strip() and (answer.finish == "length" or answer.thinking):
            raise UpstreamError(f"Reading {what} failed: the model thought, and gave no answer.")
        self._spoilt += answer.finish == "length" or is_refusal(answer.text)
        return answer.text

    def _progress(self, index: int) -> Iterator[Reply]:
        if self._request.stream and index < len(self._calls.parts):
            yield Reply(notice=notice(f"Reading {self._calls.name(index)}."))

    def _intention(self) -> str:
        portion, parts = self._document.portion, len(self._calls.parts)
        what = "All of it" if portion == 1 else f"What was asked for, {percent(portion)} of it,"
        how = f" in {parts} parts" if parts > 1 else ""
        return f"The document is longer than the window. {what} is read{how}."

    def _account(self) -> None:
        """Put the calls so far in the receipt. Before the first, it says what is to be sent."""
        receipt, document, calls = self.receipt, self._document, self._calls
        sizes = [call.receipt.forwarded_tokens for call in calls.made]
        share = document.portion * calls.read if sizes else document.portion
        rest = receipt.original_tokens - document.tokens
        if left_out := _left_out(self._request.messages, document):
            rest = min(rest, calls.division.repeated)
        kept = min(rest + round(document.tokens * share), sum(sizes) or receipt.original_tokens)
        receipt.forwarded_tokens = sum(sizes) or kept
        receipt.evicted_tokens = receipt.original_tokens - kept
        receipt.recalled_tokens, receipt.marker_tokens = 0, receipt.forwarded_tokens - kept
        places = self._request.origins or range(len(self._request.messages))
        receipt.evicted_messages = [(places[run[0]], places[run.stop] - 1) for run in left_out]
        partly = round(share, 3) < 1
        receipt.shrunk_messages = sorted({places[index] for index in document.turn}) * partly
        receipt.reading = Reading(
            "joined" if self._joined else "merged",
            document.tokens,
            round(share, 3),
            len(calls.parts),
            len(sizes),
            max(sizes, default=0),
        )
        self.usage = calls.usage() if sizes else None


def _left_out(messages: Sequence[Message], document: Document) -> list[range]:
    """The runs of messages before and after the document's turn that no call is sent."""
    first = next(index for index, message in enumerate(messages) if message.role != "system")
    runs = range(first, document.turn.start), range(document.turn.stop, document.asked.start)
    return [run for run in runs if run]
