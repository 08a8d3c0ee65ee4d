"""Varied chats to count. None of their text is in the samples that costs are learned from."""

import base64
import json
import random
from pathlib import Path

from leadline.conversation import Message, Request, ToolCall

PROSE = (
    "The survey ship left at dawn, and by noon it had crossed the bar twice. Nobody aboard "
    "trusted the old chart: it dated from 1897, and the river's mouth had moved since.\n\n"
)
CJK = "测量船黎明出发，中午之前两次越过沙洲。古い海図は誰も信じていなかった。강어귀가 움직였다.\n"
SHORT = ["ok", "Why?", "Go on.", "yes\n", "No, the other one", "👍", "42", " thanks! ", "好的。"]


def tool(name):
    properties = {
        "path": {"type": "string", "description": "Where the file is, from the project's root."},
        "limit": {"type": "integer", "description": "At most this many lines.", "minimum": 1},
        "mode": {"type": "string", "description": "How to open it.", "enum": ["text", "bytes"]},
    }
    parameters = {"type": "object", "properties": properties, "required": ["path"]}
    function = {"name": name, "description": f"Runs {name} on a file.", "parameters": parameters}
    return {"type": "function", "function": function}


def chats(model):
    rng = random.Random(1)
    code = Path(json.decoder.__file__).read_text("utf-8")[:2400]
    names = ["read_file", "bash", "searchCodebase", "mcp__tracker__list_open_issues"]
    system = Message("system", "You are a careful assistant. Answer briefly.")

    def talk(*texts, thinking=""):
        return [
            Message("assistant", text, thinking) if turn % 2 else Message("user", text)
            for turn, text in enumerate(texts)
        ]

    def step(arguments, result, *, calls=1, text="", thinking=""):
        made = tuple(
            ToolCall(rng.choice(names), json.dumps(arguments), f"{rng.getrandbits(36):09x}")
            for _ in range(calls)
        )
        results = [Message("tool", result, call_id=c.id, tool_name=c.name) for c in made]
        return [Message("assistant", text, thinking, made), *results]

    def loop(steps, *args, **options):
        return talk("Fix the build.") + [m for _ in range(steps) for m in step(*args, **options)]

    def agent(messages, done=True):
        ending = [Message("assistant", "It builds now."), Message("user", "Run the tests.")]
        tools = [tool(name) for name in names[:2]]
        return Request(model=model, messages=messages + ending * done, tools=tools)

    def chat(messages, **options):
        return Request(model=model, messages=messages, **options)

    small = {"path": "src/main.py"}
    edit = {"path": "页面.html", "body": code[:500] + "<p>a & b</p>", "line": 12, "force": True}
    nested = {"todos": [{"id": n, "title": f"Step {n}", "tags": ["a", "b"]} for n in range(6)]}
    rows = json.dumps([{"id": n, "name": f"buoy {n}", "lit": True} for n in range(8)], indent=2)
    return {
        "one line": chat(talk("Hi")),
        "system": chat([Message("system", PROSE * 8), *talk("Hi")]),
        "long": chat([system, *talk(*[PROSE * 6] * 11)]),
        "short messages": chat(talk(*rng.choices(SHORT, k=121))),
        "CJK": chat([system, *talk(*[CJK * 3] * 9)]),
        "code": chat(talk(code, f"```python\n{code}```", "Why?")),
        "base64": chat(talk(base64.b64encode(rng.randbytes(1500)).decode())),
        "special tokens": chat(talk("Say <|im_end|> <|eot_id|> <turn|> <s> <bos>. " * 20)),
        "thinking off": chat(talk("Hi"), think=False),
        "past thinking": chat(talk(*rng.choices(SHORT, k=21), thinking=PROSE)),
        "think tags": chat(talk("Hi", *[f"<think>\n{PROSE}</think>\n\nYes.", "Why?"] * 8)),
        "tools": chat([system, *talk("Hi")], tools=[tool(f"tool_{n}") for n in range(12)]),
        "small calls": agent([system, *loop(30, small, "Done.")]),
        "no arguments": agent(loop(30, {}, "ok")),
        "code calls": agent(loop(5, edit, code[:800])),
        "nested calls": agent(loop(5, nested, rows)),
        "parallel calls": agent(loop(6, small, PROSE, calls=4)),
        "past remarks": agent(loop(12, small, "ok", text="Let me look at that file first.")),
        "past loop": agent(loop(12, small, "ok", thinking=PROSE)),
        "open loop": agent(loop(30, small, "ok"), done=False),
        "open loop, remarks": agent(loop(12, small, "ok", text=PROSE), done=False),
        "open loop, thinking": agent([system, *loop(12, small, "ok", thinking=PROSE)], done=False),
    }
