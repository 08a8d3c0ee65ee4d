"""The way in: a request and its room give the request to forward and a receipt."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from leadline.conversation import Flag, Message, Receipt, Request, Sizes, TooLong
from leadline.conversation.codes import FlagCode
from leadline.conversation.spans import spans_of
from leadline.fit.compactor import Aids, Compactor, Needs
from leadline.fit.history import Scale, leading, signs
from leadline.fit.history.weights import Weight
from leadline.fit.policy import Policy
from leadline.fit.raw import RawFitter
from leadline.fit.render import Rendered
from leadline.fit.room import Room
from leadline.tokens.meter import Meter

_USUAL, _NO_AIDS = Policy(), Aids()


class Fitted(Struct, frozen=True):
    request: Request
    receipt: Receipt
    sizes: Sequence[int] = ()
    """The tokens of each message, as the client sent it."""
    rendered: Rendered | None = None
    """How it was compacted, if it was."""


class _Sized(Struct, frozen=True):
    request: Request
    weights: list[Weight]
    sizes: list[int]
    fixed: int
    """The template's frame and the tools."""

    @property
    def total(self) -> int:
        return self.fixed + sum(self.sizes)

    @property
    def system(self) -> int:
        return sum(self.sizes[: leading(self.request.messages)])


class Fitter:
    """Fits requests for one model. Safe to call from any thread."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._chats, self._raw = Compactor(Scale(meter)), RawFitter(meter)

    def sizes(self, request: Request, tool_tokens: int) -> Sizes:
        return _by_part(self._weigh(request, tool_tokens), tool_tokens)

    def fit(
        self, request: Request, room: Room, policy: Policy = _USUAL, aids: Aids = _NO_AIDS
    ) -> Fitted:
        """Raises TooLong where what may not be cut is itself too long."""
        weighed = self._weigh(request, room.tool_tokens)
        total, head = weighed.total, weighed.fixed + weighed.system
        receipt = Receipt(
            window=room.window,
            budget=room.budget,
            original_tokens=total,
            forwarded_tokens=total,
            head_tokens=room.tool_tokens + weighed.system,
            exact=self._meter.exact,
        )
        if total <= room.ceiling:
            return Fitted(request, receipt, weighed.sizes)
        for limit in room.limits(head):
            if total <= limit:
                return Fitted(request, _flagged(receipt, head), weighed.sizes)
            if done := self._compact(weighed, limit, policy, aids):
                _account(receipt, request.messages, done, weighed.fixed)
                forwarded = replace(request, messages=done.messages)
                return Fitted(forwarded, _flagged(receipt, head), weighed.sizes, done)
        limit, parts = max(room.budget, room.hard_limit), _by_part(weighed, room.tool_tokens)
        raise TooLong(parts, limit, room.window, _advice(request, parts, limit))

    def needs(self, request: Request, room: Room, policy: Policy = _USUAL) -> Needs:
        """The texts whose vectors or summary `fit` could use. A request that fits has none."""
        weighed = self._weigh(request, room.tool_tokens)
        if weighed.total > room.ceiling and request.kind != "infill":
            for limit in room.limits(weighed.fixed + weighed.system):
                tokens, messages = limit - weighed.fixed, request.messages
                if weighed.total <= limit:
                    break
                if request.kind == "chat":
                    needs = self._chats.needs(messages, weighed.weights, tokens, policy)
                else:
                    needs = self._raw.needs(messages[0], tokens - self._attached(weighed), policy)
                if needs:
                    return needs
        return Needs()

    def next_prefix(self, request: Request, room: Room, policy: Policy = _USUAL) -> Request | None:
        """Given a chat that ends with a reply, what the next prompt will begin with.

        It is None while the chat fits. It holds unless the next message is unusually large.
        """
        weighed = self._weigh(request, room.tool_tokens)
        if weighed.total <= room.ceiling or request.kind != "chat":
            return None
        for limit in room.limits(weighed.fixed + weighed.system):
            if weighed.total <= limit:
                break
            tokens, messages = limit - weighed.fixed, request.messages
            if done := self._chats.compact(
                messages, weighed.weights, tokens, policy, _NO_AIDS, answered=True
            ):
                return replace(request, messages=done.messages)
        return None

    def _weigh(self, request: Request, tool_tokens: int) -> _Sized:
        fixed, scale = self._meter.frame(request) + tool_tokens, self._chats.scale
        if request.kind != "chat":
            return _Sized(request, [], self._meter.sizes(request), fixed)
        weights = scale.weigh(request.messages)
        return _Sized(request, weights, scale.sizes(request.messages, weights), fixed)

    def _attached(self, weighed: _Sized) -> int:
        """What the images of a prompt that is no chat take."""
        images = [replace(message, text="") for message in weighed.request.messages]
        return sum(self._meter.sizes(replace(weighed.request, messages=images)))

    def _compact(self, weighed: _Sized, limit: int, policy: Policy, aids: Aids) -> Rendered | None:
        tokens, messages = limit - weighed.fixed, weighed.request.messages
        if weighed.request.kind == "chat":
            return self._chats.compact(messages, weighed.weights, tokens, policy, aids)
        attached = self._attached(weighed)
        if weighed.request.kind == "infill":
            done = self._raw.infill(messages, tokens - attached)
        else:
            done = self._raw.compact(messages[0], tokens - attached, policy, aids)
        if done:
            done.sizes[0] += attached
        return done


def _by_part(weighed: _Sized, tool_tokens: int) -> Sizes:
    pairs = zip(weighed.sizes, weighed.request.messages, strict=True)
    system = sum(size for size, message in pairs if message.role == "system")
    return Sizes(system, tool_tokens, weighed.total - tool_tokens - system)


def _account(receipt: Receipt, messages: Sequence[Message], done: Rendered, fixed: int) -> None:
    receipt.compacted = True
    receipt.forwarded_tokens = fixed + sum(done.sizes)
    receipt.recalled_tokens, receipt.marker_tokens = done.recalled, done.words
    kept = receipt.forwarded_tokens - done.recalled - done.words
    receipt.evicted_tokens = receipt.original_tokens - kept
    receipt.evicted_messages = spans_of(sorted(set(done.evicted)))
    receipt.shrunk_messages = done.shrunk
    receipt.sections = done.sections
    changed = (messages[index] for index in (*done.evicted, *done.shrunk))
    notes = {note for m in changed for note in ((m.text,) if m.role == "system" else m.folded)}
    if lost := [note for note in notes if not any(note in m.text for m in done.messages)]:
        note = f"{len(lost)} system messages from the middle of the conversation were left out."
        receipt.flags.append(Flag(FlagCode.LATE_SYSTEM_EVICTED, note))


def _flagged(receipt: Receipt, head: int) -> Receipt:
    if receipt.forwarded_tokens > receipt.budget:
        note = (
            f"What can't be cut leaves no room within the safe depth of {receipt.budget} tokens "
            f"(system text and tools take {head}), so {receipt.forwarded_tokens} were sent."
        )
        receipt.flags.append(Flag(FlagCode.HEAD_OVER_SAFE_DEPTH, note))
    return receipt


def _advice(request: Request, sizes: Sizes, limit: int) -> str:
    messages = request.messages
    if sizes.system + sizes.tools > limit // 2:
        cure = "offer fewer tools" if sizes.tools > sizes.system else "shorten the system text"
        cause = "System text and tool definitions are never cut"
    elif any(m.pinned or (m.role == "user" and signs.pinned_in(m.text)) for m in messages):
        cause, cure = "Pinned messages and text are never cut", "pin less"
    elif any(message.attachments for message in messages):
        cause, cure = "Images are never cut", "send fewer at once"
    else:
        cause, cure = "Even the newest turn can't be cut to fit", "start a new conversation"
    return f"{cause}: {cure}, or give the model a larger window."
