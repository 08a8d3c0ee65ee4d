"""Four kinds of agent client, which spell the same tools in different ways."""

import json
from dataclasses import dataclass
from random import Random
from string import ascii_letters

from benchmarks.standin import Json
from benchmarks.texts import say
from benchmarks.view import strings

_JOBS = {
    "read": "Read a file.",
    "write": "Create a file.",
    "edit": "Replace the old text with the new text in a file.",
    "run": "Run a shell command.",
    "plan": "Replace the todo list.",
    "open": "Open a ticket.",
    "close": "Close a ticket.",
}
_SYSTEM = "You are a coding agent. Carry out the user's orders with your tools, one call at a time."
_NUDGE = "<notice>Go on with the user's latest order. Reply with the next tool call.</notice>"


@dataclass(frozen=True)
class Client:
    name: str
    signatures: str
    """A tool's name and its parameters for each of the jobs, in their order."""
    in_text: bool = False
    """Calls are tags in the reply's words, and results are user turns."""

    def signature(self, job: str) -> list[str]:
        return dict(zip(_JOBS, self.signatures.split(", "), strict=True))[job].split()

    @property
    def tools(self) -> list[Json]:
        return [] if self.in_text else [self._tool(job) for job in _JOBS]

    @property
    def system(self) -> Json:
        if not self.in_text:
            return say("system", _SYSTEM)
        lines = [f"{does} {self._tags(job, ['...'] * 3)}" for job, does in _JOBS.items()]
        rule = "Reply with exactly one tool call, written in these tags:"
        return say("system", "\n".join([_SYSTEM, rule, *lines]))

    def step(self, random: Random, job: str, values: list[object], result: str) -> list[Json]:
        name, *parameters = self.signature(job)
        if self.in_text:
            call = say("assistant", self._tags(job, values))
            return [call, say("user", f"[{name}] Result:\n{result}\n{_NUDGE}")]
        id = "".join(random.choices(ascii_letters, k=9))
        arguments = json.dumps(dict(zip(parameters, values, strict=True)))
        call = {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
        return [
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": id, "content": result},
        ]

    def arguments(self, job: str, reply: Json) -> str:
        """The arguments of the reply's first call, or nothing if that isn't for this job."""
        name = self.signature(job)[0]
        if self.in_text:
            words = reply.get("content") or ""
            before, _, after = words.partition(f"<{name}>")
            return "" if "</" in before else after.partition(f"</{name}>")[0]
        calls = [call["function"] for call in reply.get("tool_calls") or ()]
        if not calls or calls[0]["name"] != name:
            return ""
        try:
            return "\n".join(strings(json.loads(calls[0]["arguments"])))
        except ValueError:
            return ""

    def _tags(self, job: str, values: list[object]) -> str:
        name, *parameters = self.signature(job)
        texts = [value if isinstance(value, str) else json.dumps(value) for value in values]
        inner = "".join(f"<{p}>{text}</{p}>" for p, text in zip(parameters, texts, strict=False))
        return f"<{name}>{inner}</{name}>"

    def _tool(self, job: str) -> Json:
        name, *parameters = self.signature(job)
        properties = {p: {"type": "array" if job == "plan" else "string"} for p in parameters}
        schema = {"type": "object", "properties": properties, "required": parameters}
        function = {"name": name, "description": _JOBS[job], "parameters": schema}
        return {"type": "function", "function": function}


CLIENTS = (
    Client(
        "capitals",
        "Read file_path, Write file_path content, Edit file_path old_string new_string, "
        "Bash command, TodoWrite todos, OpenTicket title, CloseTicket ticket_id",
    ),
    Client(
        "snake",
        "read_file path, write_file path text, replace_text path old_text new_text, "
        "run_command command, update_plan steps, create_ticket summary, close_ticket id",
    ),
    Client(
        "camel",
        "fsView target, fsCreate target body, fsPatch target search replace, "
        "shellExec cmd, setTasks tasks, trackerAdd subject, trackerClose key",
    ),
    Client(
        "tags",
        "read_file path, write_to_file path content, replace_in_file path old new, "
        "execute_command command, update_todos todos, open_ticket title, close_ticket id",
        in_text=True,
    ),
)
