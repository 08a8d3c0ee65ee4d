"""What holds for all six routes."""

import json
import random
import re

import pytest

from leadline.backends.ollama import protocol as ollama_protocol
from leadline.backends.openai import protocol as openai_protocol
from leadline.conversation import LeadlineError
from leadline.dialects import DIALECTS
from tests.dialects.exchange import (
    COMPACTED,
    FUNCTION,
    IMAGE,
    SCHEMA,
    TOO_LONG,
    TOOL,
    decode,
    events,
    stream,
    whole,
)

TEXT = {"type": "text", "text": "Hi"}
OLLAMA = {"options": {"num_ctx": 512, "stop": ["x"]}, "format": SCHEMA, "think": True}
V1 = {"max_tokens": 9, "stop": ["x"], "stream": True, "seed": 1, "options": {"num_ctx": 512}}
V1 |= {"chat_template_kwargs": {"enable_thinking": True}}
OPENAI = V1 | {"stream_options": {"include_usage": True}, "logprobs": 2}
OPENAI |= {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}}
PICTURE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iV"}}
CUSTOM = {"type": "custom", "name": "patch", "format": {"syntax": "lark", "definition": "a"}}
BODIES = {
    "/api/generate": OLLAMA | {"prompt": "a", "system": "s", "images": ["iV"], "suffix": ""},
    "/v1/completions": OPENAI | {"prompt": ["a"], "suffix": "z"},
    "/api/chat": OLLAMA
    | {
        "tools": [TOOL],
        "messages": [
            {"role": "user", "content": "Hi", "images": ["iV"]},
            {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": {}}}]},
            {"role": "tool", "content": "Rain", "tool_name": "f"},
        ],
    },
    "/v1/chat/completions": OPENAI
    | {
        "tools": [TOOL],
        "tool_choice": TOOL,
        "reasoning": {"effort": "low"},
        "messages": [
            {"role": "user", "content": [TEXT, {"type": "image_url", "image_url": {"url": IMAGE}}]},
            {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": "{}"}}]},
            {"role": "tool", "content": "Rain", "tool_call_id": "c"},
        ],
    },
    "/v1/messages": V1
    | {
        "system": [TEXT],
        "tools": [{"name": "f", "input_schema": SCHEMA, "defer_loading": True}],
        "tool_choice": {"type": "tool", "name": "f"},
        "thinking": {"type": "adaptive"},
        "output_config": {"effort": "low", "format": {"schema": SCHEMA}},
        "messages": [
            {"role": "user", "content": [PICTURE, {"type": "tool_reference", "tool_name": "f"}]},
            {"role": "user", "content": [{"type": "document", "source": {"type": "text"}}]},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f"}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c"}, TEXT]},
        ],
    },
    "/v1/responses": V1
    | {
        "instructions": "s",
        "tools": [{"type": "namespace", "name": "n", "tools": [{"type": "function"} | FUNCTION]}],
        "tool_choice": {"type": "allowed_tools", "tools": [CUSTOM]},
        "text": {"format": {"type": "json_schema", "schema": SCHEMA}},
        "input": [
            {"role": "user", "content": [TEXT, {"type": "input_image", "image_url": IMAGE}]},
            {"type": "reasoning", "summary": [TEXT]},
            {"type": "custom_tool_call", "call_id": "c", "name": "patch", "input": "x"},
            {"type": "custom_tool_call_output", "call_id": "c", "output": [TEXT]},
            {"type": "tool_search_output", "call_id": "c", "tools": [CUSTOM]},
        ],
    },
}
ODDITIES = [None, True, 0, -1, 1.5, 10**30, 10**400, "", "\ud83d", "{", [], [[]], [None], {}]


def members(value):
    """Each container inside `value`, with each of its keys."""
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in keys:
        yield value, key
        yield from members(value[key])


def mutate(body, spare_parts, rng):
    body = json.loads(json.dumps(body))
    for _ in range(rng.randint(1, 3)):
        container, key = rng.choice(list(members(body)))
        name, value = rng.choice(spare_parts)
        roll = rng.random()
        if roll < 0.15:
            del container[key]
            continue
        if roll < 0.4 and isinstance(container, dict):
            key = str(name)
        container[key] = json.loads(json.dumps(rng.choice([value, rng.choice(ODDITIES)])))
    return body


@pytest.mark.parametrize("route", DIALECTS)
def test_a_mangled_request_is_refused_or_goes_all_the_way_through(route):
    rng = random.Random(route)
    spare_parts = [(key, container[key]) for container, key in members(BODIES)]
    accepted, tries = 0, 1500
    for _ in range(tries):
        try:
            request = decode(route, **mutate(BODIES[route], spare_parts, rng))
            openai_protocol.encode(request)
            ollama_protocol.encode(request)
        except LeadlineError as error:
            assert 400 <= error.status < 500
            continue
        assert len(request.origins) in (0, len(request.messages))
        assert whole(request) and stream(request)
        accepted += 1
    assert tries / 10 < accepted < tries * 9 / 10


@pytest.mark.parametrize("route", DIALECTS)
def test_the_receipt_is_in_the_body_only_when_there_is_something_to_tell(route):
    request = decode(route, **BODIES[route])
    assert whole(request, receipt=COMPACTED)["leadline"]["forwarded_tokens"] == 700
    assert b'"leadline":' in stream(request, receipt=COMPACTED)
    assert "leadline" not in whole(request)
    assert b"leadline" not in stream(request)


@pytest.mark.parametrize("route", DIALECTS)
@pytest.mark.parametrize(
    "pattern",
    [
        r"prompt is too long: \d+ tokens > \d+ maximum",  # Claude Code
        r"maximum context length is \d+ tokens",  # opencode, LiteLLM
        "exceeds the context window",  # LangChain
        "context_length_exceeded",  # Cline, Continue
    ],
)
def test_an_overflow_has_the_words_that_clients_look_for(route, pattern):
    in_stream = events(stream(decode(route, **BODIES[route]), [], error=TOO_LONG))[-1]
    for body in (DIALECTS[route].error(TOO_LONG), in_stream):
        error = body["error"]
        assert re.search(pattern, error if route.startswith("/api") else error["message"])


@pytest.mark.parametrize("route", DIALECTS)
def test_a_null_field_is_the_same_as_none(route):
    def outcome(body):
        try:
            return [(m.text, m.calls, len(m.attachments)) for m in decode(route, **body).messages]
        except LeadlineError:
            return "refused"

    body = json.loads(json.dumps(BODIES[route]))
    names = {key for _, key in members(BODIES) if isinstance(key, str)} | {"refusal"}
    objects = [body, *(c[key] for c, key in members(body) if isinstance(c[key], dict))]
    for fields in objects:
        before, expected = dict(fields), outcome(body)
        fields |= dict.fromkeys(names - before.keys() - {"model"})
        if "image_url" in before or "role" in before or "type" in before or fields is body:
            assert outcome(body) == expected != "refused"
        fields.clear()
        fields |= before


@pytest.mark.parametrize(
    "route", ["/api/chat", "/v1/chat/completions", "/v1/messages", "/v1/responses"]
)
def test_a_message_is_pinned_by_a_field_that_no_server_sees(route):
    def chat(*marks):
        turns = [
            {"role": ("user", "assistant")[n % 2], "content": "Hi", "leadline": mark}
            for n, mark in enumerate(marks)
        ]
        return decode(route, **{"input" if route == "/v1/responses" else "messages": turns})

    receipt = {"window": 9, "forwarded_tokens": 3}
    request = chat({"pin": True}, {"pin": True}, {"pin": False}, receipt, None)
    assert [message.pinned for message in request.messages] == [True, True, False, False, False]
    for protocol in (openai_protocol, ollama_protocol):
        assert "leadline" not in json.dumps(protocol.encode(request))
    with pytest.raises(LeadlineError, match='"pin": true'):
        chat({"pinned": True})
