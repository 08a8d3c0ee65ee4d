"""OpenAI's `/v1/responses`."""

from functools import cached_property

from msgspec import json

from leadline.conversation import Json, LeadlineError, Receipt, Reply, Request, Usage
from leadline.dialects.base import Dialect, named_event, receipt_field, usage_of
from leadline.dialects.openai import openai_error
from leadline.dialects.responses import decoding
from leadline.dialects.responses.output import Output
from leadline.dialects.responses.tools import Toolbox

_ECHOED = (
    "instructions",
    "max_output_tokens",
    "metadata",
    "reasoning",
    "temperature",
    "top_p",
    "text",
)


class OpenAIResponses(Dialect):
    route = "/v1/responses"
    streams_overflow = True

    error = staticmethod(openai_error)

    def __init__(self, request: Request, request_id: str, now: float) -> None:
        super().__init__(request, request_id, now)
        self._output = Output(request_id)
        self._sequence = -1

    @classmethod
    def decode(cls, body: Json) -> Request:
        return decoding.decode(body, cls.route)[0]

    def whole(self, reply: Reply, receipt: Receipt) -> bytes:
        self._add(reply)
        self._output.end(reply.finish)
        return json.encode(self._final(reply, receipt))

    def open(self, receipt: Receipt | None) -> bytes:
        created = self._response("in_progress") | receipt_field(receipt)
        return self._events([("created", {"response": created})]) + self.keep_alive()

    def piece(self, piece: Reply, receipt: Receipt) -> bytes:
        self._add(piece)
        return self._events(self._output.drain())

    def keep_alive(self) -> bytes:
        """Codex's idle timer ignores comments."""
        return self._events([("in_progress", {"response": self._response("in_progress")})])

    def close(self, reply: Reply, receipt: Receipt) -> bytes:
        self._output.end(reply.finish)
        final = self._final(reply, receipt)
        return self._events([*self._output.drain(), (final["status"], {"response": final})])

    def fail(self, error: LeadlineError) -> bytes:
        cause = self.error(error)["error"]
        failed = self._response("failed") | {"error": cause}
        # Codex reads the response's error. The SDKs raise only for one at the top of an event.
        return self._events([("failed", {"response": failed, "error": cause})])

    @cached_property
    def _toolbox(self) -> Toolbox:
        return decoding.decode(self.request.wire, self.route)[1]

    def _add(self, piece: Reply) -> None:
        # A notice goes only to a client that asked for reasoning. Others read the first item.
        think = self.request.think
        asked = bool(self.request.wire.get("reasoning")) if think is None else think
        self._output.write("reasoning", (piece.notice if asked else "") + piece.thinking)
        self._output.write("message", piece.text)
        for call in piece.calls:
            self._output.call(self._toolbox.item(call))

    def _events(self, events: list[tuple[str, Json]]) -> bytes:
        start = self._sequence + 1
        self._sequence += len(events)
        return b"".join(
            named_event(f"response.{name}", sequence_number=number, **fields)
            for number, (name, fields) in enumerate(events, start)
        )

    def _final(self, reply: Reply, receipt: Receipt) -> Json:
        cut = reply.finish == "length"
        ending = {
            "output": self._output.items,
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "usage": _usage(usage_of(reply, receipt)),
            "tools": self.request.wire.get("tools") or [],
            **{name: self.request.wire.get(name) for name in _ECHOED},
        }
        return (
            self._response("incomplete" if cut else "completed") | ending | receipt_field(receipt)
        )

    def _response(self, status: str) -> Json:
        """Only the final response repeats the request: an agent's tools run to tens of kB."""
        return {
            "id": f"resp_{self.request_id}",
            "object": "response",
            "created_at": int(self.now),
            "status": status,
            "model": self.request.model,
            "output": [],
            "error": None,
            "incomplete_details": None,
            "usage": None,
            "store": False,
            "tools": [],
            "tool_choice": self.request.wire.get("tool_choice") or "auto",
            "parallel_tool_calls": self.request.wire.get("parallel_tool_calls") is not False,
        }


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.prompt_tokens,
        "input_tokens_details": {
            "cached_tokens": usage.cached_tokens or 0,
            "cache_write_tokens": 0,
        },
        "output_tokens": usage.reply_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},  # Local servers don't count them apart.
        "total_tokens": usage.prompt_tokens + usage.reply_tokens,
    }
