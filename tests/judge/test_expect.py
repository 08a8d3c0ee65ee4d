import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leadline.conversation import Reply, Request, ToolCall
from leadline.judge import BadExpectation, expectation, judge, judge_declared


@pytest.mark.parametrize(
    ("spelling", "text", "expected"),
    [
        ({"contains": "new  york"}, "In New\nYork.", "ok"),
        ({"contains": ["a", "z"]}, "a", "wrong-answer"),
        ({"contains": 42}, "It is 42.", "ok"),
        ({"contains": 42}, "1428, 42.5 or 3.42", "wrong-answer"),
        ({"excludes": "sorry"}, "Sorry!", "wrong-answer"),
        ({"excludes": "sorry"}, "", "empty"),
        ({"equals": "yes"}, " Yes. ", "ok"),
        ({"equals": "yes"}, "Yes and no", "wrong-answer"),
        ({"pattern": r"(?i)^id-\d+$"}, "ID-12\n", "ok"),
        ({"pattern": "^(a+)+$"}, "a" * 50 + "b", "wrong-answer"),
        ({"schema": {"required": ["a"]}}, '```json\n{"a": 1}\n```', "ok"),
        ({"schema": {"required": ["a"]}}, "{}", "wrong-shape"),
        ({"schema": {}}, "NaN", "broken"),
        ({"schema": {"minLength": 1}}, '"\\ud800"', "unchecked"),
    ],
)
def test_verdicts(spelling, text, expected):
    assert judge(Reply(text=text), expectation(spelling)).kind == expected


@pytest.mark.parametrize(
    ("spelling", "words"),
    [
        ("Paris", "expect: Expected `object`"),
        ({}, "checks nothing"),
        ({"contain": "a"}, "unknown field `contain`"),
        ({"contains": " "}, "expect.contains"),
        ({"pattern": "("}, "expect.pattern"),
        ({"pattern": "(?=a)"}, "look-around"),
        ({"schema": {"type": 5}}, "expect.schema"),
        ({"calls": [{"arguments": {}}]}, "expect.calls[0]"),
        ({"calls": [{"name": "f", "arguments": {"a": {"$one_of": 1}}}]}, "arguments.a.$one_of"),
    ],
)
def test_a_bad_expectation_names_its_field(spelling, words):
    with pytest.raises(BadExpectation, match=re.escape(words)):
        expectation(spelling)


def declared(schema, value):
    return judge_declared(Reply(text=json.dumps(value)), Request(model="m", schema=schema))


def test_a_reason_says_where_even_in_a_recursive_schema():
    tree = {"properties": {"kids": {"items": {"$ref": "#"}}, "age": {"type": "integer"}}}
    assert "kids/0/age" in declared(tree, {"kids": [{"age": "x"}]}).reason


@pytest.mark.parametrize("keyword", ["$ref", "$schema"])
def test_a_schema_opens_no_file(tmp_path, keyword):
    (tmp_path / "s.json").write_text('{"type": "string"}')
    assert declared({keyword: (tmp_path / "s.json").as_uri()}, 5).kind == "unchecked"


def test_schemas_that_double_the_work_at_each_level_still_end():
    levels = {f"d{i}": {"anyOf": [{"$ref": f"#/$defs/d{i + 1}"}] * 2} for i in range(50)}
    doubling = {"$defs": levels | {"d50": {"type": "string"}}, "$ref": "#/$defs/d0"}
    assert declared(doubling, 1).kind == "wrong-shape"

    recursive = {"anyOf": [{"type": "array", "items": {"$ref": "#"}}] * 2}
    assert declared(recursive, json.loads("[" * 50 + "1" + "]" * 50)).kind == "wrong-shape"

    closed = {}
    for _ in range(30):
        closed = {"allOf": [closed], "unevaluatedProperties": False}
    assert declared(closed, {"a": 1}).kind == "unchecked"
    assert declared({"unevaluatedProperties": False}, {"a": 1}).kind == "wrong-shape"


def test_a_huge_pattern_is_not_run_on_a_long_reply():
    assert declared({"pattern": "a[ab]{5000}c"}, "ab" * 50_000).kind == "unchecked"


WORDS = ["type", "$ref", "#", "properties", "items", "pattern", "body", "name", "$one_of", "anyOf"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(VALUES, VALUES)
def test_any_json_gives_a_verdict_or_a_clear_error(spelling, value):
    reply = Reply(text=json.dumps(value), calls=(ToolCall("f", json.dumps({"a": value})),))
    calls = [{"name": "f", "arguments": {"a": spelling}}]
    for field in ({"schema": spelling}, {"card": spelling}, {"calls": calls}):
        try:
            verdict = judge(reply, expectation(field))
        except BadExpectation as error:
            assert str(error).startswith("expect")
        else:
            assert verdict.ok or verdict.reason
