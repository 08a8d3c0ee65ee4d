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
        ("мир".encode()[:-1], "ми\ufffd"),
    ],
)
def test_half_an_emoji_becomes_a_replacement_character(sent, read):
    assert parse(b'{"text": "%b"}' % sent) == {"text": read}


@pytest.mark.parametrize(
    ("text", "encoding", "declared"),
    [
        ("Grüße, café", "latin-1", "ISO-8859-1"),
        ("Привет", "cp1251", "windows-1251"),
        ("表ソ", "shift_jis", "Shift_JIS"),
        ("Grüße", "utf-16", "utf-16"),
        ("Grüße", "utf-8", "ISO-8859-1"),
    ],
)
def test_a_declared_charset_gives_the_right_text(text, encoding, declared):
    assert parse(f'{{"text": "{text}"}}'.encode(encoding), declared) == {"text": text}


@pytest.mark.parametrize("declared", [None, "utf-8", "ascii", "klingon", "punycode", "hex"])
def test_text_that_cannot_be_read_is_refused_with_the_name_of_its_charset(declared):
    with pytest.raises(BadRequest, match=declared or "UTF-8"):
        parse('{"text": "café"}'.encode("latin-1"), declared)


def test_a_byte_order_mark_is_ignored():
    assert parse('{"model": "m"}'.encode("utf-8-sig")) == {"model": "m"}


@pytest.mark.parametrize("data", [b"", b"[]", b"null", b'{"a":', b'{"a": 1e999}'])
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


def test_commas_in_text_are_not_values(monkeypatch):
    monkeypatch.setattr(body, "MAX_VALUES", 20)
    fields = {"table": '1,"a\\",[2],\\\\",{3}\\' * 20, "more": ["\\", ",,," * 20]}
    for size in range(1, 12):  # Slices end at every place in an escape.
        monkeypatch.setattr(body, "_SLICE_BYTES", size)
        assert parse(json.dumps(fields).encode()) == fields
        for more in ({"list": [0] * 20}, {"calls": [{"arguments": str([0] * 12)}] * 2}):
            with pytest.raises(TooBig, match="JSON values"):
                parse(json.dumps(fields | more).encode())
