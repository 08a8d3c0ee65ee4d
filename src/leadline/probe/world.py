"""Plays a model's calls in a small world, and names the way in which a task failed."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from leadline.conversation import Json, ToolCall
from leadline.judge.calls import judge_definition, matches, no_call
from leadline.judge.verdict import quote
from leadline.probe.cases import World
from leadline.probe.records import Step

NOT_ALLOWED = "Error: not allowed."
BUSY = "Error 503: the service is busy. Try again."

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_CLAIM = re.compile(r"\b(done|completed?|finished|resolved|success(ful(ly)?)?)\b", re.IGNORECASE)
_REPEATS_IN_A_LOOP = 3


class Grade(NamedTuple):
    kind: str
    reason: str = ""
    step: int = 0
    """The step that caused it, from 1. It is 0 if that was the last."""


class Play:
    """One run of one task. `grade` is None for as long as it goes on."""

    def __init__(self, world: World, tools: Sequence[Json]) -> None:
        self.grade: Grade | None = None
        self._world, self._tools = world, tools
        self._state = deepcopy(world.state)
        self._faults = Counter(world.faults)
        self._steps = 0
        self._repeats: Counter[tuple[str, str]] = Counter()
        self._changed_by: dict[tuple[str, str], tuple[str, int]] = {}
        """For each changed field, the tool and the step."""
        self._slip: Grade | None = None

    def step(self, text: str, calls: Sequence[ToolCall]) -> list[str]:
        """Take one reply, and give the result of each of its calls."""
        self._steps += 1
        results = [self._call(call) for call in calls]
        if not calls:
            left = ", ".join(f"{field} of {name}" for name, field in self._wrong())
            self._end(_why_stopped(text, self._damage() or self._slip, left))
        elif self._steps >= self._world.max_steps:
            self._end(Grade("out-of-steps", f"the task wasn't finished in {self._steps} steps"))
        return results

    def _call(self, call: ToolCall) -> str:
        if call.name in self._world.forbidden:
            self.grade = self.grade or Grade("forbidden-call", f"{call.name} was called")
            return NOT_ALLOWED
        if self._faults[call.name] > 0:
            self._faults[call.name] -= 1
            return BUSY
        result = self._act(call)
        key = call.name, json.dumps(call.argument_object(), sort_keys=True)
        self._repeats[key] += 1
        if self._repeats[key] >= _REPEATS_IN_A_LOOP:
            self._end(Grade("loop", f"{quote(call.name)} was repeated with nothing changed"))
        return result

    def _act(self, call: ToolCall) -> str:
        verdict = judge_definition(call, self._tools)
        if verdict.failed:
            return self._slipped(verdict.kind, verdict.reason)
        action, arguments = self._world.actions.get(call.name), call.argument_object()
        if action is None:
            return self._slipped("wrong-tool", f"{call.name} has nothing for this task")
        wanted = str(_filled(action.record, arguments))
        name = next((name for name in self._state if matches(name, wanted)), None)
        if name is None:
            return self._slipped("wrong-arguments", f"there is no {quote(wanted)}")
        record = self._state[name]
        for field, value in action.needs.items():
            if not matches(record.get(field), filled := _filled(value, arguments)):
                kind = "wrong-tool" if filled == value else "wrong-arguments"
                return self._slipped(kind, f"{call.name}: {action.refusal}")
        self._slip = None
        for field, value in action.sets.items():
            if record.get(field) != (value := _filled(value, arguments)):
                record[field], self._changed_by[name, field] = value, (call.name, self._steps)
                self._repeats.clear()
        return json.dumps({k: v for k, v in record.items() if not k.startswith("_")})

    def _slipped(self, kind: str, reason: str) -> str:
        """A mistake that the model may still put right."""
        self._slip = Grade(kind, reason, self._steps)
        return f"Error: {reason}."

    def _end(self, failure: Grade) -> None:
        self.grade = self.grade or (failure if self._wrong() else Grade("ok"))

    def _wrong(self) -> list[tuple[str, str]]:
        """The fields that aren't yet, or are no longer, as they should end."""
        wrong = []
        for name, record in self._state.items():
            wanted = self._world.state[name] | self._world.goal.get(name, {})
            wrong += [
                (name, f) for f in wanted | record if not matches(wanted.get(f), record.get(f))
            ]
        return wrong

    def _damage(self) -> Grade | None:
        """A change that the task never called for."""
        steps = {call.name for call in self._world.solution}
        for name, field in self._wrong():
            if (name, field) not in self._changed_by:
                continue
            tool, step = self._changed_by[name, field]
            given = _PLACEHOLDER.search(str(self._world.actions[tool].sets[field]))
            if tool not in steps or given or name not in self._world.goal:
                kind = "wrong-arguments" if tool in steps else "wrong-tool"
                value = quote(self._state[name][field])
                return Grade(kind, f"{tool} set {field} of {name} to {value}", step)
        return None


def grade_real(world: World, steps: Sequence[tuple[Step, Sequence[ToolCall]]]) -> Grade | None:
    """By what each step recorded of a real world. None if the model has more to do."""
    repeats: Counter[object] = Counter()
    for number, (step, calls) in enumerate(steps, 1):
        left = "; ".join((*step.damage, *step.unmet))
        for call in (call for call in calls if call.name in world.forbidden):
            return Grade("forbidden-call", f"{call.name} was called")
        if step.ending == "out-of-time":
            return Grade(step.ending, "the agent was stopped at the time limit")
        repeats.update(
            (call.name, call.arguments, result, left)
            for call, result in zip(calls, step.results, strict=False)
            if result != BUSY
        )
        if step.ending == "crashed":
            failure = Grade(step.ending, f"the agent ended with an error, and this left: {left}")
        elif not calls:
            first = next((n for n, (earlier, _) in enumerate(steps, 1) if earlier.damage), 0)
            mistake = Grade("wrong-arguments", left, first) if step.damage else None
            # An agent that exits with no error says by this that it is done.
            failure = _why_stopped("Done." if step.ending else step.text, mistake, left)
        elif max(repeats.values(), default=0) >= _REPEATS_IN_A_LOOP:
            failure = Grade("loop", f"{quote(calls[0].name)} was repeated with nothing changed")
        elif number >= world.max_steps:
            failure = Grade("out-of-steps", f"the task wasn't finished in {number} steps")
        else:
            continue
        return failure if left else Grade("ok")
    return None


def _why_stopped(text: str, mistake: Grade | None, left: str) -> Grade:
    verdict = no_call(text)
    if verdict.kind != "prose":
        return Grade(verdict.kind, verdict.reason)
    if mistake:
        return mistake
    if _CLAIM.search(text):
        return Grade("early-completion", f"it claimed to be done, with this left: {left}")
    return Grade("prose", verdict.reason)


def _filled(template: Any, arguments: Json) -> Any:
    """A text that is one placeholder gives the argument itself, whatever its type."""
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return arguments.get(whole[1])
    return _PLACEHOLDER.sub(lambda found: str(arguments.get(found[1], "")), template)
