"""Anthropic's `/v1/messages`."""

from msgspec import json

from leadline.conversation import Json, LeadlineError, Receipt, Reply, Request, ToolCall, Usage
from leadline.dialects.anthropic import decoding
from leadline.dialects.base import Dialect, named_event, receipt_field, usage_of

_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
}
_SIGNATURE = "unsigned"  # Some clients drop a thinking block whose signature is empty.


class AnthropicMessages(Dialect):
    route = "/v1/messages"
    _index = -1
    _open_block = ""

    @classmethod
    def decode(cls, body: Json) -> Request:
        return decoding.decode(body, cls.route)

    @staticmethod
    def error(error: LeadlineError) -> Json:
        other = "invalid_request_error" if error.status < 500 else "api_error"
        kind = _ERROR_TYPES.get(error.status, other)
        return {"type": "error", "error": {"type": kind, "message": str(error), "code": error.code}}

    def whole(self, reply: Reply, receipt: Receipt) -> bytes:
        blocks: list[Json] = []
        if thinking := self._thinking(reply):
            blocks.append({"type": "thinking", "thinking": thinking, "signature": _SIGNATURE})
        if reply.text:
            blocks.append({"type": "text", "text": reply.text})
        blocks += map(_tool_use, reply.calls)
        message = self._message(blocks, usage_of(reply, receipt))
        return json.encode(message | _stop(reply) | receipt_field(receipt))

    def open(self, receipt: Receipt | None) -> bytes:
        message = self._message([], Usage(receipt.forwarded_tokens if receipt else 0, 0))
        return named_event("message_start", message=message | receipt_field(receipt))

    def piece(self, piece: Reply, receipt: Receipt) -> bytes:
        events = b""
        for kind, text in (("thinking", self._thinking(piece)), ("text", piece.text)):
            if text and self._open_block != kind:
                signature = {"signature": ""} if kind == "thinking" else {}
                events += self._start({"type": kind, kind: ""} | signature)
            if text:
                events += self._delta({"type": f"{kind}_delta", kind: text})
        for call in piece.calls:
            block = _tool_use(call)
            events += self._start(block | {"input": {}})
            arguments = json.encode(block["input"]).decode()
            events += self._delta({"type": "input_json_delta", "partial_json": arguments})
        return events

    def keep_alive(self) -> bytes:
        return named_event("ping")

    def close(self, reply: Reply, receipt: Receipt) -> bytes:
        usage = _usage(usage_of(reply, receipt))
        last = named_event(
            "message_delta", delta=_stop(reply), usage=usage, **receipt_field(receipt)
        )
        return self._end_block() + last + named_event("message_stop")

    def fail(self, error: LeadlineError) -> bytes:
        return named_event("error", error=self.error(error)["error"])

    def _thinking(self, reply: Reply) -> str:
        """A notice goes only to a client that asked for thinking. Others read the first block."""
        return (reply.notice if self.request.think else "") + reply.thinking

    def _message(self, blocks: list[Json], usage: Usage) -> Json:
        return {
            "id": f"msg_{self.request_id}",
            "type": "message",
            "role": "assistant",
            "model": self.request.model,
            "content": blocks,
            "stop_reason": None,
            "stop_sequence": None,
            "usage": _usage(usage),
        }

    def _start(self, block: Json) -> bytes:
        ended = self._end_block()
        self._index += 1
        self._open_block = block["type"]
        return ended + named_event("content_block_start", index=self._index, content_block=block)

    def _delta(self, delta: Json) -> bytes:
        return named_event("content_block_delta", index=self._index, delta=delta)

    def _end_block(self) -> bytes:
        if not self._open_block:
            return b""
        stop = named_event("content_block_stop", index=self._index)
        if self._open_block == "thinking":
            return self._delta({"type": "signature_delta", "signature": _SIGNATURE}) + stop
        return stop


def _tool_use(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.argument_object()}


def _stop(reply: Reply) -> Json:
    """No local server says which stop sequence ended a reply, or whether one did."""
    ended = "tool_use" if reply.calls else "end_turn"
    reason = "max_tokens" if reply.finish == "length" else ended
    return {"stop_reason": reason, "stop_sequence": None}


def _usage(usage: Usage) -> Json:
    cached = usage.cached_tokens or 0
    return {
        "input_tokens": usage.prompt_tokens - cached,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": cached,
        "output_tokens": usage.reply_tokens,
    }
