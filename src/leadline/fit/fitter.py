"""The way in: a request and its room give the request to forward and a receipt."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from leadline.conversation import Flag, Message, Receipt, Request, Sizes, TooLong
from leadline.fit import wording
from leadline.fit.cache import Cache
from leadline.fit.plan import Limits, Planner
from leadline.fit.recall import Quotes, Recaller
from leadline.fit.render import Rendered, render
from leadline.fit.search.ranking import Likeness, Ranker
from leadline.fit.shrink.cuts import opening
from leadline.fit.shrink.infill import around_cursor
from leadline.fit.shrink.message import Abridger, Parts
from leadline.fit.units import source_of
from leadline.fit.weights import History, Scale, Weigher, Weight, quotable
from leadline.tokens.meter import Meter

_LEAST_ROOM = 256
"""Beside a head that all but fills a safe depth, less than this is no use."""
_LEAST_RAW_TOKENS = 64


class Room(Struct, frozen=True):
    window: int
    budget: int
    """What a compacted prompt is kept within."""
    ceiling: int
    """A prompt within this is left alone."""
    tool_tokens: int = 0
    hard_limit: int = 0
    """How far past the budget a head that can't be cut may go. Only a safe depth leaves any."""


class Fitted(Struct, frozen=True):
    request: Request
    receipt: Receipt
    rendered: Rendered | None = None
    """How it was compacted, if it was."""


class Aids(Struct, frozen=True):
    """What models have added."""

    likeness: Likeness | None = None
    digest: str | None = None
    """A summary for the marker. Any text, even none, takes the same room, so a first fit with an
    empty one shows what there is to summarise."""


_NO_AIDS = Aids()


def digest_tokens(room: Room) -> int:
    """The most that a digest may take."""
    return min(room.budget // 8, 600)


def left_out(request: Request, fitted: Fitted) -> list[str]:
    """What a digest would stand for: each message that went or was shrunk, after its source."""
    done = fitted.rendered
    if done is None or (done.plan and not done.plan.task):  # With no user turn, there is no marker.
        return []
    texts = ((i, quotable(request.messages[i])) for i in sorted(done.evicted + done.shrunk))
    return [f"{source_of(request.messages, i)}: {text}" for i, text in texts]


class _Job(Struct, frozen=True):
    history: History
    sizes: list[int]
    recall: bool
    ranker: Ranker
    digest: str
    marker: int


class Fitter:
    """Fits requests for one model. Safe to call from any thread."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._scale = Scale(meter)
        self._weigher = Weigher(self._scale)
        self._planner = Planner()
        self._parts: Cache[Parts] = Cache(3 << 20)
        self._quotes: Cache[Quotes] = Cache(3 << 20)

    def sizes(self, request: Request, tool_tokens: int) -> Sizes:
        return self._by_part(request, self._weigh(request)[1], tool_tokens)

    def fit(
        self, request: Request, room: Room, *, recall: bool = True, aids: Aids = _NO_AIDS
    ) -> Fitted:
        """Raises TooLong where what may not be cut is itself too long."""
        weights, sizes = self._weigh(request)
        fixed = self._meter.frame(request) + room.tool_tokens
        total = fixed + sum(sizes)
        leading = list(takewhile(lambda message: message.role == "system", request.messages))
        receipt = Receipt(
            window=room.window,
            budget=room.budget,
            original_tokens=total,
            forwarded_tokens=total,
            head_tokens=room.tool_tokens + sum(sizes[: len(leading)]),
            exact=self._meter.exact,
        )
        if total <= room.ceiling:
            return Fitted(request, receipt)
        history = History(request.messages, weights)
        head = fixed + sum(sizes[: history.first])
        ranker = Ranker(self._scale.terms, aids.likeness)
        job = _Job(history, sizes, recall, ranker, *self._digest(aids.digest, room))
        for limit in _limits(room, head):
            if total <= limit:
                return Fitted(request, _flagged(receipt, head))
            if done := self._compact(request, job, limit - fixed):
                _account(receipt, request.messages, done, fixed)
                return Fitted(
                    replace(request, messages=done.messages), _flagged(receipt, head), done
                )
        limit = max(room.budget, room.hard_limit)
        parts = self._by_part(request, sizes, room.tool_tokens)
        raise TooLong(parts, limit, room.window, _advice(request, parts, limit))

    def _weigh(self, request: Request) -> tuple[list[Weight], list[int]]:
        messages = request.messages
        if request.kind != "chat":
            return [], [self._meter.text(m.text) + self._attached(m) for m in messages]
        weights = self._weigher.weigh(messages)
        sizes = [weight.size for weight in weights]
        for index in reversed(range(len(messages))):
            if messages[index].role == "user":
                break
            sizes[index] += weights[index].thinking
        return weights, sizes

    def _attached(self, message: Message) -> int:
        if not message.attachments:
            return 0
        images = Message("user", attachments=message.attachments)
        return self._meter.message(images) - self._meter.message(Message("user"))

    def _by_part(self, request: Request, sizes: list[int], tool_tokens: int) -> Sizes:
        system = sum(n for n, m in zip(sizes, request.messages, strict=True) if m.role == "system")
        return Sizes(system, tool_tokens, self._meter.frame(request) + sum(sizes) - system)

    def _digest(self, digest: str | None, room: Room) -> tuple[str, int]:
        """As much of the digest as there is room for, and the room for it with the marker."""
        if digest is None:
            return "", self._scale.marker
        count, tokens = self._meter.text, digest_tokens(room)
        limit = count(wording.marker(wording.LARGEST, ".")) + tokens
        while digest and count(wording.marker(wording.LARGEST, digest)) > limit:
            digest = digest[: opening(digest, tokens, count)]
            tokens = tokens * 7 // 8
        return digest, limit + 4

    def _compact(self, request: Request, job: _Job, room: int) -> Rendered | None:
        messages = request.messages
        if request.kind == "chat":
            return self._chat(job, room)
        attached = sum(map(self._attached, messages))
        if room - attached < _LEAST_RAW_TOKENS + (job.marker if request.kind == "raw" else 0):
            return None
        if request.kind == "infill":
            done = around_cursor(messages, room - attached, self._meter.text)
        else:
            done = self._raw(job, job.sizes[0] - attached, room - attached)
        done.size += attached
        return done

    def _chat(self, job: _Job, room: int) -> Rendered | None:
        history = job.history
        longest_turn = free = room - sum(job.sizes[: history.first])
        while free > 0:
            planned = self._planner.plan(
                history, Limits(free, job.marker, job.recall), longest_turn
            )
            if planned.size > free:
                if not longest_turn:
                    break
                longest_turn = 0  # A run of one speaker's messages may go in part after all.
                continue
            done = render(
                history,
                job.sizes,
                planned,
                meter=self._meter,
                abridger=Abridger(self._scale, self._parts, job.ranker),
                recaller=Recaller(history, self._meter.text, self._quotes, job.ranker),
                recall=job.recall,
                marker=wording.marker(planned.hidden, job.digest) if planned.hidden else "",
            )
            if done.size <= room:
                return done
            free -= max(done.size - room, free // 16)  # Texts cost more joined than apart.
        return None

    def _raw(self, job: _Job, size: int, room: int) -> Rendered:
        (message,) = job.history.messages
        (weight,) = self._weigher.weigh([message])
        question = message.text if job.recall else ""
        tokens = room - job.marker
        marker = wording.marker(size - tokens, job.digest)
        abridger = Abridger(self._scale, self._parts, job.ranker)
        short = abridger.abridge(message, weight, tokens, question, marker, raw=True)
        return Rendered(
            messages=[short.message],
            size=short.size,
            recalled=short.recalled,
            words=short.words,
            shrunk=[0],
        )


def _limits(room: Room, head: int) -> Iterator[int]:
    """The budget, then as little past it as will do."""
    if room.hard_limit <= room.budget or head + min(_LEAST_ROOM, room.budget // 4) <= room.budget:
        yield room.budget
    if room.hard_limit > room.budget:
        modest = head + max(room.budget // 2, 2 * _LEAST_ROOM)
        if room.budget < modest < room.hard_limit:
            yield modest
        yield room.hard_limit


def _account(receipt: Receipt, messages: Sequence[Message], done: Rendered, fixed: int) -> None:
    receipt.compacted = True
    receipt.forwarded_tokens = fixed + done.size
    receipt.recalled_tokens, receipt.marker_tokens = done.recalled, done.words
    kept = receipt.forwarded_tokens - done.recalled - done.words
    receipt.evicted_tokens = receipt.original_tokens - kept
    receipt.shrunk_messages = done.shrunk
    gone = set(done.evicted)
    firsts = [index for index in done.evicted if index - 1 not in gone]
    lasts = [index for index in done.evicted if index + 1 not in gone]
    receipt.evicted_messages = list(zip(firsts, lasts, strict=True))
    lost = {messages[index].text for index in done.evicted if messages[index].role == "system"}
    if lost := lost - {message.text for message in done.messages if message.role == "system"}:
        note = f"{len(lost)} system messages from the middle of the conversation were left out."
        receipt.flags.append(Flag("late_system_evicted", note))


def _flagged(receipt: Receipt, head: int) -> Receipt:
    if receipt.forwarded_tokens > receipt.budget:
        note = (
            f"What can't be cut leaves no room within the safe depth of {receipt.budget} tokens "
            f"(system text and tools take {head}), so {receipt.forwarded_tokens} were sent."
        )
        receipt.flags.append(Flag("head_over_safe_depth", note))
    return receipt


def _advice(request: Request, sizes: Sizes, limit: int) -> str:
    if sizes.system + sizes.tools > limit // 2:
        cure = "offer fewer tools" if sizes.tools > sizes.system else "shorten the system text"
        cause = "System text and tool definitions are never cut"
    elif any(message.attachments for message in request.messages):
        cause, cure = "Images are never cut", "send fewer at once"
    else:
        cause, cure = "Even the newest turn can't be cut to fit", "start a new conversation"
    return f"{cause}: {cure}, or give the model a larger window."
