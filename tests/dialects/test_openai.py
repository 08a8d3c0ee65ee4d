import pytest
from openai.types import Completion
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from leadline.backends.ollama import protocol as ollama_protocol
from leadline.backends.openai import protocol as openai_protocol
from leadline.conversation import BadRequest, Reply, Unreachable, Unsupported
from leadline.dialects.openai import wire
from tests.dialects.exchange import (
    CALL,
    COMPACTED,
    IMAGE,
    PIECES,
    SCHEMA,
    decode,
    events,
    said,
    stream,
    whole,
)

HI = {"role": "user", "content": "Hi"}


def chat(*messages, **body):
    return decode("/v1/chat/completions", messages=messages or [HI], **body)


def test_messages_keep_their_wire_form():
    sent = [
        {"role": "developer", "content": [{"type": "text", "text": "Be kind."}]},
        {"role": "assistant", "reasoning": "Hm.", "tool_calls": wire.write_calls([CALL])},
        {"role": "tool", "content": "Rain", "tool_call_id": "call_1", "mood": "glad"},
    ]
    request = chat(*sent)
    _, assistant, tool = request.messages
    assert [message.wire for message in request.messages] == sent
    assert said(request) == [("system", "Be kind."), ("assistant", ""), ("tool", "Rain")]
    assert (assistant.thinking, assistant.calls, tool.call_id) == ("Hm.", (CALL,), "call_1")


def test_parts_keep_their_order_when_text_is_added():
    picture = {"type": "image_url", "image_url": {"url": IMAGE, "detail": "low"}}
    sound = {"type": "input_audio", "input_audio": {"data": "UklG", "format": "wav"}}
    content = [{"type": "text", "text": "Look"}, picture, sound]
    [message] = chat({"role": "user", "content": content}).messages
    assert wire.write_content(message) == content
    marked = wire.write_content(message.with_text("Note. Look"))
    assert marked == [{"type": "text", "text": "Note. Look"}, picture, sound]


def test_settings():
    request = chat(
        max_completion_tokens=9.0, stop="END", seed=1, top_p=None, num_ctx=2048, id_slot=2
    )
    assert (request.max_tokens, request.num_ctx, request.stream) == (9, 2048, False)
    assert (request.options, request.extra) == ({"seed": 1, "stop": ["END"]}, {"id_slot": 2})
    assert (chat(max_tokens=-1).max_tokens, chat(num_ctx=-1).num_ctx) == (None, None)


@pytest.mark.parametrize(
    ("fields", "think"),
    [
        ({}, None),
        ({"reasoning_effort": "none"}, False),
        ({"reasoning": {"effort": "low"}}, "low"),
        ({"chat_template_kwargs": {"enable_thinking": False}}, False),
        ({"think": True}, True),
    ],
)
def test_thinking(fields, think):
    assert chat(**fields).think == think


@pytest.mark.parametrize(
    ("asked", "schema"),
    [
        ({"type": "text"}, None),
        ({"type": "json_object"}, {}),
        ({"type": "json_object", "schema": SCHEMA}, SCHEMA),
        ({"type": "json_schema", "json_schema": {"name": "place", "schema": SCHEMA}}, SCHEMA),
    ],
)
def test_formats(asked, schema):
    assert chat(response_format=asked).schema == schema


def test_a_malformed_message_is_named_by_its_place():
    with pytest.raises(BadRequest, match=r"\$.messages\[1\].role"):
        chat(HI, {"role": 7, "content": "Beep"})


def test_a_templates_own_roles_are_fitted_as_the_nearest_and_kept():
    roles = ["User", "document", "ipython"]
    request = chat(*({"role": role, "content": "a"} for role in roles))
    assert [message.role for message in request.messages] == ["user", "user", "tool"]
    assert [m["role"] for m in openai_protocol.encode(request)[1]["messages"]] == roles
    assert ollama_protocol.encode(request)[1]["messages"][1]["role"] == "document"


def test_a_refusal_is_text():
    request = chat({"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]})
    assert (said(request), request.messages[0].attachments) == ([("assistant", "No.")], ())


def test_the_kinds_of_prompt():
    raw = decode("/v1/completions", prompt=["a"])
    infill = decode("/v1/completions", prompt="a", suffix="z")
    assert (raw.kind, said(raw)) == ("raw", [("user", "a")])
    assert (infill.kind, said(infill)) == ("infill", [("user", "a"), ("user", "z")])


@pytest.mark.parametrize(
    ("prompt", "cause"), [(["a", "b"], "several"), ([1, 2], "token ids"), ([[1, 2]], "token ids")]
)
def test_a_prompt_that_is_not_one_text_is_refused(prompt, cause):
    with pytest.raises(Unsupported, match=cause):
        decode("/v1/completions", prompt=prompt)


def test_another_servers_reply_is_translated():
    reply = ChatCompletion.model_validate(whole(chat(), receipt=COMPACTED))
    [choice] = reply.choices
    assert (choice.message.reasoning_content, choice.message.content) == ("Hm.", "Let me\nlook 🙂")
    assert choice.message.tool_calls[0].function.arguments == CALL.arguments
    assert choice.finish_reason == "tool_calls"
    assert reply.usage.prompt_tokens_details.cached_tokens == 20
    assert reply.leadline["compacted"]


def test_a_completion_is_translated():
    pieces = [Reply(text="Once"), Reply(text=" upon", finish="length")]
    request = decode("/v1/completions", prompt="a")
    [choice] = Completion.model_validate(whole(request, pieces)).choices
    assert (choice.text, choice.finish_reason) == ("Once upon", "length")
    assert [e["choices"][0]["text"] for e in events(stream(request, pieces))] == ["Once", " upon"]


def test_a_completions_logprobs_take_the_older_form():
    entry = {"token": "a", "logprob": -1.0, "top_logprobs": [{"token": "b", "logprob": -0.5}]}
    reply = whole(decode("/v1/completions", prompt="a"), [Reply(logprobs=[entry], finish="stop")])
    odds = Completion.model_validate(reply).choices[0].logprobs
    assert (odds.tokens, odds.token_logprobs, odds.top_logprobs) == (["a"], [-1], [{"b": -0.5}])


def test_a_stream_has_the_receipt_with_its_finish_and_usage_when_asked():
    data = stream(chat(stream_options={"include_usage": True}), receipt=COMPACTED)
    *_, finish, usage = map(ChatCompletionChunk.model_validate, events(data))
    assert [call.index for call in finish.choices[0].delta.tool_calls] == [0, 1]
    assert finish.leadline["compacted"]
    assert (usage.choices, usage.usage.total_tokens) == ([], 37)
    assert data.endswith(b"data: [DONE]\n\n")
    assert all(event["choices"] for event in events(stream(chat())))


def test_the_servers_own_bytes_are_relayed():
    chunk = b'{"choices": [],  "novel": 1.10}'
    data = stream(chat(), [Reply(route="/v1/chat/completions", wire=chunk)])
    assert data.endswith(b"data: " + chunk + b"\n\ndata: [DONE]\n\n")


def test_a_broken_stream_ends_in_an_error_and_no_done():
    data = stream(chat(), PIECES[:3], error=Unreachable("Gone."))
    assert events(data)[-1]["error"]["code"] == "upstream_unreachable"
    assert b"[DONE]" not in data


def test_a_parts_other_fields_survive_a_change_to_its_turn():
    def part(text, **fields):
        return {"type": "text", "text": text} | fields

    cached = {"cache_control": {"type": "ephemeral"}}
    content = [part("The manual.", **cached), part("Why?")]
    [turn] = chat({"role": "user", "content": content}).messages
    marked = turn.with_text(f"[Marker]\n\n{turn.text}\n\n[Quotes]")
    assert wire.write_content(marked) == [part("[Marker]\n"), content[0], part("Why?\n\n[Quotes]")]
    assert wire.write_content(turn.with_text("The…\nWhy?")) == [part("The…\nWhy?", **cached)]
