"""Single items too big for the budget, raw prompts, and odd input."""

import json
import re

import pytest

from leadline.conversation import Message, TooLong
from leadline.fit import Fitter
from leadline.tokens.costs import Costs, Step
from leadline.tokens.meter import Meter
from tests.fit.chats import IMAGE, METER, fit, meters, prose, reply, shown, small_talk, step, user
from tests.fit.estimate import Estimate

FACT, QUESTION = "The vault code is 4821.", "What is the vault code?"
LONG = f"{prose(6000, 1)}\n{FACT}\n{prose(6000, 2)}"


@pytest.mark.parametrize("kind", ["chat", "raw"])
@pytest.mark.parametrize(
    "text", [f"{QUESTION}\n{LONG}", f"{LONG}\n{QUESTION}"], ids=["first", "last"]
)
def test_a_giant_turn_keeps_its_ends_and_what_its_question_needs(kind, text):
    fitted = fit([user(text)], kind=kind)
    sent = shown(fitted)
    assert sent.startswith(text[:100]) and sent.endswith(text[-100:]) and FACT in sent
    assert sent.count("tokens were left out") == 1
    assert METER.total(fitted.request) == fitted.receipt.forwarded_tokens <= 2000
    assert fitted.receipt.shrunk_messages == [0] and fitted.receipt.recalled_tokens


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_gaps_name_exactly_the_lines_that_went(ending):
    lines = [f"row {n} {'vault' if n == 1500 else 'cargo'}" for n in range(1, 3001)]
    sent = fit([user(QUESTION), *step("c", ending.join(lines))]).request.messages[-1].text
    restored = []
    for line in sent.splitlines():
        gap = re.fullmatch(r"\[lines (\d+)-(\d+) left out\]", line)
        restored += lines[int(gap[1]) - 1 : int(gap[2])] if gap else [line]
    assert restored == lines and "row 1500 vault" in sent


def test_the_one_failure_in_a_giant_log_stays():
    lines = [f"tests/test_{n}.py PASSED" for n in range(2000)]
    lines[900] = "tests/test_900.py FAILED AssertionError: 3 != 4"
    assert lines[900] in shown(fit([user("Run the tests."), *step("c", "\n".join(lines))]))


def test_the_question_about_a_document_may_be_in_the_system_text():
    assert FACT in shown(fit([Message("system", QUESTION), user(LONG)]))


def test_remarks_that_a_template_renders_only_in_an_open_loop_are_counted():
    meter = Meter(Estimate(), Costs(past_step=Step(text=None)))
    call, result = step("c", "ok")
    fitted = fit([user("Go."), call.with_text(LONG), result], fitter=Fitter(meter))
    assert meter.total(fitted.request) == fitted.receipt.forwarded_tokens <= 2000


def test_a_giant_call_is_still_json_of_the_same_shape():
    arguments = json.dumps({"path": "a.py", "text": LONG, "rows": list(range(5000))})
    call = fit([user("Write it."), *step("c", "ok", arguments=arguments)]).request.messages[1]
    sent = json.loads(call.calls[0].arguments)
    assert sent["path"] == "a.py" and sent["text"].startswith(LONG[:40]) and sent["rows"][0] == 0


@pytest.mark.parametrize(
    "character", ["x", "7", "港", "e\u0301", "👨‍👩‍👧", "<|end|>", " ", "\n", "["]
)
def test_a_megabyte_with_no_spaces(character):
    meter = meters()[1]
    text = character * (2**20 // len(character.encode()))
    fitted = fit([user(text)], fitter=Fitter(meter))
    assert 1000 < meter.total(fitted.request) <= 2000
    if len(character) > 1 and character[0] != "<":
        kept = re.sub(r"\n?\[.*\]\n?", "", shown(fitted))
        assert not kept.replace(character, "")


@pytest.mark.parametrize("role", ["user", "assistant", "tool"])
def test_a_flood_of_empty_or_orphaned_messages_fits(role):
    messages = [user("Begin."), *[Message(role)] * 3000, reply("Yes."), user(QUESTION)]
    fitted = fit(messages)
    assert fitted.receipt.forwarded_tokens <= 2000
    assert fitted.request.messages[-1].text.endswith(QUESTION)


def test_images_that_cannot_fit_are_refused_by_name():
    with pytest.raises(TooLong, match="Images are never cut"):
        fit([Message("user", "Compare them.", attachments=(IMAGE,) * 3)])


def test_a_head_over_the_safe_depth_goes_through_with_a_flag():
    messages = [Message("system", prose(1500)), user("Begin."), *small_talk(40)]
    receipt = fit(messages, 1000, hard_limit=8000).receipt
    assert [flag.code for flag in receipt.flags] == ["head_over_safe_depth"]
    assert receipt.forwarded_tokens < METER.message(messages[0]) + 600


def test_infill_keeps_what_is_nearest_the_cursor_and_gets_no_marker():
    before, after = prose(9000, 1), prose(9000, 2)
    fitted = fit([user(before), user(after)], kind="infill")
    left, right = (message.text for message in fitted.request.messages)
    assert before.endswith(left) and after.startswith(right) and len(left) > len(right) > 500
    assert METER.total(fitted.request) == fitted.receipt.forwarded_tokens <= 2000


def test_typing_at_the_cursor_seldom_moves_the_start_of_an_infill():
    code = prose(9000)
    sides = ([user(code[:stop]), user("end")] for stop in range(30_000, 30_600, 3))
    assert len({fit(pair, kind="infill").request.messages[0].text[:60] for pair in sides}) <= 3


class Tally(Estimate):
    read = 0

    def count(self, text):
        self.read += len(text)
        return super().count(text)


@pytest.mark.parametrize("shape", ["chat", "result"])
def test_a_million_tokens_are_counted_about_once_and_not_again(shape):
    middle = small_talk(2600, words=120) if shape == "chat" else step("c", prose(660_000))
    messages, tally = [user("Begin."), *middle, reply("Yes."), user(QUESTION)], Tally()
    fitter = Fitter(Meter(tally))
    assert fit(messages, 28_000, fitter=fitter).receipt.original_tokens > 1_000_000
    assert tally.read < 1.3 * sum(len(message.text) for message in messages)
    tally.read = 0
    fit([*messages, reply("None."), user("And the cargo?")], 28_000, fitter=fitter)
    assert tally.read < 500_000
