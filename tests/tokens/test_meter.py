import pytest

from leadline.conversation import Attachment, Message, Request, ToolCall
from leadline.tokens.bound import Bound
from leadline.tokens.meter import Meter
from leadline.tokens.spelling import STYLES, spell


def test_an_image_costs_the_same_whatever_its_size():
    meter = Meter(Bound())
    image = Attachment("data:image/png;base64," + "A" * 1_000_000)
    bare = meter.message(Message("user", "Look."))
    assert meter.message(Message("user", "Look.", attachments=(image, image))) == bare + 2048


def test_an_image_costs_what_the_server_was_seen_to_charge():
    meter, image = Meter(Bound()), Attachment("data:image/png;base64,AAAA", tokens=70)
    for kind in ("chat", "raw"):
        bare, shown = (
            meter.total(Request(model="", kind=kind, messages=[Message("user", attachments=some)]))
            for some in [(), (image,)]
        )
        assert shown == bare + 70


def test_thinking_counts_only_until_the_next_user_message():
    meter = Meter(Bound())
    step = Message("assistant", thinking="Hmm. " * 50, calls=(ToolCall("ls", "{}"),))
    loop = [Message("user", "Go."), step, Message("tool", "ok")]
    question = Message("user", "And?")
    during = meter.total(Request(model="", messages=loop))
    after = meter.total(Request(model="", messages=[*loop, question]))
    assert during - (after - meter.message(question)) == meter.text(step.thinking)


@pytest.mark.parametrize(
    ("style", "tags", "expected"),
    [
        ("spaced", None, '{"z": "é<\\n", "a": [1, true]}'),
        ("compact", None, '{"z":"é<\\n","a":[1,true]}'),
        ("go", None, '{"z":"é\\u003c\\n","a":[1,true]}'),
        ("gemma", None, '{a:[1,true],z:<|"|>é<\n<|"|>}'),
        ("spaced", ("=", ";"), "z=é<\n;a=[1, true];"),
    ],
)
def test_arguments_are_spelled_as_templates_spell_them(style, tags, expected):
    assert spell('{ "z":"\\u00e9<\\n", "a":[1,true]}', style, tags) == expected


@pytest.mark.parametrize("arguments", ['{"cut', "", '"\ud83d"', "[" * 100_000], ids=range(4))
@pytest.mark.parametrize("style", STYLES)
def test_arguments_that_do_not_parse_count_as_written(style, arguments):
    assert spell(arguments, style) == arguments
