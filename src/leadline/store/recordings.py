"""The folder of `serve --record`: a JSON Lines file for each conversation.

A client sends its whole history with every request. So a file holds each distinct message once,
on a line of its own, and a request's line lists the numbers of the lines that it adds.
"""

import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import takewhile, zip_longest
from operator import eq
from pathlib import Path

from cachetools import LRUCache
from filelock import FileLock
from msgspec import DecodeError, Struct, json
from xxhash import xxh3_64_hexdigest, xxh3_128_intdigest

from leadline.conversation import BadRequest, Json, Message, Reply, Request, Role, ToolCall
from leadline.conversation.spans import Spans, numbers_in, spans_of

log = logging.getLogger("leadline")

FOLDER_BYTES = 200_000_000
"""Past this, the conversations that were used longest ago are deleted."""
_WAITING_CHARACTERS = 64_000_000
"""Past this much text waiting for the disk, further requests aren't recorded."""
_SHORTEST_KEY = 12
"""A shorter key is a placeholder, such as `ollama`, and may be an ordinary word."""
_OUT_OF_ORDER = "this recording is damaged: lines are missing or out of order"
_FILES = f"conversation-{'[0-9a-f]' * 16}.jsonl"


class _Line(Struct, frozen=True, omit_defaults=True, tag_field="record"):
    pass


class _MessageLine(_Line, frozen=True, tag="message"):
    role: Role
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    tool_name: str = ""


class _ToolsLine(_Line, frozen=True, tag="tools"):
    tools: Sequence[Json]


class _RequestLine(_Line, frozen=True, tag="request"):
    id: str
    model: str
    tools: int
    system: Spans
    """The opening system messages, which some clients change at every request."""
    kept: int
    """How many of the other messages are as in the file's request before this one."""
    added: Spans
    forwarded: Spans
    reply: int | None = None


_REQUEST_START = b'{"record":"request","id":'
_DECODER = json.Decoder(_MessageLine | _ToolsLine | _RequestLine)


class Recorded(Struct, frozen=True):
    """One request. Thinking and attachments are not kept."""

    id: str
    model: str
    tools: Sequence[Json]
    sent: list[Message]
    forwarded: list[Message]
    """What the model got. It is empty if the request was refused."""
    reply: Message | None


class Recorder:
    """It writes on a thread of its own. Several processes may share one folder."""

    def __init__(self, folder: Path, most_bytes: int = FOLDER_BYTES) -> None:
        self.folder, self._most_bytes = folder.expanduser(), most_bytes
        self._lock = FileLock(self.folder / ".lock", mode=0o600)
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._lock:
                self._trim()
        except OSError as error:
            raise BadRequest(f"{folder} can't take recordings: {error.strerror}.") from None
        self._thread = ThreadPoolExecutor(1, "recorder")
        self._counting, self._waiting = threading.Lock(), 0
        self._open: LRUCache[Path, _File] = LRUCache(64)
        self._troubled = False

    @property
    def notice(self) -> str:
        """What to say at start-up."""
        return (
            f"Recording is on: prompts and replies are written to {self.folder}. "
            f"The oldest are deleted past {self._most_bytes // 10**6:,} MB."
        )

    def save(
        self, request_id: str, sent: Request, forwarded: Request | None, reply: Reply | None
    ) -> None:
        """Never waits or raises. Only chats are kept."""
        if sent.kind != "chat" or not sent.messages:
            return
        size = sum(len(m.text) + sum(len(c.arguments) for c in m.calls) for m in sent.messages)
        with self._counting:
            if self._waiting > _WAITING_CHARACTERS:
                self._complain("the disk can't keep up")
                return
            self._waiting += size
        self._thread.submit(self._write, size, request_id, sent, forwarded, reply)

    def find(self, request_id: str) -> Recorded | None:
        """It waits for the disk, and for the requests that are still to be written."""
        self._thread.submit(lambda: None).result()
        return find_recorded(self.folder, request_id)

    def close(self) -> None:
        self._thread.shutdown()

    def _write(
        self, size: int, name: str, sent: Request, forwarded: Request | None, reply: Reply | None
    ) -> None:
        try:
            opening = next((m.text for m in sent.messages if m.role != "system"), "")
            path = self.folder / f"conversation-{xxh3_64_hexdigest(opening.encode())}.jsonl"
            with self._lock:
                file = self._open.pop(path, None)
                file = file if file and file.is_current() else _File(path)
                self._since_trim += file.append(name, sent, forwarded, reply)
                self._open[path] = file
                if self._since_trim > self._most_bytes // 100:
                    self._trim()
            self._troubled = False
        except (OSError, ValueError) as error:
            self._complain(str(error))
        finally:
            with self._counting:
                self._waiting -= size

    def _trim(self) -> None:
        """Leave a hundredth of the limit free, so that the folder need not be listed each time."""
        self._since_trim = total = 0
        for path in _newest_first(self.folder):
            size = path.stat().st_size
            total += size if size < self._most_bytes * 0.99 else 0
            if max(size, total) >= self._most_bytes * 0.99:
                path.unlink()

    def _complain(self, cause: str) -> None:
        if not self._troubled:
            log.warning(f"Requests aren't being recorded in {self.folder}: {cause}.")
        self._troubled = True


class _File:
    """One conversation's file, and the number of each line that it holds."""

    def __init__(self, path: Path) -> None:
        data = path.read_bytes() if path.exists() else b""
        whole = data[: data.rfind(b"\n") + 1]  # A full disk or a crash may leave half a line.
        lines = whole.split(b"\n")[:-1]
        self._path, self._size, self._count = path, len(whole), len(lines)
        self._numbers = {xxh3_128_intdigest(line): number for number, line in enumerate(lines)}
        self._history: list[int] = []
        """The lines of the last request's messages, after its system text."""
        for line in lines:
            if line.startswith(_REQUEST_START):
                _advance(self._history, json.decode(line, type=_RequestLine))

    def is_current(self) -> bool:
        return self._path.exists() and self._path.stat().st_size == self._size

    def append(
        self, name: str, sent: Request, forwarded: Request | None, reply: Reply | None
    ) -> int:
        """Returns how many bytes it added."""
        key = json.encode((sent.authorization or "").rpartition(" ")[2])[1:-1]
        added = bytearray()

        def number(content: _Line) -> int:
            line = json.encode(content)
            line = line.replace(key, b"[key]") if len(key) >= _SHORTEST_KEY else line
            found = self._numbers.setdefault(xxh3_128_intdigest(line), self._count)
            if found == self._count:
                added.extend(line + b"\n")
                self._count += 1
            return found

        def numbers(messages: Iterable[Message]) -> list[int]:
            return [
                number(_MessageLine(m.role, m.text, m.calls, m.call_id, m.tool_name))
                for m in messages
            ]

        tools = number(_ToolsLine(sent.tools))
        system = numbers(takewhile(lambda message: message.role == "system", sent.messages))
        history = numbers(sent.messages[len(system) :])
        kept = sum(takewhile(bool, map(eq, history, self._history)))
        number(
            _RequestLine(
                name,
                sent.model,
                tools,
                spans_of(system),
                kept,
                spans_of(history[kept:]),
                spans_of(numbers(forwarded.messages if forwarded else ())),
                number(_MessageLine("assistant", reply.text, reply.calls)) if reply else None,
            )
        )
        self._history = history
        with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.truncate(self._size)
            file.write(added)
        self._size += len(added)
        return len(added)


def find_recorded(folder: Path, request_id: str) -> Recorded | None:
    wanted = _REQUEST_START + json.encode(request_id)
    for path in _newest_first(folder):
        with suppress(FileNotFoundError, ValueError):
            if wanted in (data := path.read_bytes()):
                found = _read(data.decode(), lambda request, *_: request.id == request_id)
                return next(found, None)
    return None


def is_recording(text: str) -> bool:
    return text.startswith('{"record":')


def read_recording(text: str) -> Iterator[Recorded]:
    """The last request of each branch of a file's conversation. Raises ValueError."""
    return _read(text, lambda _, is_last: is_last)


def _read(text: str, wanted: Callable[[_RequestLine, bool], bool]) -> Iterator[Recorded]:
    """`wanted` gets each request, and whether it is the last of its branch."""
    try:
        lines = [_DECODER.decode(line) for line in text.split("\n")[:-1]]
    except DecodeError as error:
        raise ValueError(f"this recording is damaged: {error}") from None
    requests = [line for line in lines if isinstance(line, _RequestLine)]
    history: list[int] = []
    for request, following in zip_longest(requests, requests[1:]):
        if any(
            last >= len(lines) for _, last in (*request.system, *request.added, *request.forwarded)
        ):
            raise ValueError(_OUT_OF_ORDER)
        _advance(history, request)
        if wanted(request, following is None or following.kept < len(history)):
            tools = [
                x.tools
                for x in lines[request.tools : request.tools + 1]
                if isinstance(x, _ToolsLine)
            ]
            reply = _messages(lines, [] if request.reply is None else [request.reply])
            yield Recorded(
                request.id,
                request.model,
                tools[0] if tools else (),
                _messages(lines, [*numbers_in(request.system), *history]),
                _messages(lines, numbers_in(request.forwarded)),
                reply[0] if reply else None,
            )


def _advance(history: list[int], request: _RequestLine) -> None:
    history[request.kept :] = numbers_in(request.added)


def _messages(lines: Sequence[_Line], numbers: Iterable[int]) -> list[Message]:
    messages = []
    for number in numbers:
        if not (0 <= number < len(lines) and isinstance(m := lines[number], _MessageLine)):
            raise ValueError(_OUT_OF_ORDER)
        messages.append(
            Message(m.role, m.text, calls=m.calls, call_id=m.call_id, tool_name=m.tool_name)
        )
    return messages


def _newest_first(folder: Path) -> list[Path]:
    ages = {}
    for path in folder.glob(_FILES):
        with suppress(FileNotFoundError):
            ages[path] = path.stat().st_mtime_ns
    return sorted(ages, key=ages.__getitem__, reverse=True)
