import json

import pytest
from ollama import ChatResponse, GenerateResponse

from leadline.conversation import Attachment, BadRequest, Reply, ToolCall, Unreachable, Usage
from tests.dialects.exchange import (
    COMPACTED,
    PIECES,
    SCHEMA,
    TOOL,
    decode,
    events,
    said,
    stream,
    whole,
)

HI = {"role": "user", "content": "Hi"}


def chat(*messages, **body):
    return decode("/api/chat", messages=messages or [HI], **body)


def test_messages_keep_their_wire_form():
    call = {"function": {"name": "weather", "arguments": {"city": "Oslo"}}}
    sent = [
        {"role": "User", "content": "Look", "images": ["/9j/4A"], "mood": "glad"},
        {"role": "assistant", "thinking": "Hm.", "tool_calls": [call]},
        {"role": "tool", "content": "Rain", "tool_name": "weather"},
    ]
    request = chat(*sent, tools=[TOOL])
    user, assistant, tool = request.messages
    assert [message.wire for message in request.messages] == sent
    assert (user.role, user.attachments) == ("user", (Attachment("data:image/jpeg;base64,/9j/4A"),))
    assert assistant.calls == (ToolCall("weather", '{"city":"Oslo"}'),)
    assert (assistant.thinking, tool.tool_name, request.tools) == ("Hm.", "weather", [TOOL])


def test_settings():
    options = {"num_ctx": 2048.0, "num_predict": -1, "seed": 1}
    request = chat(options=options, truncate=False, think="low", keep_alive="5m")
    assert (request.num_ctx, request.max_tokens, request.options) == (2048, None, {"seed": 1})
    assert (request.stream, request.strict, request.think) == (True, True, "low")
    assert request.extra == {"keep_alive": "5m"}


@pytest.mark.parametrize(("asked", "schema"), [("", None), ("json", {}), (SCHEMA, SCHEMA)])
def test_formats(asked, schema):
    assert chat(format=asked).schema == schema


def test_a_size_that_is_not_a_number_is_named():
    with pytest.raises(BadRequest, match=r"\$.options.num_ctx"):
        chat(options={"num_ctx": "8k"})


@pytest.mark.parametrize(
    ("body", "kind", "messages"),
    [
        ({"prompt": "a", "system": "s"}, "chat", [("system", "s"), ("user", "a")]),
        ({"prompt": "a", "raw": True}, "raw", [("user", "a")]),
        ({"prompt": "a", "suffix": "z"}, "infill", [("user", "a"), ("user", "z")]),
        ({"prompt": ""}, "chat", []),
    ],
)
def test_the_kinds_of_prompt(body, kind, messages):
    request = decode("/api/generate", **body)
    assert (request.kind, said(request)) == (kind, messages)


def test_another_servers_reply_is_translated():
    reply = ChatResponse.model_validate(whole(chat()))
    assert (reply.message.thinking, reply.message.content) == ("Hm.", "Let me\nlook 🙂")
    assert reply.message.tool_calls[0].function.arguments == {"city": "Oslo"}
    assert (reply.done, reply.done_reason, reply.prompt_eval_count) == (True, "stop", 30)


@pytest.mark.parametrize(
    ("route", "shape"), [("/api/chat", ChatResponse), ("/api/generate", GenerateResponse)]
)
def test_every_line_of_a_stream_is_a_reply_and_the_last_has_the_receipt(route, shape):
    data = stream(decode(route, messages=[HI], prompt="Hi"), receipt=COMPACTED)
    lines = [shape.model_validate_json(line) for line in data.splitlines()]
    text = "".join(
        line.get("response") or line.get("message", {}).get("content", "") for line in lines
    )
    assert text == "Let me\nlook 🙂"
    assert [line.done for line in lines] == [False] * (len(lines) - 1) + [True]
    assert ["leadline" in line for line in events(data)] == [line.done for line in lines]


def test_ollamas_own_bytes_are_relayed():
    wire = b'{"done": true,  "novel": 1.10, "prompt_eval_count": 3}'
    piece = Reply(finish="stop", route="/api/chat", wire=wire)
    assert stream(chat(), [piece]).endswith(wire + b"\n")
    assert wire[:-1] + b',"leadline":' in stream(chat(), [piece], COMPACTED)


def test_edited_usage_replaces_the_servers():
    wire = json.dumps({"done": True, "novel": 1, "prompt_eval_count": 3}).encode()
    piece = Reply(route="/api/chat", wire=wire, usage=Usage(5000, 2), usage_edited=True)
    reply = whole(chat(), [piece])
    assert (reply["prompt_eval_count"], reply["novel"]) == (5000, 1)


def test_a_broken_stream_ends_in_an_error_line():
    assert events(stream(chat(), PIECES[:3], error=Unreachable("Gone.")))[-1]["error"] == "Gone."
