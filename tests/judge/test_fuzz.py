"""Whatever a model writes, the judge gives a verdict."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from leadline.conversation import Reply, ToolCall
from leadline.judge import calls_in_text, expectation, judge, parse_card

CARD = '{"type": "AdaptiveCard", "body": [{"type": "Input.Date", "id": "d"}]}'
CALL = '{"name": "f", "arguments": {"a": [1, {"b": "x"}]}}'
BITS = ["{", "}", "[", "]", '"', "\\", ",", ":", "\n", "```", "null", "1e999", "9" * 5000]
BITS += ['"type": []', '"body": 1', '"name": {}', '"arguments": "', "\\ud83d", "\ud83d", CARD, CALL]

seeded = settings(derandomize=True, deadline=None, max_examples=200)


@st.composite
def damaged(draw, text):
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(st.sampled_from(["", *BITS])) + text[at + draw(st.integers(0, 9)) :]
    return text


@seeded
@given(damaged(CARD))
def test_only_a_parsed_card_with_the_element_passes(text):
    card = parse_card(text)
    verdict = judge(Reply(text=text), expectation({"card": "Input.Date"}))
    assert not (card.body and card.fault)
    assert verdict.ok or verdict.reason
    assert not verdict.ok or '"Input.Date"' in json.dumps(card.body)


@seeded
@given(damaged(CALL), damaged('{"a": [1, {"b": "x"}]}'))
def test_only_the_right_call_passes(text, arguments):
    expect = expectation({"calls": [json.loads(CALL)]})
    for calls in (calls_in_text(text), (ToolCall("f", arguments),)):
        verdict = judge(Reply(text=text, calls=calls), expect)
        assert verdict.ok or verdict.reason
        assert not verdict.ok or [(c.name, list(json.loads(c.arguments))) for c in calls] == [
            ("f", ["a"])
        ]
