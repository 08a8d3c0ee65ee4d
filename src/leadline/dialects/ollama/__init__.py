"""Ollama's own API: `/api/chat` and `/api/generate`."""

from abc import abstractmethod
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

from msgspec import Struct, json

from leadline.conversation import Json, Kind, LeadlineError, Message, Receipt, Reply, Request
from leadline.dialects.base import Dialect, given, with_receipt
from leadline.dialects.body import read, unmodelled
from leadline.dialects.notices import without_notices
from leadline.dialects.ollama import wire
from leadline.dialects.settings import read_options


class _Body(Struct, kw_only=True):
    model: str
    stream: bool | None = None
    format: Literal["", "json"] | Json | None = None
    options: Json | None = None
    think: bool | str | None = None
    truncate: bool | None = None


class _ChatBody(_Body):
    messages: list[wire.WireMessage] | None = None
    tools: list[Json] | None = None


class _GenerateBody(_Body):
    prompt: str | None = None
    suffix: str | None = None
    system: str | None = None
    images: list[str] | None = None
    raw: bool | None = None


class _Ollama(Dialect):
    stream_type = "application/x-ndjson"
    _closed = False

    @classmethod
    def _request(cls, body: Json, typed: _Body, messages: list[Message], kind: Kind) -> Request:
        num_ctx, max_tokens, options = read_options(typed.options)
        schema = typed.format if isinstance(typed.format, dict) else {} if typed.format else None
        return Request(
            model=typed.model,
            messages=messages,
            kind=kind,
            tools=getattr(typed, "tools", None) or (),
            schema=schema,
            think=typed.think,
            max_tokens=max_tokens,
            num_ctx=num_ctx,
            options=options,
            stream=typed.stream is not False,
            strict=typed.truncate is False,
            route=cls.route,
            wire=body,
            extra=unmodelled(body, type(typed)),
        )

    @staticmethod
    def error(error: LeadlineError) -> Json:
        return {"error": str(error), "code": error.code}

    def whole(self, reply: Reply, receipt: Receipt) -> bytes:
        if reply.route == self.route and not (reply.usage_edited or reply.notice):
            return with_receipt(reply.wire, receipt)
        if reply.route == self.route:
            body = json.decode(reply.wire)
            if reply.notice:
                body.get("message", body)["thinking"] = reply.notice + reply.thinking
        else:
            reason = reply.finish if self.request.messages else "load"
            body = self._body(reply) | {"done": True, "done_reason": reason}
        usage = wire.write_usage(reply.usage) if reply.usage else {}
        return with_receipt(json.encode(body | usage), receipt)

    def piece(self, piece: Reply, receipt: Receipt) -> bytes:
        if piece.route == self.route:
            self._closed = piece.finish is not None
            return (self.whole(piece, receipt) if self._closed else piece.wire) + b"\n"
        if piece.text or piece.thinking or piece.notice or piece.calls:
            return json.encode(self._body(piece)) + b"\n"
        return b""

    def keep_alive(self) -> bytes:
        return json.encode(self._body(Reply())) + b"\n"  # Ollama's clients fail on a blank line.

    def close(self, reply: Reply, receipt: Receipt) -> bytes:
        if self._closed:
            return b""
        return self.whole(Reply(finish=reply.finish, usage=reply.usage), receipt) + b"\n"

    def fail(self, error: LeadlineError) -> bytes:
        return json.encode(self.error(error)) + b"\n"

    @cached_property
    def _created(self) -> datetime:
        return datetime.fromtimestamp(self.now, UTC)

    def _body(self, reply: Reply) -> Json:
        head = {"model": self.request.model, "created_at": self._created}
        return head | self._content(reply) | given(logprobs=reply.logprobs or None, done=False)

    @abstractmethod
    def _content(self, reply: Reply) -> Json: ...


class OllamaChat(_Ollama):
    route = "/api/chat"

    @classmethod
    def decode(cls, body: Json) -> Request:
        typed = read(body, _ChatBody)
        messages = map(wire.read_message, typed.messages or (), body.get("messages") or ())
        return cls._request(body, typed, list(map(without_notices, messages)), "chat")

    def _content(self, reply: Reply) -> Json:
        thinking = reply.notice + reply.thinking
        more = given(thinking=thinking or None, tool_calls=wire.write_calls(reply.calls) or None)
        return {"message": {"role": "assistant", "content": reply.text} | more}


class OllamaGenerate(_Ollama):
    route = "/api/generate"

    @classmethod
    def decode(cls, body: Json) -> Request:
        typed = read(body, _GenerateBody)
        prompt = Message(
            "user", typed.prompt or "", attachments=wire.read_images(typed.images or ())
        )
        if typed.suffix and not typed.raw:
            return cls._request(body, typed, [prompt, Message("user", typed.suffix)], "infill")
        system = [Message("system", typed.system)] if typed.system and not typed.raw else []
        messages = [*system, prompt] if typed.prompt else []  # No prompt only loads the model.
        return cls._request(body, typed, messages, "raw" if typed.raw else "chat")

    def _content(self, reply: Reply) -> Json:
        return {"response": reply.text} | given(thinking=reply.notice + reply.thinking or None)
