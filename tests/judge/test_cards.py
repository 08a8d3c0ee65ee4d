import json

import pytest

from leadline.conversation import Reply
from leadline.judge import expectation, judge, parse_card
from leadline.judge.cards import NEEDS

DATE = '{"type": "Input.Date", "id": "d"}'
TEXT = '{"type": "TextBlock", "text": "When?"}'


def kind(text, card="Input.Date"):
    return judge(Reply(text=text), expectation({"card": card})).kind


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (DATE, "ok"),
        (f"[{TEXT}, {DATE}]", "ok"),
        (f"{TEXT}, {DATE}", "ok"),
        (f"```json\r\n{DATE}\r\n```", "ok"),
        (f"```\n{DATE}", "ok"),
        (f'{{"type": "AdaptiveCard", "body": [{{"type": "Container", "items": [{DATE}]}}]}}', "ok"),
        (f'{{"type": "AdaptiveCard", "body": [{TEXT}], "actions": [{DATE}]}}', "no-input"),
        (TEXT, "no-input"),
        ('{"type": "Input.Time", "id": "t"}', "wrong-shape"),
        ('{"type": "Input.Date"}', "wrong-shape"),
        ("Which day suits you?", "prose"),
        ("[Calendar](calendar) has the dates.", "prose"),
        (f"Here: {DATE}", "prose"),
        (f"Here:\n```json\n{DATE}\n```", "broken"),
        (f"{DATE} Enjoy!", "broken"),
        (f"{TEXT}\n{DATE}", "broken"),
        ('{"type": "Input.Date", "id": "a", "id": "b"}', "broken"),
        ('{"type": "AdaptiveCard", "body": []}', "broken"),
        ('{"answer": 1}', "broken"),
        pytest.param("[" * 100_000, "broken", id="deep"),
        (" ", "broken"),
    ],
)
def test_verdicts(text, expected):
    assert kind(text) == expected


def test_prose_cases():
    assert kind("Paris.", False) == "ok"
    assert kind(TEXT, False) == "unwanted-card"
    assert kind("", False) == "broken"


def test_any_card_and_any_input():
    assert kind(TEXT, True) == kind(DATE, {"input": True}) == "ok"
    assert kind(TEXT, {"input": True}) == "no-input"


def test_a_card_with_every_element_passes_for_none():
    every = [{"type": name, "id": "a", needs[0]: [1]} for name, needs in NEEDS.items()]
    for element in every:
        assert kind(json.dumps(element), element["type"]) == "ok"
        assert kind(json.dumps(every), element["type"]) == "wrong-shape"


def test_the_official_samples_are_cards(test_data):
    samples = list((test_data / "adaptive-cards" / "samples").rglob("*.json"))
    assert len(samples) == 184
    for sample in samples:
        text = sample.read_text(encoding="utf-8")
        assert parse_card(text).body == json.loads(text)["body"], sample.name
        assert kind(text, True) == "ok"
        assert kind(text.rstrip()[:-1], True) == "broken"
