from leadline.store.recordings import find_recorded
from tests.proxy.stack import SAID, stack_on, user


def test_the_turns_of_a_conversation_are_recorded_in_one_file(parrot_llama, tmp_path, caplog):
    first = [user("Hello.")]
    second = [*first, {"role": "assistant", "content": SAID}, user("Again.")]
    with stack_on(parrot_llama, record=str(tmp_path)) as stack:
        stack.chat(first, stream=True)
        request_id = stack.chat(second, stream=True).headers["X-Request-Id"]
    recorded = find_recorded(tmp_path, request_id)
    assert len(list(tmp_path.glob("*.jsonl"))) == 1
    assert [message.text for message in recorded.forwarded] == ["Hello.", SAID, "Again."]
    assert recorded.reply.text == SAID
    assert "Recording is on" in caplog.text
