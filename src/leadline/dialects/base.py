"""What every client protocol does: decode a request, and encode its reply, stream or error."""

from abc import ABC, abstractmethod
from typing import ClassVar

from msgspec import json

from leadline.conversation import Json, LeadlineError, Receipt, Reply, Request, Usage


class Dialect(ABC):
    """The class decodes. An instance writes the answer to one request.

    A stream is `open`, then `piece` and `keep_alive` in any order, then `close` or `fail`.
    The receipt is final from the piece that has a `finish`.
    """

    route: ClassVar[str]
    stream_type: ClassVar[str] = "text/event-stream"
    streams_overflow: ClassVar[bool] = False
    """A streaming client recognises an overflow only as an event, not as a status."""

    def __init__(self, request: Request, request_id: str, now: float) -> None:
        self.request, self.request_id, self.now = request, request_id, now

    @classmethod
    @abstractmethod
    def decode(cls, body: Json) -> Request: ...

    @staticmethod
    @abstractmethod
    def error(error: LeadlineError) -> Json: ...

    @abstractmethod
    def whole(self, reply: Reply, receipt: Receipt) -> bytes: ...

    def open(self, receipt: Receipt | None) -> bytes:
        return b""

    @abstractmethod
    def piece(self, piece: Reply, receipt: Receipt) -> bytes: ...

    @abstractmethod
    def keep_alive(self) -> bytes: ...

    @abstractmethod
    def close(self, reply: Reply, receipt: Receipt) -> bytes:
        """`reply` is all the pieces joined."""

    @abstractmethod
    def fail(self, error: LeadlineError) -> bytes: ...


def receipt_field(receipt: Receipt | None) -> Json:
    return {"leadline": receipt} if receipt and receipt.noteworthy else {}


def with_receipt(body: bytes, receipt: Receipt) -> bytes:
    """Add the receipt to a JSON object, leaving its other bytes alone."""
    if not receipt.noteworthy:
        return body
    return b'%b,"leadline":%b}' % (body.rstrip()[:-1], json.encode(receipt))


def named_event(name: str, **fields: object) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name.encode(), json.encode({"type": name, **fields}))


def usage_of(reply: Reply, receipt: Receipt) -> Usage:
    """For protocols that can't leave usage out, where the server did."""
    return reply.usage or Usage(receipt.forwarded_tokens, 0)


def given(**fields: object) -> Json:
    """The fields that aren't None."""
    return {name: value for name, value in fields.items() if value is not None}


def function_tool(name: str, description: str | None, parameters: Json | None) -> Json:
    schema = parameters or {"type": "object", "properties": {}}
    function = {"name": name, "description": description or "", "parameters": schema}
    return {"type": "function", "function": function}


def function_choice(name: str) -> Json:
    return {"type": "function", "function": {"name": name}}
