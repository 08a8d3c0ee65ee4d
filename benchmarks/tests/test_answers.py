"""The cases ask for what was evicted, and their judges tell right replies from wrong ones."""

from random import Random

import pytest

from benchmarks import baselines
from benchmarks.answers import chats, next_call
from benchmarks.answers.clients import CLIENTS
from benchmarks.texts import say
from benchmarks.view import View


def test_each_next_call_rests_on_a_step_that_no_longer_fits():
    cases = list(next_call.cases(seed=11))
    assert len({case.name for case in cases}) == 64
    for case in cases:
        tail = baselines.newest(case.messages, next_call.WINDOW, lambda text: len(text) // 4)
        assert View(case.alone).names(case.secret), case.name
        assert not View(tail).names(case.secret), case.name


@pytest.mark.parametrize("client", CLIENTS, ids=lambda client: client.name)
def test_a_next_call_needs_the_right_tool_and_the_right_text(client):
    case = next(c for c in next_call.cases(1) if c.name == f"ticket_id, {client.name}, order")

    def call(job, value):
        return client.step(Random(0), job, [value], "")[0]

    assert case.is_right(call("close", case.secret))
    assert not case.is_right(call("close", "TK-1"))
    assert not case.is_right(call("open", case.secret))
    assert not case.is_right(say("assistant", f"I will close {case.secret}."))


@pytest.mark.parametrize(
    ("answer", "reply", "right"),
    [
        ("a red kite", "She bought red kites.", True),
        ("a red kite", "A kite.", False),
        ("Ana bought it", "Ana bought it.", False),
        ("Three books", "3", True),
        ("4,700 words", "About 4700.", True),
        ("12 days", "112 days", False),
    ],
)
def test_an_answer_needs_most_of_the_words_that_its_question_lacks(answer, reply, right):
    key = chats.key_words(answer, "What has Ana bought?")
    assert chats.says(key, say("assistant", reply)) == right
