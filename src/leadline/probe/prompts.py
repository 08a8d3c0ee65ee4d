"""Builds prompts from a plan: the head, then the filler, then the case, so that caches serve."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise

from msgspec.structs import replace
from xxhash import xxh32_intdigest

from leadline.conversation import Json, Message, Request, ToolCall
from leadline.judge import calls_in_text
from leadline.probe.cases import Case, Turn
from leadline.probe.grading import calls_of
from leadline.probe.records import OWN_FILLER, Passage, RunPlan, Step
from leadline.probe.turns import GO_ON, messages_of
from leadline.probe.world import Play

_OPENING = "Here are some notes to keep at hand."
_ACKNOWLEDGEMENT = "I have read the notes. What do you need?"
_PROMPTED = """You can use these tools:
{tools}
To use one, reply with only {{"name": "<tool>", "arguments": {{...}}}}. For several calls, write \
one on each line. If no tool fits, answer in plain words."""
_PAUSE = Turn("assistant", "I will stop here for now.")
_RESULTS_IN_A_TURN = 4
_PASSAGES_IN_A_RESULT = 4


def build(
    plan: RunPlan, case: Case, passages: int, sample: int = 0, steps: Sequence[Step] = ()
) -> Request:
    """The request for a case under this much filler, after the steps that it has taken."""
    settings, filler = plan.settings, plan.filler[:passages]
    system, tools = [plan.suite.system_of(case)], plan.suite.tools_of(case)
    if settings.filler == "tools":
        tools, filler = [*tools, *(json.loads(passage.text) for passage in filler)], []
    shape = settings.filler if filler else ""
    filler = _planted(filler, plan.facts_of(case.id))
    history: list[Message] = []
    if settings.filler_in == "system":
        system.append(_joined(filler))
    elif shape == "chat":
        history = [m for p in filler for m in _exchange(p.text, p.answer)]
    elif shape == OWN_FILLER:
        history = messages_of(_own_turns(filler), "f")
    elif shape == "tool-results":
        history = list(_tool_turns(filler))
    elif filler:
        history = _exchange(f"{_OPENING}\n\n{_joined(filler)}", _ACKNOWLEDGEMENT)
    history += messages_of([*case.history, Turn("user", case.prompt), *case.progress], "h")
    history += _taken(plan, case, steps)
    if settings.mode == "prompted":
        system.append(_listed(tools))
        history, tools = list(_without_tool_roles(history)), []
    head = "\n\n".join(filter(None, system))
    seed = xxh32_intdigest(f"{settings.seed} {case.id} {sample}".encode()) >> 1
    return Request(
        model=plan.subject.model,
        messages=[Message("system", head), *history] if head else history,
        tools=tools,
        think=settings.think,
        max_tokens=settings.max_tokens,
        num_ctx=settings.num_ctx,
        # Ollama's default penalty, which other servers lack, stops a model quoting its prompt.
        options={"temperature": settings.temperature, "seed": seed, "repeat_penalty": 1.0},
    )


def _planted(filler: list[Passage], facts: Mapping[str, float]) -> list[Passage]:
    if not filler:
        return [Passage(fact) for fact in sorted(facts, key=facts.__getitem__)]
    planted = list(filler)
    for fact in sorted(facts, key=facts.__getitem__):
        index = min(int(facts[fact] * len(filler)), len(filler) - 1)
        planted[index] = replace(planted[index], text=f"{planted[index].text}\n{fact}")
    return planted


def _joined(filler: Sequence[Passage]) -> str:
    return "\n".join(text for p in filler for text in (p.text, p.answer) if text)


def _exchange(question: str, answer: str) -> list[Message]:
    return [Message("user", question), Message("assistant", answer)]


def _own_turns(filler: Sequence[Passage]) -> Iterator[Turn]:
    """Some templates need the user and the assistant to take turns, so gaps get a short turn."""
    starts = [index for index, passage in enumerate(filler) if passage.turns]
    last = "assistant"
    for start, end in pairwise([*starts, len(filler)]):
        *turns, final = filler[start].turns
        turns.append(replace(final, content="".join(p.text for p in filler[start:end])))
        if (last == "assistant") == (turns[0].role == "assistant"):
            yield GO_ON if last == "assistant" else _PAUSE
        yield from turns
        last = final.role
    if last != "assistant":
        yield _PAUSE


def _tool_turns(filler: Sequence[Passage]) -> Iterator[Message]:
    pages = range(0, len(filler), _PASSAGES_IN_A_RESULT)
    for turn in range(0, len(pages), _RESULTS_IN_A_TURN):
        yield Message("user", f"Read the archive from page {turn + 1} on.")
        for page, start in enumerate(pages[turn : turn + _RESULTS_IN_A_TURN], turn + 1):
            call = ToolCall("read_archive", json.dumps({"page": page}), f"p{page:08}")
            text = _joined(filler[start : start + _PASSAGES_IN_A_RESULT])
            yield Message("assistant", calls=(call,))
            yield Message("tool", text, call_id=call.id, tool_name=call.name)
        yield Message("assistant", f"I have read as far as page {page}.")


def _taken(plan: RunPlan, case: Case, steps: Sequence[Step]) -> Iterator[Message]:
    """A task's steps so far, each with the world's answers."""
    if case.world is None:
        return
    play = Play(case.world, plan.suite.tools_of(case))
    for number, step in enumerate(steps):
        # Ids are made here because servers draw theirs at random, and some templates show them.
        calls = tuple(
            ToolCall(call.name, json.dumps(call.argument_object()), f"c{number:04}{index:04}")
            for index, call in enumerate(calls_of(step, plan.settings.mode, case))
        )
        yield Message("assistant", step.text, step.thinking, calls)
        results = step.results if case.world.real else play.step(step.text, calls)
        for call, result in zip(calls, results, strict=True):
            yield Message("tool", result, call_id=call.id, tool_name=call.name)


def _listed(tools: Sequence[Json]) -> str:
    lines = [json.dumps(tool["function"], ensure_ascii=False) for tool in tools]
    return _PROMPTED.format(tools="\n".join(lines)) if lines else ""


def spelled(calls: Sequence[ToolCall]) -> str:
    """Calls as a prompted model is asked to write them."""
    return "\n".join(json.dumps({"name": c.name, "arguments": c.argument_object()}) for c in calls)


def _without_tool_roles(history: Sequence[Message]) -> Iterator[Message]:
    for is_result, run in groupby(history, lambda message: message.role == "tool"):
        if is_result:
            yield Message("user", "\n".join(f"Result of {m.tool_name}: {m.text}" for m in run))
        else:
            yield from (Message(m.role, _with_calls(m), m.thinking) for m in run)


def _with_calls(message: Message) -> str:
    """A prompted model's own reply holds its calls already."""
    if not message.calls or calls_in_text(message.text):
        return message.text
    return f"{message.text}\n{spelled(message.calls)}".lstrip()
