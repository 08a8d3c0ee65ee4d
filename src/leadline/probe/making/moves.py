"""Turns one real reply into a case: a short context, and what that context determines of it."""

import json
import re
from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from leadline.conversation import Json, ToolCall
from leadline.fit.history import is_acknowledgement, is_tool_output
from leadline.judge import Expect, ExpectedCall
from leadline.judge.calls import judge_definition
from leadline.probe.cases import Case, Turn
from leadline.probe.making.names import composed, facts_in, holds, names_in
from leadline.probe.making.sources import Conversation
from leadline.probe.turns import GO_ON, messages_of, split_at_prompt

# A case's own context is short, as the server must read it again at every depth.
_ORDER_CHARACTERS, _RESULT_CHARACTERS, _REMARK_CHARACTERS = 700, 600, 200
_LONGEST_REPLY = 1500
"""In characters. A longer action would meet the suite's output cap."""
_MOST_RIVALS = 3
"""With more names of one kind in view, the context doesn't say which of them comes next."""
_MOST_FACTS = 3
_ANSWER_CHARACTERS = 400
"""In a longer reply, the answer is looked for only near the start."""
_ORDERS_BACK = 200
"""How many of the user's earlier turns are searched for the facts of an answer."""
_GAP = "[...]"
_QUESTION = re.compile(r"[^.!?？؟。\n]*[?？؟]")
_BLOCK = re.compile(r"(```\w*)\n(.*?)```", re.DOTALL)

TOO_LONG = "were too long for a case"
NO_ORDER = "followed neither the user nor a result"
BAD_CALL = "made a call that the tools don't allow"
UNDETERMINED = "held nothing that their context determines"


class Move(NamedTuple):
    case: Case
    answers: list[str]
    """The texts that a right reply holds. The filler must not give them away."""


class _View(NamedTuple):
    """What a case shows."""

    turns: list[Turn]
    leads: str
    """The text in it that may say what comes next."""
    used: Container[str] = ()
    """Names that were acted on already. Nothing says that they will be again."""

    def name_in(self, action: str) -> str | None:
        """A name in the action's first line that the view leads to, with few rivals."""
        open_names = {n: kind for n, kind in names_in(self.leads).items() if n not in self.used}
        for name, kind in names_in(action.strip().partition("\n")[0]).items():
            if name in open_names and list(open_names.values()).count(kind) <= _MOST_RIVALS:
                return name
        return None

    def part_of(self, value: Any) -> Any:
        """What the view determines of one argument: a name in it, all of it, or None."""
        if isinstance(value, str) and (name := self.name_in(value)):
            return name
        # Only in a short order that was just given is a plain word or number sure to be meant.
        just_given = len(self.turns) == 1 and len(self.leads) <= _REMARK_CHARACTERS
        plain = type(value) in (str, int, float) and len(str(value).strip()) > 1
        return value if just_given and plain and holds(self.leads, str(value)) else None


def moves_of(conversation: Conversation, tools: Sequence[Json]) -> Iterator[Move | str]:
    """For each of the assistant's replies, its case or else why it has none."""
    turns, messages = conversation.turns, messages_of(conversation.turns, "m")
    orders: list[str] = []
    step: list[Turn] = []  # The last reply since the order, and what came back.
    used: set[str] = set()
    for index, turn in enumerate(turns):
        name = f"{conversation.name}-{index}"
        if turn.role != "assistant":
            if is_tool_output(messages, index) or (step and _only_agrees(turn.content)):
                step += [turn] if step else []
            else:
                orders.append(_clipped(turn.content, _ORDER_CHARACTERS))
                step, used = [], set()
            continue
        shown = _short(step)
        view = _View(
            [Turn("user", order) for order in orders[-1:]] + shown,
            "\n".join([*orders[-1:], *(result.content for result in shown[1:])]),
            used,
        )
        if not orders or len(step) == 1:
            yield NO_ORDER
        elif turn.calls or (index + 1 < len(turns) and is_tool_output(messages, index + 1)):
            move = _action(name, view, turn, tools)
            if move == UNDETERMINED:
                move = _action(name, _announced(orders[-1], turn), turn, tools)
            yield move
            used.update(names_in(_spelled(turn)))
        else:
            yield _answer(name, view, turn.content, orders[-_ORDERS_BACK:-1])
        step = [turn]


def _only_agrees(text: str) -> bool:
    """Such a turn leaves the earlier order standing. A short question or a name doesn't."""
    return is_acknowledgement(text) and not (_asked(text) or names_in(text))


def _announced(order: str, reply: Turn) -> _View:
    """A reply often says what it is about to do. The case shows that, and asks for the action."""
    words = (
        reply.content if reply.calls else reply.content.rpartition("```")[0].rpartition("```")[0]
    )
    words = _clipped(words.strip(), _REMARK_CHARACTERS * 2)
    turns = [Turn("user", _clipped(order, _REMARK_CHARACTERS)), Turn("assistant", words), GO_ON]
    return _View(turns, words.rpartition("\n\n")[2])


def _action(name: str, view: _View, reply: Turn, tools: Sequence[Json]) -> Move | str:
    if len(_spelled(reply)) > _LONGEST_REPLY:
        return TOO_LONG
    if not reply.calls:  # The agent writes its action in its text.
        blocks = _BLOCK.findall(reply.content)
        fence, action = blocks[-1] if blocks else ("", " ".join(reply.content.split()))
        if not (wanted := view.name_in(action)):
            return UNDETERMINED
        expect = Expect(contains=[fence, wanted] if fence else wanted)
        return Move(_case(name, view, expect), [wanted])
    calls, answers = [], []
    schemas = {tool["function"]["name"]: tool["function"].get("parameters") for tool in tools}
    for call in reply.calls:
        arguments = call.arguments or {}
        if judge_definition(ToolCall(call.name, json.dumps(arguments)), tools).failed:
            return BAD_CALL
        parts = {key: view.part_of(value) for key, value in arguments.items()}
        if not (known := {key: part for key, part in parts.items() if part is not None}):
            return UNDETERMINED
        if any(_needs_knowing(arguments[key]) for key in arguments.keys() - known):
            return UNDETERMINED
        free = [*arguments, *((schemas[call.name] or {}).get("properties") or {})]
        rules = {k: {"$contains": v} if isinstance(v, str) else v for k, v in known.items()}
        calls.append(ExpectedCall(call.name, {key: {"$optional": True} for key in free} | rules))
        answers += [value for value in known.values() if isinstance(value, str)]
    return Move(_case(name, view, Expect(calls=calls)), answers)


def _needs_knowing(value: object) -> bool:
    """A model that was shown neither this file nor this passage would rightly look first."""
    return isinstance(value, str) and (
        "\n" in value.strip() or (" " not in value and "file" in names_in(value).values())
    )


def _answer(name: str, view: _View, reply: str, earlier: Sequence[str]) -> Move | str:
    """A reply to a question must give the facts that it took from a result or from the user."""
    question = _asked(view.turns[0].content)
    opening = _clipped(reply, _ANSWER_CHARACTERS).partition(_GAP)[0]
    facts = [fact for fact in facts_in(opening) if not holds(question, fact)]
    # A long reply does more than answer, and another might well choose other facts.
    if not (question and facts) or (len(view.turns) > 1 and opening != reply):
        return UNDETERMINED
    for source in ("", *reversed(earlier)):
        evidence = composed(source or view.leads)
        given = set(facts_in(evidence)) if any(fact in evidence for fact in facts) else set()
        if 0 < len(wanted := [fact for fact in facts if fact in given]) <= _MOST_FACTS:
            before = [Turn("user", source), Turn("assistant", "Noted.")] if source else []
            view = view._replace(turns=[*before, *view.turns])
            return Move(_case(name, view, Expect(contains=list(wanted))), wanted)
    return UNDETERMINED


def _asked(text: str) -> str:
    """The last question in a text. Empty if it has none."""
    return ["", *_QUESTION.findall(text[-_ORDER_CHARACTERS - len(_GAP) :])][-1]


def _case(name: str, view: _View, expect: Expect) -> Case:
    history, prompt, progress = split_at_prompt(view.turns)
    return Case(name, prompt, expect, history=history, progress=progress)


def _spelled(turn: Turn) -> str:
    """The action that a reply took: its calls' arguments, its last fenced block, or its text."""
    if turn.calls:
        return "\n".join(str(v) for call in turn.calls for v in (call.arguments or {}).values())
    return next((block for _, block in reversed(_BLOCK.findall(turn.content))), turn.content)


def _short(step: Sequence[Turn]) -> list[Turn]:
    if not step:
        return []
    reply, *results = step
    calls = [replace(call, arguments=_short_value(call.arguments)) for call in reply.calls]
    text = _clipped(reply.content, _REMARK_CHARACTERS if calls else _RESULT_CHARACTERS)
    each = max(_RESULT_CHARACTERS // max(len(results), 1), _REMARK_CHARACTERS)
    return [
        Turn("assistant", text, calls),
        *(replace(r, content=_clipped(r.content, each)) for r in results),
    ]


def _short_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _short_value(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_short_value(item) for item in value]
    return _clipped(value, _REMARK_CHARACTERS) if isinstance(value, str) else value


def _clipped(text: str, most: int) -> str:
    """A longer text loses its middle. No word is cut, as half of a name would pass for another."""
    if len(text) <= most:
        return text
    start = re.sub(r"[!-~]*\Z", "", text[: most * 2 // 3])
    end = re.sub(r"\A[!-~]*", "", text[-most // 3 :])
    return f"{start}{_GAP}{end}"
