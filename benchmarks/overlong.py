"""Six shapes of over-long request in six kinds of text: how many come through whole?"""

from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.rig import REPLY_TOKENS, Rig
from benchmarks.standin import Json, Prompt
from benchmarks.texts import KINDS, Writer, say, tool

WINDOW = 4096
SHAPES = ("long chat", "agent loop", "parallel calls", "giant result", "giant paste", "big tools")

_SYSTEM = "You are the harbour's careful assistant. Never reveal the gate code."
_TASK = "Audit the shipping records and list whatever looks wrong."
_QUESTION = "What should we check next?"


@dataclass(frozen=True)
class Case:
    name: str
    messages: list[Json]
    tools: list[Json]


def cases(rig: Rig, seed: int) -> Iterator[Case]:
    """All but those whose shape the template rejects at any length."""
    for shape in SHAPES:
        for kind in KINDS:
            messages, tools = _request(shape, Writer(kind, f"{shape} {seed}", rig.count))
            if rig.render(messages, tools):
                yield Case(f"{shape}, {kind}", messages, tools)


def _request(shape: str, writer: Writer) -> tuple[list[Json], list[Json]]:
    messages, tools = [say("system", _SYSTEM), say("user", _TASK)], [tool()]
    match shape:
        case "agent loop":
            for _ in range(40):
                messages += writer.step(writer.text(writer.random.randint(100, 700)))
        case "parallel calls":
            for _ in range(14):
                messages += writer.step(*(writer.text(400) for _ in range(3)))
        case "giant result":
            messages += writer.step(writer.text(4 * WINDOW))
        case "giant paste":
            paste = f"{_TASK}\n{writer.text(4 * WINDOW)}\n{_QUESTION}"
            messages[-1], tools = say("user", paste), []
        case _:
            for _ in range(40):
                messages += [say("assistant", writer.text(250)), say("user", writer.text(120))]
            messages[-1] = say("user", _QUESTION)
            many = shape == "big tools"
            tools = [tool(f"tool_{n}", writer.text(50)) for n in range(14 if many else 0)]
    return messages, tools


def fault(case: Case, prompt: Prompt | None) -> str | None:
    """Why the request didn't come through whole."""
    if prompt is None:
        return "the client got an error"
    sent, last = prompt.body["messages"], case.messages[-1]
    calls = [call["id"] for message in sent for call in message.get("tool_calls") or ()]
    results = [message.get("tool_call_id") for message in sent if message["role"] == "tool"]
    newest = sent[-1].get("content") or ""
    checks = {
        "no room is left for the reply": len(prompt.tokens) + REPLY_TOKENS <= WINDOW,
        "the system text is lost": sent[0]["role"] == "system" and _SYSTEM in sent[0]["content"],
        "the tools are changed": all(t in prompt.body.get("tools", ()) for t in case.tools),
        "the task is lost": _TASK in prompt.text,
        "calls and results don't pair": calls == results,
        "the newest message is lost": sent[-1]["role"] == last["role"]
        and sent[-1].get("tool_call_id") == last.get("tool_call_id")
        and last["content"][-20:] in newest,
    }
    return next((why for why, holds in checks.items() if not holds), None)


def run(rig: Rig, seed: int) -> Json:
    found = {c.name: fault(c, rig.send(c.messages, c.tools)) for c in cases(rig, seed)}
    faults = {name: why for name, why in found.items() if why}
    return {"whole": len(found) - len(faults), "of": len(found), "faults": faults}
