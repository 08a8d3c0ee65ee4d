import pytest
from anthropic.types import Message as SdkMessage
from anthropic.types import RawMessageStreamEvent
from pydantic import TypeAdapter

from leadline.conversation import (
    Attachment,
    BadRequest,
    Message,
    Reply,
    ToolCall,
    UnknownModel,
    Unreachable,
    Unsupported,
)
from leadline.dialects.anthropic import AnthropicMessages
from tests.dialects import exchange
from tests.dialects.exchange import (
    CALL,
    COMPACTED,
    IMAGE,
    PIECES,
    SCHEMA,
    TOO_LONG,
    TOOL,
    events,
    said,
    stream,
    whole,
)

HI = {"role": "user", "content": "Hi"}
PICTURE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBO"}}
WEATHER = {"name": "weather", "description": "Today's.", "input_schema": SCHEMA}


def decode(*messages, **body):
    return exchange.decode("/v1/messages", messages=messages or [HI], **body)


def text(words):
    return {"type": "text", "text": words}


def turn(role, *blocks):
    return {"role": role, "content": blocks}


def result(content, **fields):
    return {"type": "tool_result", "tool_use_id": "call_1", "content": content} | fields


def test_a_tool_loop_becomes_messages_that_remember_their_turns():
    request = decode(
        turn("user", text("Look"), PICTURE, text("at this")),
        turn(
            "assistant",
            {"type": "thinking", "thinking": "Hm.", "signature": "x"},
            {"type": "redacted_thinking", "data": "x"},
            {"type": "tool_use", "id": "call_1", "name": "weather", "input": {"city": "Oslo"}},
        ),
        turn("user", result([text("Rain"), PICTURE]), text("Be brief.")),
        turn("system", text("It is Monday.")),
        system=[text("One."), text("Two.") | {"cache_control": {"type": "ephemeral"}}],
        tools=[WEATHER],
    )
    picture = (Attachment(IMAGE, at=4),)
    assert request.messages == [
        Message("system", "One.\nTwo."),
        Message("user", "Look\nat this", attachments=picture),
        Message("assistant", thinking="Hm.", calls=(CALL,)),
        Message("tool", "Rain", attachments=picture, call_id="call_1"),
        Message("user", "Be brief."),
        Message("system", "It is Monday."),
    ]
    assert request.origins == [-1, 0, 1, 2, 2, 3]
    assert request.tools == [TOOL]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("No such file", "Error: No such file"),
        ("error: exit 1", "error: exit 1"),
        ("src/errors.py is locked", "Error: src/errors.py is locked"),
        ("error.log: 3 lines", "Error: error.log: 3 lines"),
    ],
)
def test_a_failed_call_says_so_once(content, expected):
    [message] = decode(turn("user", result(content, is_error=True))).messages
    assert (message.text, message.failed) == (expected, True)


def test_settings_are_translated_and_unknown_fields_survive():
    request = decode(
        max_tokens=9,
        stop_sequences=["END"],
        top_k=3,
        stream=True,
        tool_choice={"type": "any", "disable_parallel_tool_use": True},
        output_config={"format": {"type": "json_schema", "schema": SCHEMA}},
        metadata={"user_id": "u"},
        id_slot=2,
    )
    assert (request.max_tokens, request.stream, request.tool_choice) == (9, True, "required")
    assert request.options == {"top_k": 3, "stop": ["END"]}
    assert request.schema == SCHEMA
    assert request.extra == {"id_slot": 2, "parallel_tool_calls": False}


def test_a_request_to_count_tokens_needs_no_max_tokens():
    assert decode().max_tokens is None


@pytest.mark.parametrize(
    ("fields", "think"),
    [
        ({}, None),
        ({"output_config": {"effort": "low"}}, None),
        ({"thinking": {"type": "disabled"}, "output_config": {"effort": "low"}}, False),
        ({"thinking": {"type": "enabled", "budget_tokens": 1024}}, True),
        ({"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}}, "low"),
    ],
)
def test_thinking(fields, think):
    assert decode(**fields).think == think


def test_text_documents_and_search_results_become_text():
    source = {"type": "text", "media_type": "text/plain", "data": "Body"}
    document = {"type": "document", "title": "Notes", "source": source}
    found = {"type": "search_result", "title": "Wiki", "source": "kb/1", "content": [text("Fact")]}
    assert said(decode(turn("user", document, found))) == [
        ("user", "Notes\nBody\nWiki (kb/1)\nFact")
    ]


def test_a_deferred_tool_is_offered_from_when_it_is_named_until_it_is_withdrawn():
    def offered(*messages):
        tools = [{"name": "search"}, WEATHER | {"defer_loading": True}]
        return [tool["function"]["name"] for tool in decode(HI, *messages, tools=tools).tools]

    found = turn("user", result([{"type": "tool_reference", "tool_name": "weather"}]))
    removal = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "weather"}}
    defined = {"type": "tool_definition", "definition": {"name": "clock"}}
    assert offered() == ["search"]
    assert offered(found) == ["search", "weather"]
    assert offered(found, turn("system", removal)) == ["search"]
    assert offered(turn("system", {"type": "tool_addition", "tool": defined})) == [
        "search",
        "clock",
    ]


@pytest.mark.parametrize(
    ("block", "fields", "name"),
    [
        (text("Hi"), {"tools": [{"type": "web_search_20250305", "name": "s"}]}, "web_search_2025"),
        (text("Hi"), {"mcp_servers": [{"name": "s"}]}, "mcp_servers"),
        ({"type": "document", "source": {"type": "base64", "data": "JVBE"}}, {}, "PDF"),
        (
            {"type": "server_tool_use", "id": "s"},
            {},
            r"server_tool_use.*messages\[0\].content\[0\]",
        ),
        ({"type": "image", "source": {"type": "file", "file_id": "f"}}, {}, "`file`"),
    ],
)
def test_what_only_anthropic_can_do_is_refused_by_name(block, fields, name):
    with pytest.raises(Unsupported, match=name):
        decode(turn("user", block), **fields)


def test_a_malformed_block_is_named_by_its_place():
    with pytest.raises(BadRequest, match=r"`text` - at `\$.messages\[1\].content\[0\]`"):
        decode(HI, turn("user", {"type": "text"}))


def test_a_request_with_nothing_in_it_is_refused():
    with pytest.raises(BadRequest, match="nothing to answer"):
        decode(turn("system"))


def test_a_whole_reply_is_a_valid_message():
    message = SdkMessage.model_validate(whole(decode(), receipt=COMPACTED))
    thought, words, call, _ = message.content
    assert (thought.thinking, words.text) == ("Hm.", "Let me\nlook 🙂")
    assert (call.id, call.name, call.input) == ("call_1", "weather", {"city": "Oslo"})
    assert message.stop_reason == "tool_use"
    assert (message.usage.input_tokens, message.usage.cache_read_input_tokens) == (10, 20)
    assert message.leadline["evicted_tokens"] == 4300


def test_a_reply_cut_inside_a_call_says_max_tokens_and_keeps_the_text():
    reply = whole(decode(), [Reply(calls=(ToolCall("f", '{"a": "b', "c"),), finish="length")])
    assert reply["stop_reason"] == "max_tokens"
    assert reply["content"][0]["input"] == {"raw_arguments": '{"a": "b'}
    assert "leadline" not in reply


def test_a_stream_is_valid_events_with_the_receipt_at_both_ends():
    sent = [e for e in events(stream(decode(), receipt=COMPACTED)) if e["type"] != "ping"]
    TypeAdapter(list[RawMessageStreamEvent]).validate_python(sent)
    edges = [(e["type"][14:], e["index"]) for e in sent if "index" in e and "delta" not in e]
    assert edges == [(edge, index) for index in range(4) for edge in ("start", "stop")]
    assert sent[0]["message"]["leadline"] == sent[-2]["leadline"]
    assert sent[-2]["delta"]["stop_reason"] == "tool_use"
    assert sent[-1] == {"type": "message_stop"}


def test_a_broken_stream_ends_in_an_error_event():
    data = stream(decode(), PIECES[:3], error=Unreachable("Gone."))
    assert b"event: error\n" in data
    assert events(data)[-1]["error"]["type"] == "api_error"


def test_an_overflow_keeps_its_cause_and_numbers():
    error = AnthropicMessages.error(TOO_LONG)["error"]
    assert error["type"] == "invalid_request_error"
    assert error["message"].startswith("prompt is too long: 1234 tokens > 768 maximum")
    assert AnthropicMessages.error(UnknownModel("No."))["error"]["type"] == "not_found_error"
