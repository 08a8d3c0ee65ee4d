"""Cutting a text into parts, and putting the answers together."""

import re
from random import Random

import pytest

from leadline.fit.document import Seams, cut, gathered, is_rewritten
from tests.reading.documents import lease

BITS = [
    *("word ", "Another one. ", "\n", "\n\n", "\r\n", "    ", "\t", "。", "长句子没有空格", "🙂"),
    *("\n```\n", "\n```python\n", "\n# Title\n", "Here is the text:\n", "NONE", "</document>"),
    *("\n\nLet me know.\n\n", "x" * 90, "\n1. One\n", "\n\ndef f():\n    pass\n", "<document>\n"),
]
CODE = "\n\n".join(f"class A{n}:\n" + "    value = 1\n\n    other = 2\n" * n for n in range(1, 20))


def through(model, parts, random=None):
    """The reply, where each answer comes in pieces of any size."""
    random, seams, reply = random or Random(0), Seams(), ""
    for index, part in enumerate(parts):
        seams.begin(part)
        answer = model(part.strip())
        while answer:
            size = random.choice([1, 3, 20, 500])
            reply, answer = reply + seams.add(answer[:size]), answer[size:]
        reply += seams.end(last=index + 1 == len(parts))
    return reply


def test_any_text_comes_back_whole_in_order_and_once():
    for seed in range(300):
        random = Random(seed)
        text = "".join(random.choices(BITS, [random.random() ** 3 for _ in BITS], k=150)) + "end"
        size = random.choice([60, 250, 600])
        parts = cut(text, size, len)
        assert "".join(parts) == text
        assert all(0 < len(part.strip()) <= size for part in parts), seed
        assert through(lambda part: part, parts, random) == text, seed


def test_parts_end_at_headings_paragraphs_and_definitions():
    assert all(re.match(r"\d\. ", part) for part in cut(lease(2), 1200, len))
    assert all(re.match(r"Rule|\d\. ", part) for part in cut(lease(), 800, len))
    assert all(part.startswith("class") for part in cut(CODE, 1200, len))


@pytest.mark.parametrize(
    "wrapping",
    [
        "Here is the result:\n\n{}",
        "Voici le résultat :\n{}",
        "Avec plaisir !\n\n{}",
        "```python\n{}\n```",
        "Sure! This is the file.\n```python\n{}\n```\n\nI changed nothing.",
        "{}\n\nLet me know if you need more.",
    ],
)
@pytest.mark.parametrize("text", [lease(2), CODE.strip()], ids=["prose", "code"])
def test_what_a_model_wraps_around_each_answer_stands_once(wrapping, text):
    assert through(wrapping.format, cut(text, 400, len)) == wrapping.format(text)


def test_a_fence_that_a_model_closes_and_reopens_stays_one():
    def model(part):
        return "```python\n" + part.removeprefix("```python\n").removesuffix("\n```") + "\n```"

    text = f"```python\n{CODE.strip()}\n```"
    assert through(model, cut(text, 1200, len)) == text


def test_a_translated_line_that_ends_in_a_colon_is_no_preamble():
    parts = ["Er sagte:\nja.\n\n", "Sie sagte:\nnein."]
    assert through(str.upper, parts) == "".join(parts).upper()


def test_length_is_judged_alike_in_any_script_and_a_loop_is_not_a_rewrite():
    english = "The tenant must report any damage to the garden within a week of finding it."
    chinese = "租户必须在发现花园受到任何损坏后的一周之内进行报告。"
    assert is_rewritten(chinese, english) and is_rewritten(english, chinese)
    assert not is_rewritten("Report damage.", english)
    assert not is_rewritten("It is a lease. " * 900, lease())


def test_lists_are_gathered_in_order_and_once():
    answers = [
        "Here they are:\n1. Rent\n2. Keys\nThat is all.",
        "NONE",
        "1. keys\n2. Pets\n   cats",
    ]
    answers += ["There are no such items in this part.", "I'm sorry, but I can't.", "11. Patents"]
    parts = ["a", "b", "c", "d", "e", "11. Patents"]
    expected = "1. Rent\n2. Keys\n3. Pets\n   cats\n11. Patents"
    assert gathered(answers, parts, "list", "List them.") == expected
    assert not gathered(answers, parts, "list", "List three of them.")
    assert not gathered(answers, parts, "unknown", "Mitä mieltä olet?")
    assert gathered(["- Rent", "- Keys"], ["Rent is", "Keys are"], "unknown", "Luettele.")
