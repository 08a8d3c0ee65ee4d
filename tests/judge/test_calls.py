import json

import pytest

from leadline.conversation import Reply, Request, ToolCall
from leadline.judge import calls_in_text, expectation, judge, judge_declared

WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "parameters": {"properties": {"city": {"type": "string"}}, "required": ["city"]},
    },
}


def call(name="weather", **arguments):
    return ToolCall(name, json.dumps(arguments))


def kind(wanted, *calls, text=""):
    expect = expectation({"calls": [{"name": "weather", "arguments": one} for one in wanted]})
    return judge(Reply(text=text, calls=calls), expect).kind


@pytest.mark.parametrize(
    ("want", "given", "same"),
    [
        ("New York, NY", "new york ny", True),
        ("2024-03-01", "2024-03-02", False),
        ("1.5", "15", False),
        ("-5", "5", False),
        ("*", "/", False),
        (5, 5.0, True),
        (5, "5", False),
        (1, True, False),
        ([1, 2], [2, 1], False),
        ({"a": {"$one_of": [1, 2]}}, {"a": 2}, True),
        ({"a": 1}, {"a": 1, "b": 2}, False),
        ({"$contains": "dentist"}, "Call the Dentist", True),
        ({"$contains": "5"}, 5, False),
        ({"$optional": True}, "anything", True),
        ({"$optional": True, "$one_of": ["c"]}, None, True),
        ({"$optional": True, "$one_of": ["c"]}, "f", False),
    ],
)
def test_values(want, given, same):
    assert kind([{"x": want}], call(x=given)) == ("ok" if same else "wrong-arguments")


def test_each_failure_has_its_name():
    oslo = [{"city": "Oslo"}]
    assert kind(oslo, call("clock", city="Oslo")) == "wrong-tool"
    assert kind(oslo, call()) == "wrong-arguments"
    assert kind(oslo, call(city="Oslo"), call(city="Oslo")) == "unwanted-call"
    assert kind(oslo * 2, call(city="Oslo")) == "missing-call"
    assert kind(oslo, ToolCall("weather", '{"city": ')) == "malformed-call"
    assert kind(oslo, ToolCall("weather", "[]")) == "malformed-call"
    assert kind(oslo, text='<tool_call>{"name": weather}') == "malformed-call"
    assert kind(oslo, text="It is sunny.") == "prose"
    assert kind(oslo) == "empty"


def test_no_call_is_right_only_with_an_answer():
    assert kind([], text="I can't do that.") == "ok"
    assert kind([]) == "empty"
    assert kind([], call()) == "unwanted-call"
    assert kind([], text="<tool_call>{oops") == "malformed-call"


def test_parallel_calls_pair_up_in_any_order():
    wanted = [{"city": {"$one_of": ["Oslo", "Rome"]}}, {"city": "Oslo"}]
    assert kind(wanted, call(city="Oslo"), call(city="Rome")) == "ok"
    assert kind(wanted, call(city="Rome"), call(city="Rome")) == "wrong-arguments"


@pytest.mark.parametrize(
    "frame", ["{0}\n{0}", "[{0}, {0}]", "Sure.\n```json\n{0}\n```<tool_call>{0}</tool_call>"]
)
def test_calls_are_read_from_text(frame):
    text = frame.format('{"name": "weather", "arguments": {"name": "x"}}')
    assert calls_in_text(text) == (ToolCall("weather", '{"name": "x"}'),) * 2


def test_text_with_a_broken_call_or_none_gives_no_calls():
    assert calls_in_text('{"name": "a", "arguments": {}} {"name": "b", "arguments": {') == ()
    assert calls_in_text('{"name": "Ada", "age": 36}') == ()


@pytest.mark.parametrize(
    ("reply", "declared", "expected"),
    [
        (Reply(text="Hello"), {}, "ok"),
        (Reply(text="Hello"), {"tool_choice": "required"}, "prose"),
        (Reply(calls=(call(city="Oslo"),)), {"tool_choice": "required", "schema": {}}, "ok"),
        (Reply(calls=(call(city="Oslo"),)), {"tool_choice": "none"}, "unwanted-call"),
        (
            Reply(calls=(call(city="a"),)),
            {"tool_choice": {"function": {"name": "b"}}},
            "wrong-tool",
        ),
        (Reply(calls=(call("clock"),)), {}, "wrong-tool"),
        (Reply(calls=(call(city=5),)), {}, "wrong-arguments"),
        (Reply(text="[1]"), {"schema": {}}, "ok"),
        (Reply(text="```json\n[1]\n```"), {"schema": {}}, "broken"),
        (Reply(text="[1]"), {"schema": {"type": "object"}}, "wrong-shape"),
        (Reply(text="[1]"), {"schema": {"type": "nonsense"}}, "unchecked"),
    ],
)
def test_what_a_request_declares(reply, declared, expected):
    assert judge_declared(reply, Request(model="m", tools=[WEATHER], **declared)).kind == expected
