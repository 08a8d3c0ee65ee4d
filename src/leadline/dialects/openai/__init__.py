"""OpenAI's `/v1/chat/completions` and `/v1/completions`."""

from abc import abstractmethod
from typing import ClassVar

from msgspec import json

from leadline.conversation import Json, LeadlineError, Receipt, Reply, Request
from leadline.dialects.base import Dialect, given, with_receipt
from leadline.dialects.openai import decoding, wire


def openai_error(error: LeadlineError) -> Json:
    kind = "invalid_request_error" if error.status < 500 else "server_error"
    return {"error": {"message": str(error), "type": kind, "param": None, "code": error.code}}


class _OpenAI(Dialect):
    id_prefix: ClassVar[str]
    whole_object: ClassVar[str]
    chunk_object: ClassVar[str]
    _relayed = False
    _begun = False
    """A chunk of Leadline's own has given the stream its id and its role."""

    error = staticmethod(openai_error)

    def whole(self, reply: Reply, receipt: Receipt) -> bytes:
        if reply.route == self.route:
            return with_receipt(self._relay(reply), receipt)
        usage = given(usage=reply.usage and wire.write_usage(reply.usage))
        body = self._body(self.whole_object, [self._choice(reply, streamed=False)]) | usage
        return with_receipt(json.encode(body), receipt)

    def piece(self, piece: Reply, receipt: Receipt) -> bytes:
        self._relayed = piece.route == self.route
        if self._relayed:
            chunk = self._relay(piece)
        elif piece.text or piece.thinking or piece.calls or piece.finish or self._notice(piece):
            chunk = json.encode(self._body(self.chunk_object, [self._choice(piece, streamed=True)]))
        else:
            return b""
        return _event(with_receipt(chunk, receipt) if piece.finish else chunk)

    def keep_alive(self) -> bytes:
        return b": keep-alive\n\n"

    def close(self, reply: Reply, receipt: Receipt) -> bytes:
        asked = (self.request.wire.get("stream_options") or {}).get("include_usage")
        if self._relayed or not asked or not reply.usage:
            return _event(b"[DONE]")
        chunk = self._body(self.chunk_object, []) | {"usage": wire.write_usage(reply.usage)}
        return _event(json.encode(chunk)) + _event(b"[DONE]")

    def fail(self, error: LeadlineError) -> bytes:
        return _event(json.encode(self.error(error)))

    def _relay(self, reply: Reply) -> bytes:
        if not (reply.usage_edited or self._begun or self._notice(reply)):
            return reply.wire
        body: Json = json.decode(reply.wire)
        if reply.usage_edited and reply.usage:
            body["usage"] = wire.write_usage(reply.usage)
        if (
            self._begun
        ):  # Clients drop a chunk with another id, and join a second role to the first.
            body["id"] = f"{self.id_prefix}-{self.request_id}"
        for choice in body.get("choices") or ():
            if self._begun:
                (choice.get("delta") or {}).pop("role", None)
            elif self._notice(reply) and choice.get("message"):
                choice["message"] |= _reasoning(reply.notice + reply.thinking)
        return json.encode(body)

    def _notice(self, reply: Reply) -> str:
        """A completion has no reasoning channel."""
        return ""

    def _body(self, name: str, choices: list[Json]) -> Json:
        return {
            "id": f"{self.id_prefix}-{self.request_id}",
            "object": name,
            "created": int(self.now),
            "model": self.request.model,
            "choices": choices,
        }

    @abstractmethod
    def _choice(self, reply: Reply, *, streamed: bool) -> Json: ...


class OpenAIChat(_OpenAI):
    route = "/v1/chat/completions"
    id_prefix = "chatcmpl"
    whole_object = "chat.completion"
    chunk_object = "chat.completion.chunk"
    _calls = 0

    @classmethod
    def decode(cls, body: Json) -> Request:
        return decoding.decode_chat(body, cls.route)

    def _notice(self, reply: Reply) -> str:
        return reply.notice

    def _choice(self, reply: Reply, *, streamed: bool) -> Json:
        calls = wire.write_calls(reply.calls)
        message = given(
            role=None if self._begun else "assistant",
            content=reply.text,
            **_reasoning(reply.notice + reply.thinking),
            tool_calls=[c | {"index": i} for i, c in enumerate(calls, self._calls)] or None,
        )
        self._begun = True
        self._calls += len(calls)
        return {
            "index": 0,
            "delta" if streamed else "message": message,
            "logprobs": {"content": reply.logprobs} if reply.logprobs else None,
            "finish_reason": "tool_calls"
            if reply.finish == "stop" and self._calls
            else reply.finish,
        }


class OpenAICompletion(_OpenAI):
    route = "/v1/completions"
    id_prefix = "cmpl"
    whole_object = chunk_object = "text_completion"

    @classmethod
    def decode(cls, body: Json) -> Request:
        return decoding.decode_completion(body, cls.route)

    def _choice(self, reply: Reply, *, streamed: bool) -> Json:
        odds = wire.write_completion_logprobs(reply.logprobs) if reply.logprobs else None
        return {"index": 0, "text": reply.text, "logprobs": odds, "finish_reason": reply.finish}


def _reasoning(text: str) -> Json:
    """Clients look for thinking under either name."""
    return {"reasoning": text, "reasoning_content": text} if text else {}


def _event(data: bytes) -> bytes:
    return b"data: %b\n\n" % data
