"""Failures that people have reported of other tools and servers."""

import pytest

from leadline.conversation import Attachment, Message, TooLong
from leadline.fit import Fitter
from tests.fit.chats import METER, fit, prose, reply, shown, small_talk, step, user

TASK = user("Rename the berth module and keep the tests green.")


def rounds(count, words=150):
    return [message for n in range(count) for message in step(n, prose(words, n))]


def test_the_task_outlasts_any_number_of_tool_rounds():
    sent = fit([TASK, *rounds(300)]).request.messages
    assert sent[0].text.startswith(TASK.text)
    assert [message.role for message in sent].count("user") == 1


def test_a_clients_own_request_for_a_summary_fits():
    instruction = "Summarise the conversation so far, keeping every decision."
    fitted = fit([TASK, *small_talk(100), reply("Done."), user(instruction)])
    assert fitted.receipt.forwarded_tokens <= 2000
    assert fitted.request.messages[-1].text.endswith(instruction)


def test_a_huge_result_is_shrunk_inside_and_keeps_its_id():
    result = f"First line\n{prose(12_000)}\nLast line"
    *_, call, sent = fit([TASK, *step("c", result)], 3500).request.messages
    assert sent.call_id == call.calls[0].id == "c-0"
    assert sent.text.startswith("First line\n") and sent.text.endswith("\nLast line")
    assert " left out]" in sent.text


@pytest.mark.parametrize("part", ["system", "tools"])
def test_a_head_past_the_window_is_refused_with_its_sizes(part):
    system = Message("system", prose(6000 if part == "system" else 5))
    with pytest.raises(TooLong, match="never cut") as refusal:
        fit([system, TASK], 7000, tool_tokens=10_000 if part == "tools" else 0)
    assert getattr(refusal.value.sizes, part) > 7000
    assert ("fewer tools" in str(refusal.value)) == (part == "tools")


def test_the_user_turn_stays_beside_a_head_that_all_but_fills_the_window():
    system = Message("system", prose(2000))
    budget = METER.message(system) + 250
    sent = fit([system, TASK, *step("c", prose(2000))], budget).request.messages
    assert [message.role for message in sent] == ["system", "user", "assistant", "tool"]
    assert sent[0] is system and sent[1].text.startswith(TASK.text)


def test_no_cut_falls_between_a_call_and_its_results():
    messages = [TASK, *(m for n in range(20) for m in step(n, *[prose(40, n)] * (1 + n % 3)))]
    for budget in range(500, 2500, 37):
        sent = fit(messages, budget).request.messages
        calls = [call.id for message in sent for call in message.calls]
        assert calls == [message.call_id for message in sent if message.role == "tool"]
        assert len(sent) < len(messages)


def test_a_long_session_is_compacted_rarely_and_replayed_exactly():
    fitter, before, rewrites = Fitter(METER), [], 0
    messages = [TASK, *rounds(200)]
    for stop in range(1, len(messages) + 1, 2):
        sent = list(fit(messages[:stop], 14_000, fitter=fitter).request.messages)
        rewrites += sent[: len(before)] != before
        before = sent
    assert 1 <= rewrites <= 8


def test_an_image_is_not_counted_or_cut_as_text():
    image = Attachment("data:image/png;base64," + "QUJD" * 750_000)
    call, _ = step("c", "")
    screenshot = Message("tool", "The page.", call_id="c-0", attachments=(image,))
    assert not fit([TASK, call, screenshot]).receipt.compacted
    fitted = fit([TASK, *rounds(30), call, screenshot])
    assert fitted.receipt.compacted and fitted.request.messages[-1] is screenshot
    assert "QUJD" not in shown(fitted)
