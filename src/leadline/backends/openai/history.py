"""Mends past tool calls that a server or its chat template would reject."""

import re
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from leadline.conversation import Message, Request, ToolCall

_ID_LENGTH = 9
"""Mistral's templates take only call ids of this many letters and digits."""
WANTS_SHORT_IDS = re.compile(rf"\bids?\b.*\blength (of )?{_ID_LENGTH}\b", re.IGNORECASE)
"""How those templates and tokenizers word their refusal."""


class _AnyObject(Struct):
    """Decoding to this checks that a text is a JSON object, and builds none of it."""


_check_object = msgspec.json.Decoder(_AnyObject).decode


def with_valid_arguments(request: Request) -> Request:
    """Servers parse past calls' arguments, and fail on text that isn't a JSON object."""
    if all(_is_valid(call) for message in request.messages for call in message.calls):
        return request
    messages = [
        m if all(map(_is_valid, m.calls)) else m.with_calls([_as_object(c) for c in m.calls])
        for m in request.messages
    ]
    return replace(request, messages=messages)


def with_short_ids(request: Request) -> Request:
    return replace(request, messages=[_with_short_ids(message) for message in request.messages])


def with_ids(messages: Sequence[Message]) -> Iterator[Message]:
    """Ollama's clients may send no call ids, and some templates need them."""
    waiting: list[ToolCall] = []
    for message in messages:
        if message.calls:
            waiting = [
                replace(call, id=call.id or _new_id(f"{place}{call.name}{call.arguments}"))
                for place, call in enumerate(message.calls)
            ]
            message = message.with_calls(waiting)
        elif message.role == "tool" and not message.call_id and waiting:
            call = next((c for c in waiting if c.name == message.tool_name), waiting[0])
            waiting.remove(call)
            message = replace(message, call_id=call.id)
        yield message


def _is_valid(call: ToolCall) -> bool:
    try:
        _check_object(call.arguments)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _as_object(call: ToolCall) -> ToolCall:
    if _is_valid(call):
        return call
    return replace(call, arguments=msgspec.json.encode(call.argument_object()).decode())


def _with_short_ids(message: Message) -> Message:
    if not (message.calls or message.call_id):
        return message
    calls = tuple(replace(call, id=_short(call.id)) for call in message.calls)
    return replace(message, calls=calls, call_id=_short(message.call_id), edited=True)


def _short(call_id: str) -> str:
    fits = len(call_id) == _ID_LENGTH and call_id.isascii() and call_id.isalnum()
    return call_id if fits or not call_id else _new_id(call_id)


def _new_id(seed: str) -> str:
    return xxh3_64_hexdigest(seed.encode())[:_ID_LENGTH]
