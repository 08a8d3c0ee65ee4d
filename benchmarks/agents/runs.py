"""Recorded runs, and what each step of them needed.

A run is `native` (results are tool messages), `text` (commands are in the reply's words, and
results are user turns) or `led` (native, with a person who gives many orders).
"""

import gzip
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.agents.shell import written_files
from benchmarks.standin import Json
from benchmarks.view import strings, texts

_ORDERS = 5
_COMMAND = re.compile(r"```bash\n(.*?)\n```", re.DOTALL)
_TASK = re.compile(r"<pr_description>(.*?)</pr_description>", re.DOTALL)
_PATH = r"/?(?:[\w.-]+/)+[\w.-]*\w|[\w-]+\.(?:py|[jt]sx?|json|md|rst|txt|toml|cfg|ini|sh|html)\b"
_IDENTIFIER = r"\w*(?:[A-Za-z0-9]_\w|_[A-Za-z]|[a-z][A-Z])\w*|\b[A-Za-z]\w{5,}"
_NAME = re.compile(rf"{_PATH}|\b{_IDENTIFIER}")
"""Paths, snake_case, camelCase, and any other word of six characters or more."""
_OLD_TEXT = ("old_str", "oldText")
_NEW_TEXT = ("new_str", "newText", "file_text", "content")


@dataclass(frozen=True)
class Step:
    """One reply of the agent. Its request is the run's messages before `index`."""

    index: int
    names: tuple[str, ...]
    """The paths and identifiers in its action that the history holds."""
    edits: tuple[str, ...]
    """The old text of each edit that it made with success."""
    files: tuple[str, ...]
    """The files that earlier steps changed."""
    orders: tuple[str, ...]
    """The person's last five turns. In a `text` run, that is the task less its boilerplate."""


@dataclass(frozen=True)
class Run:
    id: str
    kind: str
    messages: list[Json]

    @cached_property
    def tools(self) -> list[Json]:
        """The recordings have no tool lists, so this one is made from the calls."""
        fields: dict[str, Json] = {}
        for message in self.messages:
            for call in message.get("tool_calls") or ():
                found = dict.fromkeys(json.loads(call["function"]["arguments"]), _STRING)
                fields.setdefault(call["function"]["name"], {}).update(found)
        return [_tool(name, properties) for name, properties in fields.items()]

    @cached_property
    def steps(self) -> list[Step]:
        steps, history, files, orders = [], "", {}, []
        for index, message in enumerate(self.messages):
            if message["role"] == "assistant" and index:
                actions = list(self._actions(index))
                words = "\n".join(strings([arguments for arguments, _ in actions]))
                names = [name for name in dict.fromkeys(_NAME.findall(words)) if name in history]
                done = [arguments for arguments, failed in actions if not failed]
                edits = [a[key] for a in done for key in _OLD_TEXT if a.get(key, "").strip()]
                needs = (names, edits, files, orders[-_ORDERS:])
                steps.append(Step(index, *map(tuple, needs)))
                files |= dict.fromkeys(path for arguments in done for path in _changed(arguments))
            elif message["role"] == "user" and not (orders and self.kind == "text"):
                task = _TASK.search(message["content"])
                orders.append(task[1] if task else message["content"])
            history += "\n".join(["", *texts(message)])
        return steps

    def _actions(self, index: int) -> Iterator[tuple[Json, bool]]:
        """The arguments of each action in a reply, and whether its result is an error."""
        message = self.messages[index]
        if self.kind == "text":
            yield from (({"command": c}, False) for c in _COMMAND.findall(message["content"]))
        calls = message.get("tool_calls") or ()
        following = self.messages[index + 1 : index + 1 + len(calls)]
        results = {m.get("tool_call_id"): m["content"] for m in following}
        for call in calls:
            failed = results.get(call["id"], "").startswith("ERROR")
            yield json.loads(call["function"]["arguments"]), failed


def load(data: Path) -> list[Run]:
    runs = []
    for file in sorted((data / "agent-runs").glob("*.jsonl.gz")):
        with gzip.open(file, "rt", encoding="utf-8") as lines:
            runs += [Run(r["id"], r["kind"], r["messages"]) for r in map(json.loads, lines)]
    return runs


def _changed(arguments: Json) -> list[str]:
    if "path" in arguments:
        return [arguments["path"]] if arguments.keys() & _NEW_TEXT else []
    return written_files(arguments.get("command", ""))


_STRING = {"type": "string"}


def _tool(name: str, properties: Json) -> Json:
    parameters = {"type": "object", "properties": properties}
    function = {"name": name, "description": name, "parameters": parameters}
    return {"type": "function", "function": function}
