"""The way in: a request and its room give the request to forward and a receipt."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from leadline.conversation import Flag, Message, Receipt, Request, Sizes, TooLong
from leadline.fit import wording
from leadline.fit.abridge import Abridger
from leadline.fit.cache import Cache
from leadline.fit.infill import around_cursor
from leadline.fit.plan import MARKER_TOKENS, plan
from leadline.fit.recall import Pick, Recaller
from leadline.fit.render import Rendered, render
from leadline.fit.weights import Scale, Weight
from leadline.tokens.meter import Meter

_LEAST_ROOM = 256
"""Beside a head that all but fills a safe depth, less than this is no use."""
_LEAST_RAW_TOKENS = 96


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


class Fitter:
    """Fits requests for one model. Safe to call from any thread."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._scale = Scale(meter)
        self._abridger = Abridger(self._scale)
        self._picks: Cache[list[Pick]] = Cache(1 << 20)

    def sizes(self, request: Request, tool_tokens: int) -> Sizes:
        return self._by_part(request, self._weigh(request)[1], tool_tokens)

    def fit(self, request: Request, room: Room, *, recall: bool = True) -> Fitted:
        """Raises TooLong where what may not be cut is itself too long."""
        weights, sizes = self._weigh(request)
        fixed = self._meter.frame(request) + room.tool_tokens
        total = fixed + sum(sizes)
        receipt = Receipt(
            window=room.window,
            budget=room.budget,
            original_tokens=total,
            forwarded_tokens=total,
            exact=self._meter.exact,
        )
        if total <= room.ceiling:
            return Fitted(request, receipt)
        head = fixed + sum(sizes[: _leading_system(request.messages)])
        for limit in _limits(room, head):
            if total <= limit:
                return Fitted(request, _flagged(receipt, head))
            if done := self._compact(request, weights, sizes, limit - fixed, recall):
                _account(receipt, request.messages, done, fixed)
                return Fitted(replace(request, messages=done.messages), _flagged(receipt, head))
        limit = max(room.budget, room.hard_limit)
        parts = self._by_part(request, sizes, room.tool_tokens)
        raise TooLong(parts, limit, room.window, _advice(request, parts, limit))

    def _weigh(self, request: Request) -> tuple[list[Weight], list[int]]:
        messages = request.messages
        if request.kind != "chat":
            return [], [self._meter.text(m.text) + self._attached(m) for m in messages]
        weights = self._scale.weigh(messages)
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

    def _compact(
        self, request: Request, weights: list[Weight], sizes: list[int], room: int, recall: bool
    ) -> Rendered | None:
        messages = request.messages
        if request.kind == "chat":
            return self._chat(messages, weights, sizes, room, recall)
        attached = sum(map(self._attached, messages))
        if room - attached < _LEAST_RAW_TOKENS:
            return None
        if request.kind == "infill":
            done = around_cursor(messages, room - attached, self._meter.text)
        else:
            done = self._raw(messages[0], sizes[0] - attached, room - attached, recall)
        done.size += attached
        return done

    def _chat(
        self,
        messages: Sequence[Message],
        weights: list[Weight],
        sizes: list[int],
        room: int,
        recall: bool,
    ) -> Rendered | None:
        first = _leading_system(messages)
        free = room - sum(sizes[:first])
        recaller = Recaller(self._scale, self._picks, messages, weights)
        longest_turn = free
        while free > 0:
            planned = plan(messages, weights, first, free, recall=recall, longest_turn=longest_turn)
            if planned.size > free:
                if not longest_turn:
                    break
                longest_turn = 0  # A run of one speaker's messages may go in part after all.
                continue
            done = render(
                messages,
                weights,
                sizes,
                planned,
                meter=self._meter,
                abridger=self._abridger,
                recaller=recaller,
                recall=recall,
            )
            if done.size <= room:
                return done
            free -= max(done.size - room, free // 16)  # Texts cost more joined than apart.
        return None

    def _raw(self, message: Message, size: int, room: int, recall: bool) -> Rendered:
        (weight,) = self._scale.weigh([message])
        question = message.text if recall else ""
        marker = wording.marker(size - room + MARKER_TOKENS)
        tokens = room - self._meter.text(marker) - 2
        short = self._abridger.abridge(message, weight, tokens, question, marker, raw=True)
        return Rendered(
            messages=[short.message],
            size=short.size,
            recalled=short.recalled,
            words=short.words,
            shrunk=[0],
        )


def _leading_system(messages: Sequence[Message]) -> int:
    return sum(1 for _ in takewhile(lambda message: message.role == "system", messages))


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
