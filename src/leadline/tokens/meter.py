"""The size of a prompt as the server will render it."""

from collections.abc import Sequence

from leadline.conversation import Message, Request, ToolCall
from leadline.tokens.costs import ATTACHMENT_TOKENS, Call, Costs, Slot, Step
from leadline.tokens.counter import Counter
from leadline.tokens.spelling import spell


def loop_start(messages: Sequence[Message], end: int | None = None) -> int:
    """The index just after the last user message of `messages[:end]`, or 0 if there is none.

    Templates render thinking only from there on, so `Meter.loop_thinking` counts only there.
    """
    start = len(messages) if end is None else end
    while start and messages[start - 1].role != "user":
        start -= 1
    return start


class Meter:
    """A chat's size is `frame` + its tool list + each `message` + each `loop_thinking` from
    `loop_start` on. A raw or infill prompt's is `frame` + each `text`."""

    def __init__(
        self, counter: Counter, costs: Costs | None = None, *, remote: bool = False
    ) -> None:
        self.counter = counter
        self._costs = costs or Costs()
        self.exact = counter.exact and not self._costs.guessed
        self.remote = remote
        """Only the server can count exactly. `Backend.counted` gives a meter for one request,
        which has the server's count of its messages, and counts any other text high."""

    def with_counter(self, counter: Counter) -> "Meter":
        return Meter(counter, self._costs, remote=self.remote)

    def text(self, text: str) -> int:
        return self.counter.count(text)

    def frame(self, request: Request) -> int:
        """What the template adds once: BOS, default system text, the opening of the reply.

        It stays the same as a conversation grows.
        """
        costs = self._costs
        if request.kind != "chat":
            return costs.bos + (_INFILL_MARKERS if request.kind == "infill" else 0)
        has_system = request.messages and request.messages[0].role == "system"
        frame = costs.frame_with_system if has_system else costs.frame
        if request.think is None:
            return frame
        return frame + (costs.think_on if request.think else costs.think_off)

    def message(self, message: Message) -> int:
        """A chat message with its role markers, calls, attachments and any lasting thinking."""
        costs = self._costs
        if message.role == "user":
            tokens = self._slot(costs.user, message.text)
        elif message.role == "assistant":
            tokens = self._assistant(message)
        else:
            slot = costs.system if message.role == "system" else costs.result
            tokens = self._slot(slot, message.text)
        return max(tokens, 0) + _attached(message)

    def loop_thinking(self, message: Message) -> int:
        """What the template renders only until the next user message: mostly thinking, but
        some write empty thinking tags or a call's remarks, so ask about every assistant message."""
        if message.role != "assistant":
            return 0
        costs = self._costs
        if message.calls:
            now = self._step(costs.loop_step, message.text, message.thinking)
            later = self._step(costs.past_step, self._lasting(message.text), message.thinking)
        else:
            now = self._optional(costs.loop_step.thinking, message.thinking)
            now += self.text(message.text.removesuffix(self._lasting(message.text)))
            later = self._optional(costs.reply_thinking, message.thinking)
        return max(now - later, 0)

    def in_loop(self, message: Message) -> int:
        """A message's size until the next user message. It is never larger."""
        return self.message(message) + self.loop_thinking(message)

    def sizes(self, request: Request) -> list[int]:
        """What each message costs in the place where it stands."""
        messages = request.messages
        if request.kind != "chat":
            return [self.text(m.text) + _attached(m) for m in messages]
        start = loop_start(messages)
        return [*map(self.message, messages[:start]), *map(self.in_loop, messages[start:])]

    def total(self, request: Request) -> int:
        """The whole prompt, less its tool list."""
        return self.frame(request) + sum(self.sizes(request))

    def _assistant(self, message: Message) -> int:
        costs, text = self._costs, self._lasting(message.text)
        if not message.calls:
            thinking = self._optional(costs.reply_thinking, message.thinking)
            return self._slot(costs.reply, text) + thinking
        first, *later = message.calls
        return (
            self._step(costs.past_step, text, message.thinking)
            + self._call(costs.call, first)
            + sum(self._call(costs.later_call, call) for call in later)
        )

    def _lasting(self, text: str) -> str:
        return text.rpartition("</think>")[2] if self._costs.strips_think_tags else text

    def _step(self, step: Step, text: str, thinking: str) -> int:
        words = self._optional(step.text, text) + self._optional(step.thinking, thinking)
        return step.extra + words

    def _call(self, cost: Call, call: ToolCall) -> int:
        return (
            cost.extra
            + sum(self._slot(slot, call.name) for slot in cost.names)
            + sum(self._slot(slot, call.id or _MADE_UP_ID) for slot in cost.ids)
            + self._slot(cost.arguments, spell(call.arguments, cost.style, cost.tags))
        )

    def _optional(self, slot: Slot | None, text: str) -> int:
        return self._slot(slot, text) if text else 0

    def _slot(self, slot: Slot | None, text: str) -> int:
        return 0 if slot is None else slot.extra + self.counter.count(slot.fill(text))


def _attached(message: Message) -> int:
    return sum([each.tokens or ATTACHMENT_TOKENS for each in message.attachments])


_INFILL_MARKERS = 3
_MADE_UP_ID = "a1b2c3d4e"
"""A call with no id is given one for the servers that need it."""
