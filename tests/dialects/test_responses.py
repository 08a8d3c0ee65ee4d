import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from leadline.conversation import Attachment, Message, Reply, ToolCall, Unsupported
from tests.dialects import exchange
from tests.dialects.exchange import (
    CALL,
    COMPACTED,
    FUNCTION,
    IMAGE,
    SCHEMA,
    TOO_LONG,
    TOOL,
    events,
    said,
    stream,
    whole,
)

HI = {"role": "user", "content": "Hi"}
WEATHER = {"type": "function"} | FUNCTION
GRAMMAR = {"type": "grammar", "syntax": "lark", "definition": "start: hunk+"}
PATCH = {"type": "custom", "name": "patch", "description": "Edit files.", "format": GRAMMAR}
SKY = {"type": "namespace", "name": "sky", "description": "Outdoors.", "tools": [WEATHER, PATCH]}
SEARCH = {"type": "tool_search", "execution": "client", "parameters": SCHEMA}


def decode(*items, **body):
    return exchange.decode("/v1/responses", **{"input": items or "Hi"} | body)


def names(request):
    return [tool["function"]["name"] for tool in request.tools]


def test_one_text_is_a_user_turn():
    assert said(decode(instructions="Be kind.")) == [("system", "Be kind."), ("user", "Hi")]


def test_a_run_of_the_models_items_is_one_message():
    picture = {"type": "input_image", "image_url": IMAGE}
    request = decode(
        {"type": "message", "role": "developer", "content": "Two."},
        {"role": "user", "content": [{"type": "input_text", "text": "Look"}, picture]},
        {
            "type": "reasoning",
            "summary": [{"type": "summary_text", "text": "Hm."}],
            "content": None,
        },
        {"role": "assistant", "content": [{"type": "output_text", "text": "Wait."}]},
        {"type": "function_call", "call_id": "call_1", "name": "weather"}
        | {"arguments": CALL.arguments},
        {"type": "function_call", "call_id": "call_2", "name": "clock", "arguments": ""},
        {"type": "function_call_output", "call_id": "call_1", "output": "Rain"},
        {"type": "function_call_output", "call_id": "call_2", "output": [picture]},
        {"role": "assistant", "content": "So"},
        instructions="One.",
        tools=[WEATHER],
    )
    assert request.messages == [
        Message("system", "One."),
        Message("system", "Two."),
        Message("user", "Look", attachments=(Attachment(IMAGE, at=4),)),
        Message("assistant", "Wait.", "Hm.", (CALL, ToolCall("clock", "{}", "call_2"))),
        Message("tool", "Rain", call_id="call_1"),
        Message("tool", attachments=(Attachment(IMAGE),), call_id="call_2"),
        Message("assistant", "So"),
    ]
    assert request.origins == [-1, 0, 1, 2, 6, 7, 8]
    assert request.tools == [TOOL]


def test_settings_are_translated_and_unknown_fields_survive():
    request = decode(
        max_output_tokens=9,
        temperature=0,
        reasoning={"effort": "none"},
        text={"format": {"type": "json_schema", "name": "place", "schema": SCHEMA}},
        tool_choice={"type": "function", "name": "weather"},
        truncation="disabled",
        previous_response_id=None,
        store=False,
        id_slot=2,
    )
    assert (request.max_tokens, request.think, request.strict) == (9, False, True)
    assert (request.options, request.schema) == ({"temperature": 0}, SCHEMA)
    assert request.tool_choice == {"type": "function", "function": {"name": "weather"}}
    assert request.extra == {"id_slot": 2}
    assert not decode().strict


def test_namespaces_are_flattened_and_described_once():
    weather, patch = (tool["function"] for tool in decode(tools=[SKY]).tools)
    assert (weather["name"], weather["description"]) == ("sky__weather", "Outdoors.\n\nToday's.")
    assert patch["description"].startswith("Edit files.")
    assert patch["description"].endswith("start: hunk+")
    assert patch["parameters"]["required"] == ["input"]


@pytest.mark.parametrize(
    ("call", "item"),
    [
        (
            ToolCall("sky__weather", '{"city":"Oslo"}', "c"),
            {"type": "function_call", "namespace": "sky", "name": "weather"},
        ),
        (
            ToolCall("patch", '{"input":"*** Begin\\n\\"x\\""}', "c"),
            {"type": "custom_tool_call", "name": "patch", "input": '*** Begin\n"x"'},
        ),
        (
            ToolCall("tool_search", '{"city":"Oslo"}', "c"),
            {"type": "tool_search_call", "arguments": {"city": "Oslo"}},
        ),
        (ToolCall("made__up", "{}", "c"), {"type": "function_call", "name": "made__up"}),
    ],
)
def test_a_call_goes_out_as_its_tool_was_declared_and_comes_back_unchanged(call, item):
    request, pieces = decode(tools=[SKY, PATCH, SEARCH]), [Reply(calls=(call,), finish="stop")]
    [sent] = whole(request, pieces)["output"]
    assert sent.items() >= item.items()
    assert decode(HI, sent).messages[-1].calls == (call,)
    streamed = TypeAdapter(list[ResponseStreamEvent]).validate_python(
        events(stream(request, pieces))
    )
    assert streamed[-2].item.to_dict() == sent


def test_a_deferred_tool_is_offered_once_a_search_finds_it():
    deferred = WEATHER | {"defer_loading": True}
    found = {"type": "tool_search_output", "call_id": "c", "tools": [deferred]}
    assert names(decode(tools=[SEARCH, deferred])) == ["tool_search"]
    request = decode(HI, found, tools=[SEARCH, deferred])
    assert names(request) == ["tool_search", "weather"]
    assert said(request)[-1] == ("tool", "Tools found: weather.")


def test_allowed_tools_narrow_the_list():
    choice = {"type": "allowed_tools", "mode": "required", "tools": [PATCH]}
    request = decode(tools=[WEATHER, PATCH], tool_choice=choice)
    assert (names(request), request.tool_choice) == (["patch"], "required")


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"conversation": "conv_1"}, "`conversation`"),
        ({"background": True}, "background"),
        ({"input": [HI, {"type": "item_reference", "id": "x"}]}, r"item_reference.*input\[1\]"),
        ({"input": [{"id": "x"}]}, "item_reference"),
        ({"input": [{"type": "web_search_call", "id": "x"}]}, "web_search_call"),
        ({"input": [{"role": "user", "content": [{"type": "input_file"}]}]}, "input_file"),
        ({"input": [{"role": "user", "content": [{"type": "input_image"}]}]}, "file_id"),
        ({"tools": [{"type": "web_search"}]}, 'web_search = "disabled"'),
        ({"tools": [{"type": "tool_search"}]}, "tool_search"),
        ({"tool_choice": {"type": "file_search"}}, "file_search"),
    ],
)
def test_what_only_openai_can_do_is_refused_by_name(fields, name):
    with pytest.raises(Unsupported, match=name):
        decode(**fields)


def test_a_whole_reply_is_a_valid_response_whose_output_decodes_to_the_same_reply():
    body = whole(decode(tools=[WEATHER], temperature=0.5), receipt=COMPACTED)
    response = Response.model_validate(body)
    assert (response.status, response.temperature) == ("completed", 0.5)
    assert (response.usage.input_tokens, response.usage.total_tokens) == (30, 37)
    assert response.leadline["compacted"]
    back = decode(HI, *body["output"]).messages[-1]
    assert (back.thinking, back.text, back.calls[0]) == ("Hm.", "Let me\nlook 🙂", CALL)


def test_a_stream_is_valid_numbered_events_that_end_in_the_whole_reply():
    sent = events(stream(decode(), receipt=COMPACTED))
    TypeAdapter(list[ResponseStreamEvent]).validate_python(sent)
    assert [event["sequence_number"] for event in sent] == list(range(len(sent)))
    assert (sent[0]["type"], sent[-1]["type"]) == ("response.created", "response.completed")
    assert sent[-1]["response"] == whole(decode(), receipt=COMPACTED)
    done = [event["item"] for event in sent if event["type"] == "response.output_item.done"]
    assert done == sent[-1]["response"]["output"]


def test_a_cut_reply_is_incomplete():
    last = events(stream(decode(), [Reply(text="Once", finish="length")]))[-1]
    assert last["type"] == "response.incomplete"
    assert last["response"]["incomplete_details"] == {"reason": "max_output_tokens"}
    assert last["response"]["output"][0]["status"] == "incomplete"


def test_codex_gets_an_overflow_as_a_failed_response():
    sent = events(stream(decode(), [], receipt=None, error=TOO_LONG))
    assert (sent[0]["type"], sent[-1]["type"]) == ("response.created", "response.failed")
    assert sent[-1]["response"]["error"]["code"] == "context_length_exceeded"
