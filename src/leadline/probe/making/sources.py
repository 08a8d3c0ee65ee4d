"""Tells what kind of history a file is, and reads its conversations."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from msgspec import Struct

from leadline.conversation import BadRequest, Json, LeadlineError, Message, Request
from leadline.dialects.saved import read_saved
from leadline.probe.cases import Turn
from leadline.probe.files import read_text
from leadline.probe.json_text import json_values, outside_fence
from leadline.probe.making import clients
from leadline.probe.suite_fields import tools_from
from leadline.probe.turns import turns_of
from leadline.store.recordings import is_recording, read_recording

MAX_HISTORY_BYTES = 200_000_000
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".gz", ".db")
"""The files that are tried in a folder."""


class Conversation(Struct, frozen=True):
    source: str
    """The kind of file that it came from."""
    name: str
    system: str
    tools: Sequence[Json]
    """Empty where the file doesn't define them."""
    turns: list[Turn]


def files_in(folder: Path) -> list[Path]:
    return sorted(p for p in folder.rglob("*") if p.suffix.lower() in _SUFFIXES and p.is_file())


def read_conversations(path: Path) -> list[Conversation]:
    """Raises BadRequest, with the file and the cause."""
    text = None if path.suffix.lower() == ".db" else read_text(path, MAX_HISTORY_BYTES)
    try:
        found = list(_requests(path, text))
        stem = path.name.partition(".")[0][-24:]
        return [
            _conversation(source, f"{stem}-{number}" if found[1:] else stem, request)
            for number, (source, request) in enumerate(found, 1)
        ]
    except (ValueError, LeadlineError) as error:
        raise BadRequest(f"{path}: {error}") from None


def _requests(path: Path, text: str | None) -> Iterator[tuple[str, Request]]:
    if text is None:
        yield from (("opencode", request) for request in clients.opencode_database(path))
        return
    if is_recording(text):
        for found in read_recording(text):
            messages = [*found.sent, *filter(None, [found.reply])]
            yield "recorded", Request(model=found.model, messages=messages, tools=found.tools)
        return
    rows = _rows(text)
    if any("sessionId" in row and "type" in row for row in rows):
        yield from (("Claude Code", request) for request in clients.claude_code(rows))
    elif any(row.get("type") in ("session_meta", "response_item") for row in rows):
        yield from (("Codex", request) for request in clients.codex(rows))
    elif all("role" in row for row in rows):
        yield "request", _saved({"messages": rows})
    else:
        for number, row in enumerate(rows, 1):
            try:
                yield _one(row)
            except (ValueError, LeadlineError) as error:
                raise ValueError(f"item {number}: {error}" if rows[1:] else error) from None


def _rows(text: str) -> list[Json]:
    values: Any = list(json_values(outside_fence(text)[1]))
    if re.search(r"\\ud[89a-f]", text, re.IGNORECASE):
        # Clients that shorten a text may leave half of an emoji, which becomes U+FFFD.
        whole = json.dumps(values, ensure_ascii=False).encode("utf-16", "surrogatepass")
        values = json.loads(whole.decode("utf-16", "replace"))
    rows = [item for value in values for item in (value if type(value) is list else [value])]
    if not rows or not all(isinstance(row, dict) for row in rows):
        raise ValueError("it must hold JSON objects" if rows else "it is empty")
    return rows


def _one(row: Json) -> tuple[str, Request]:
    if isinstance(row.get("chat"), dict) or isinstance(row.get("history"), dict):
        return "Open WebUI", clients.open_webui(row)
    if "info" in row and "messages" in row:
        return "opencode", clients.opencode(row["messages"])
    if row.keys() & {"messages", "input"}:
        return "request", _saved(row)
    raise ValueError(
        "it is not a chat request (which has `messages` or `input`), a recording, or a history of "
        "Claude Code, Codex, opencode or Open WebUI"
    )


def _saved(body: Json) -> Request:
    return read_saved(json.dumps({"model": "any"} | body).encode())


def _conversation(source: str, name: str, request: Request) -> Conversation:
    opening = takewhile(lambda message: message.role == "system", request.messages)
    system = "\n\n".join(message.text for message in opening)
    tools: Any = tools_from([{"function": _bare(tool)} for tool in request.tools], Path())
    # The last reply's calls make a case, even though nothing has answered them yet.
    calls = [call for last in request.messages[-1:] for call in last.calls]
    messages = [*request.messages, *(Message("tool", call_id=call.id) for call in calls)]
    return Conversation(source, name, system, tools, turns_of(messages))


def _bare(tool: Json) -> object:
    """Clients add fields of their own to a tool, which a suite doesn't take."""
    function = tool.get("function")
    if not isinstance(function, dict):
        return function
    return {name: function.get(name) for name in ("name", "description", "parameters")}
