"""Works out a template's costs from how it renders a fixed set of small chats.

Each sample adds one thing to an earlier one. Where its marked text lands gives a slot, and the
tokens that the costs so far can't explain give the overhead.
"""

import json
from collections.abc import Mapping, Sequence
from itertools import pairwise, product
from typing import Any

from msgspec.structs import replace

from leadline.conversation import Message, Request, ToolCall
from leadline.tokens.costs import Call, Costs, Slot, Step, cautious_costs
from leadline.tokens.counter import Counter
from leadline.tokens.meter import Meter
from leadline.tokens.spelling import STYLES, spell

_EDGE = 24
"""Characters kept on each side of a slot: enough to hold a whole role marker."""

# The blanks at the end show whether a template trims, and the quotes whether it escapes.
_SYSTEM, _USER, _REPLY, _RESULT, _REMARK, _THOUGHT = (
    f'The {word} is "deep" water.  '
    for word in ("harbour", "channel", "lagoon", "strait", "estuary", "sound")
)
_CALL = ToolCall("read_chart", '{"area":"north","berth":"east"}', "a1B2c3D4e")
_LATER_CALL = ToolCall("read_tide", '{"area":"south","berth":"west"}', "f5G6h7J8k")
_NESTED = '[ {"depth":7,"note":"a<b \\"é\\"\\n"},2]'
_RICH_CALL = replace(_CALL, arguments=f'{{"area":"north","berth":{_NESTED}}}')


def samples(model: str) -> dict[str, Request]:
    """The chats to render, by name. `plain` comes first."""
    user, reply = Message("user", _USER), Message("assistant", _REPLY)

    def step(*calls: ToolCall, text: str = "", thinking: str = "") -> list[Message]:
        results = [Message("tool", _RESULT, call_id=c.id, tool_name=c.name) for c in calls]
        return [Message("assistant", text, thinking, calls), *results]

    chats: dict[str, Sequence[Message]] = {
        "plain": [user],
        "system": [Message("system", _SYSTEM), user],
        "reply": [user, reply, user],
        "reply thinking": [user, replace(reply, thinking=_THOUGHT), user],
        "think tags": [user, replace(reply, text=f"<think>{_THOUGHT}</think>{_REPLY}"), user],
        "arguments": [user, *step(_RICH_CALL), reply, user],
        "parallel": [user, *step(_CALL, _LATER_CALL), reply, user],
        "one step": [user, *step(_CALL)],
    }
    for phase, ending in (("past", [reply, user]), ("loop", step(_CALL))):
        chats[phase] = [user, *step(_CALL), *ending]
        chats[f"{phase} text"] = [user, *step(_CALL, text=_REMARK), *ending]
        chats[f"{phase} thinking"] = [user, *step(_CALL, thinking=_THOUGHT), *ending]
    return {name: Request(model=model, messages=chat) for name, chat in chats.items()} | {
        "think on": Request(model=model, messages=[user], think=True),
        "think off": Request(model=model, messages=[user], think=False),
    }


def learn_costs(prompts: Mapping[str, str], counter: Counter, bos: int) -> Costs:
    """`prompts` holds each rendered sample that the template accepted."""
    return _Lesson(prompts, counter, bos).learn()


class _Lesson:
    def __init__(self, prompts: Mapping[str, str], counter: Counter, bos: int) -> None:
        self._prompts, self._counter = prompts, counter
        self._samples = samples("")
        self._costs = cautious_costs(bos)

    def learn(self) -> Costs:
        user, reply = self._slot("reply", _USER), self._slot("reply", _REPLY)
        if user and reply and "plain" in self._prompts:
            self._turns(user, reply)
            self._frames()
            self._thinking()
            if {"past", "arguments", "one step", "loop"} <= self._prompts.keys():
                self._tools()
        return self._costs

    def _turns(self, user: Slot, reply: Slot) -> None:
        """Templates that insist on alternation only show the cost of a pair, so a reply is
        charged for the markers between the question and itself, and the user for the rest."""
        self._set(guessed=False, user=user, reply=reply)
        pair = self._missing("reply", "plain")
        question, answer, count = _USER.strip(), _REPLY.strip(), self._counter.count
        between = self._prompts["reply"].partition(answer)[0].rpartition(question)[2].strip(" ")
        markers = count(question + between + answer) - count(question) - count(answer)
        markers = max(min(markers, pair), 0)
        self._set(user=_plus(user, pair - markers), reply=_plus(reply, markers))

    def _frames(self) -> None:
        self._set(frame=self._costs.frame + self._missing("plain"))
        self._set(think_on=self._missing("think on"), think_off=self._missing("think off"))
        if "system" not in self._prompts:
            self._set(frame_with_system=self._costs.frame)
            return
        system = self._slot("system", _SYSTEM)
        self._set(system=system, frame_with_system=0)
        shared = self._missing("system")
        markers = max(min(shared, self._markers()), 0) if system else 0
        self._set(system=system and _plus(system, markers), frame_with_system=shared - markers)

    def _thinking(self) -> None:
        tagged = self._prompts.get("think tags", _THOUGHT)
        self._set(strips_think_tags=_THOUGHT.strip() not in tagged)
        if "reply thinking" in self._prompts:
            self._set(reply_thinking=(slot := self._slot("reply thinking", _THOUGHT)))
            self._set(reply_thinking=slot and _plus(slot, self._missing("reply thinking")))

    def _tools(self) -> None:
        result = self._slot("past", _RESULT)
        call = self._call("past", _CALL)
        self._set(result=result and _plus(result, self._markers()), past_step=Step(0))
        self._set(call=call, later_call=call)
        self._set(call=(call := replace(call, extra=self._missing("past"))), later_call=call)
        if "parallel" in self._prompts:
            self._set(later_call=(later := self._call("parallel", _LATER_CALL)))
            self._set(later_call=replace(later, extra=self._missing("parallel")))
        self._set(loop_step=Step(0))
        self._set(loop_step=Step(self._missing("loop", "one step")))
        for phase, (part, text) in product(("past", "loop"), _STEP_PARTS):
            self._step_part(phase, part, text)

    def _step_part(self, phase: str, part: str, text: str) -> None:
        def put(slot: Slot | None) -> None:
            step = getattr(self._costs, f"{phase}_step")
            self._set(**{f"{phase}_step": replace(step, **{part: slot})})

        name = f"{phase} {part}"
        slot = self._slot(name, text) if name in self._prompts else Slot()
        put(slot)
        if slot and name in self._prompts:
            # A loop costs at least what it will once it is past, which would hide a small slot.
            put(_plus(slot, _HEADROOM))
            put(_plus(slot, _HEADROOM + self._missing(name, phase)))

    def _call(self, name: str, call: ToolCall) -> Call:
        prompt, rich = self._prompts[name], self._prompts["arguments"]
        cost = Call(0, names=self._places(prompt, call.name), ids=self._places(prompt, call.id))
        for style in STYLES:
            if slot := self._slot("arguments", spell(_RICH_CALL.arguments, style)):
                cost = replace(cost, arguments=slot, style=style)
                break
        else:
            style = next((style for style in STYLES if spell(_NESTED, style) in rich), "spaced")
            tags = _tags(self._prompts["past"])
            arguments = Slot(before=tags[1] if tags else "")
            cost = replace(cost, arguments=arguments, style=style, tags=tags)
        shown = json.loads(call.arguments)["area"] in prompt
        return cost if shown else replace(cost, arguments=None)

    def _slot(self, name: str, text: str) -> Slot | None:
        """Where `text` stands in a sample, costing nothing but the text. None if it is absent."""
        prompt = self._prompts.get(name, "")
        for trims, quotes in product((False, True), repeat=2):
            bare = Slot(trims=trims, quotes=quotes)
            if places := self._places(prompt, bare.fill(text)):
                return replace(places[0], trims=trims, quotes=quotes)
        return None

    def _places(self, prompt: str, text: str) -> tuple[Slot, ...]:
        count, slots = self._counter.count, []
        for before, after in pairwise(prompt.split(text)):
            slot = Slot(before=before[-_EDGE:], after=after[:_EDGE])
            slots.append(_plus(slot, count(text) - count(slot.fill(text))))
        return tuple(slots)

    def _missing(self, name: str, base: str | None = None) -> int:
        """Tokens of a sample that the costs so far miss, beyond those that they miss in `base`."""
        if name not in self._prompts:
            return 0
        actual = self._costs.bos + self._counter.count(self._prompts[name])
        missing = actual - Meter(self._counter, self._costs).total(self._samples[name])
        return missing - (self._missing(base) if base else 0)

    def _markers(self) -> int:
        """What a user message costs beyond its text."""
        meter = Meter(self._counter, self._costs)
        return meter.message(Message("user", _USER.strip())) - meter.text(_USER.strip())

    def _set(self, **changes: Any) -> None:
        self._costs = replace(self._costs, **changes)


_STEP_PARTS = (("text", _REMARK), ("thinking", _THOUGHT))
_HEADROOM = 100


def _plus(slot: Slot, tokens: int) -> Slot:
    return replace(slot, extra=slot.extra + tokens)


def _tags(prompt: str) -> tuple[str, str] | None:
    """What stands between an argument's name and value, and between that and the next name."""
    before, _, after = prompt.partition("north")
    _, first, opening = before.rpartition("area")
    closing, second, _ = after.partition("berth")
    return (opening, closing) if first and second else None
