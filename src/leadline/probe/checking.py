"""Proves a suite with no model: its reference answers pass, and doing nothing fails."""

import asyncio
import json
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from leadline.conversation import Json, ToolCall
from leadline.judge import Expect, ExpectedCall, ExpectedCard
from leadline.judge.cards import NEEDS
from leadline.judge.expect import is_rule, phrases
from leadline.probe.cases import Case, Suite, World
from leadline.probe.grading import grade_steps
from leadline.probe.real.server import open_world, require_permission, with_listed_tools
from leadline.probe.real.state import fresh_place
from leadline.probe.records import Step

_DONE = Step(text="Done.")


class Problem(Struct, frozen=True):
    case: str
    message: str


def check_suite(suite: Suite, allow_programs: bool = False) -> list[Problem]:
    if any(case.world and case.world.server for case in suite.cases):
        require_permission(suite, allow_programs)
        suite = asyncio.run(with_listed_tools(suite))
    return [Problem(c.id, message) for c in suite.cases for message in _problems(suite, c)]


def reference(case: Case) -> list[Step] | None:
    """Replies that should pass. None if the case gives none, and none follows from it."""
    if case.world:
        steps = [Step(calls=(_call(call),)) for call in case.world.solution]
        return [*steps, _DONE] if steps else None
    expect = case.expect or Expect()
    calls = tuple(map(_call, expect.calls or ()))
    if case.answer is not None:
        text = case.answer if isinstance(case.answer, str) else json.dumps(case.answer)
    elif expect.pattern is not None or expect.schema is not None:
        return None
    elif expect.equals is not None:
        text = str(expect.equals)
    else:
        text = " ".join(phrases(expect.contains))
        if card := expect.wanted_card:
            text = _card(card, text)
    return [Step(text=text or ("" if calls else "Here is my answer."), calls=calls)]


def _problems(suite: Suite, case: Case) -> Iterator[str]:
    steps, world = reference(case), case.world
    if steps and world and world.server:
        steps = asyncio.run(_really_taken(world, suite.tools_of(case), steps))
    if world and world.real and not world.server:
        pass  # Only an outside agent can work here, so there are no calls to try.
    elif steps is None:
        field = "world.solution" if case.world else "answer"
        yield f"it has no reference answer: give `{field}`"
    elif (grade := grade_steps(steps, suite, case, "native")) and grade.kind != "ok":
        yield f"its reference answer fails as {grade.kind}: {grade.reason}"
    if passes_idle(suite, case):
        yield "doing nothing passes"


def passes_idle(suite: Suite, case: Case) -> bool:
    idle = _DONE if case.world else Step()
    if case.world and case.world.real:
        with fresh_place(case.world) as place:
            idle = place.inspected(idle)
    grade = grade_steps([idle], suite, case, "native")
    return grade is not None and grade.kind == "ok"


async def _really_taken(world: World, tools: list[Json], steps: list[Step]) -> list[Step]:
    async with open_world(world, tools) as session:
        return [await session.take(step, step.calls) for step in steps]


def _call(call: ExpectedCall) -> ToolCall:
    return ToolCall(call.name, json.dumps(_example(call.arguments or {})))


def _example(wanted: Any) -> Any:
    """A value that meets an expectation's rules."""
    if is_rule(wanted):
        return _example(next(iter(wanted.get("$one_of") or [wanted.get("$contains")])))
    if isinstance(wanted, dict):
        return {
            k: _example(v) for k, v in wanted.items() if not (is_rule(v) and v.get("$optional"))
        }
    return [_example(item) for item in wanted] if isinstance(wanted, list) else wanted


def _card(wanted: ExpectedCard, text: str) -> str:
    kinds = [*wanted.types[:1], *(["Input.Text"] if wanted.input else [])]
    body = [{"type": kind, "id": "a"} | dict.fromkeys(NEEDS.get(kind, ()), "1") for kind in kinds]
    body.append({"type": "TextBlock", "text": text or "Here it is."})
    return json.dumps({"type": "AdaptiveCard", "body": body}, ensure_ascii=False)
