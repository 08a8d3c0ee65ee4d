"""The history files of chat and agent clients. Each reader decodes only the fields that it uses,
gives a request for each conversation, and raises ValueError if the file isn't as expected."""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from msgspec import Struct, convert
from msgspec.structs import replace

from leadline.conversation import Json, Message, Request, ToolCall
from leadline.dialects import DIALECTS

_ITEMS = (
    "message",
    "function_call",
    "function_call_output",
    "custom_tool_call",
    "custom_tool_call_output",
)
"""The items of the Responses protocol that a local model can be shown."""
_FOLDED = re.compile(r'<details type="[^"]*"(?:(?!<details type=).)*?</details>\s*', re.DOTALL)
"""Open WebUI's own blocks for thinking and tool calls."""


class _Block(Struct):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: Any = None


class _ClaudeMessage(Struct):
    content: str | list[_Block]
    id: str = ""


def claude_code(rows: Sequence[Json]) -> Iterator[Request]:
    """A session in `~/.claude/projects`. Newer releases store the system text and tools too."""
    shapes = [row.get("shape") for row in rows if row.get("type") == "api-request-shape"]
    shape = convert(shapes[0], Json) if shapes else {}
    head = _decoded("/v1/messages", shape | {"messages": [{"role": "user", "content": "."}]})
    messages, last_id = list(head.messages[:-1]), ""
    spoken = [row for row in rows if row.get("type") in ("user", "assistant")]
    for row in [row for row in spoken if not row.get("isSidechain")] or spoken:
        if row.get("isMeta") or row.get("isApiErrorMessage"):
            continue
        given = convert(row.get("message"), _ClaudeMessage)
        blocks = given.content if isinstance(given.content, list) else []
        text = _text_of(given.content)
        if row["type"] == "user":
            results = (block for block in blocks if block.type == "tool_result")
            messages += [
                Message("tool", _text_of(b.content), call_id=b.tool_use_id) for b in results
            ]
            messages += [Message("user", text)] if text else []
            last_id = ""
            continue
        uses = (block for block in blocks if block.type == "tool_use")
        calls = tuple(ToolCall(block.name, json.dumps(block.input), block.id) for block in uses)
        if given.id and given.id == last_id:  # Each block of one reply has a row of its own.
            earlier = messages.pop()
            text, calls = f"{earlier.text}\n{text}".strip(), earlier.calls + calls
        messages.append(Message("assistant", text, calls=calls))
        last_id = given.id
    yield replace(head, messages=messages)


def _text_of(content: object) -> str:
    if isinstance(content, str):
        return content
    blocks = convert(content or [], list[_Block])
    return "\n".join(block.text for block in blocks if block.type == "text")


def codex(rows: Sequence[Json]) -> Iterator[Request]:
    """A rollout in `~/.codex/sessions`. It holds the system text, but no tools."""
    payloads = defaultdict(list)
    for row in rows:
        if (kind := row.get("type")) in ("session_meta", "response_item"):
            payloads[kind].append(convert(row.get("payload"), Json))
    given = next((meta.get("base_instructions") for meta in payloads["session_meta"]), None)
    system = given.get("text") if isinstance(given, dict) else given
    if items := [item for item in payloads["response_item"] if item.get("type") in _ITEMS]:
        yield _decoded("/v1/responses", {"instructions": system, "input": items})


class _OpencodeState(Struct):
    status: str
    input: Any = None
    output: str = ""
    error: str = ""


class _OpencodePart(Struct, rename={"call_id": "callID"}):
    type: str
    text: str = ""
    ignored: bool = False
    tool: str = ""
    call_id: str = ""
    state: _OpencodeState | None = None


class _OpencodeMessage(Struct):
    info: Json
    parts: list[_OpencodePart]


def opencode(stored: object) -> Request:
    """The `messages` of `opencode export`. They come with no system text or tools."""
    messages = []
    for message in convert(stored, list[_OpencodeMessage]):
        text = "\n".join(p.text for p in message.parts if p.type == "text" and not p.ignored)
        calls, results = [], []
        for part in message.parts:
            if (state := part.state) and state.status in ("completed", "error"):
                calls.append(ToolCall(part.tool, json.dumps(state.input), part.call_id))
                results.append(Message("tool", state.output or state.error, call_id=part.call_id))
        if message.info.get("role") == "user":
            messages.append(Message("user", text))
        else:
            messages += [Message("assistant", text, calls=tuple(calls)), *results]
    return Request(model="", messages=messages)


def opencode_database(path: Path) -> Iterator[Request]:
    """`opencode.db`. Only its tables of messages and their parts are read."""
    sessions: defaultdict[str, list[Json]] = defaultdict(list)
    parts: defaultdict[str, list[Json]] = defaultdict(list)
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as db:
            for message, data in db.execute("SELECT message_id, data FROM part ORDER BY id"):
                parts[message].append(json.loads(data))
            query = "SELECT session_id, id, data FROM message ORDER BY time_created, id"
            for session, message, data in db.execute(query):
                sessions[session].append({"info": json.loads(data), "parts": parts[message]})
    except sqlite3.Error as error:
        raise ValueError(f"it can't be read as opencode's database: {error}") from None
    return map(opencode, sessions.values())


class _WebuiMessage(Struct, rename="camel"):
    role: str = ""
    content: Any = None
    parent_id: str | None = None
    output: list[Json] | None = None


class _WebuiHistory(Struct, rename="camel"):
    messages: dict[str, _WebuiMessage]
    current_id: str | None = None


class _WebuiChat(Struct):
    history: _WebuiHistory
    params: Json | None = None


def open_webui(exported: Json) -> Request:
    """One chat of an export: the branch that was on the screen."""
    chat = convert(exported.get("chat", exported), _WebuiChat)
    left, at, branch = chat.history.messages, chat.history.current_id, []
    while at in left:
        branch.append(left.pop(at))
        at = branch[-1].parent_id
    system = (chat.params or {}).get("system")
    messages = [Message("system", system)] if isinstance(system, str) else []
    for message in reversed(branch):
        text = _text_of(message.content)
        if items := [item for item in message.output or () if item.get("type") in _ITEMS]:
            items = [{"role": "assistant"} | i if i["type"] == "message" else i for i in items]
            messages += _decoded("/v1/responses", {"input": items}).messages
        elif message.role == "assistant":
            messages.append(Message("assistant", _FOLDED.sub("", text)))
        else:
            messages.append(Message("system" if message.role == "system" else "user", text))
    return Request(model="", messages=messages)


def _decoded(route: str, body: Json) -> Request:
    return DIALECTS[route].decode(body | {"model": "any"})
