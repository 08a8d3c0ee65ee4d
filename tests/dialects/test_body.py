import json

import pytest

from leadline.conversation import BadRequest, TooBig
from leadline.dialects import body
from leadline.dialects.body import parse


@pytest.mark.parametrize(
    ("sent", "read"),
    [
        (rb"cut \ud83d", "cut \ufffd"),
        (rb"\ude42 cut", "\ufffd cut"),
        (rb"\uD83D\uD83D\uDE42", "\ufffd🙂"),
        (rb"\\ud83d is kept, \\\ud83d isn't", "\\ud83d is kept, \\\ufffd isn't"),
        ("cut 🙂".encode()[:-2], "cut \ufffd"),
    ],
)
def test_half_an_emoji_becomes_a_replacement_character(sent, read):
    assert parse(b'{"text": "%b"}' % sent) == {"text": read}


def test_a_byte_order_mark_is_ignored():
    assert parse('{"model": "m"}'.encode("utf-8-sig")) == {"model": "m"}


@pytest.mark.parametrize("data", [b"", b"[]", b"null", b'{"a":', b"\xff\xfe", b'{"a": 1e999}'])
def test_what_is_not_a_json_object_is_refused(data):
    with pytest.raises(BadRequest, match="not a JSON object"):
        parse(data)


def nested(levels):
    return b'{"a":' + b"[" * (levels - 1) + b"]" * (levels - 1) + b"}"


@pytest.mark.parametrize("levels", [body.MAX_NESTING + 1, 100_000])
def test_deep_nesting_is_refused(levels):
    assert parse(nested(body.MAX_NESTING))
    with pytest.raises(TooBig, match="nested more than 128"):
        parse(nested(levels))


@pytest.mark.parametrize("name", ["messages", "input"])
def test_too_many_messages_are_refused(name):
    assert parse(json.dumps({name: [0] * body.MAX_MESSAGES}).encode())
    with pytest.raises(TooBig, match=f"`{name}` has more than 100,000"):
        parse(json.dumps({name: [0] * (body.MAX_MESSAGES + 1)}).encode())


def test_too_many_values_are_refused_before_they_are_parsed():
    with pytest.raises(TooBig, match="2,000,000"):
        parse(b'{"a":[' + b"0," * body.MAX_VALUES)
