from hypothesis import given, settings
from hypothesis import strategies as st

from leadline.conversation import Message, Request
from leadline.guard.planning.system_text import tidy_system_text

ROLES = st.lists(st.sampled_from(["system", "user", "assistant", "tool"]), min_size=1, max_size=12)


def repaired(roles, *, late_system=False):
    messages = [Message(role, f"<{index}>") for index, role in enumerate(roles)]
    return tidy_system_text(Request(model="m", messages=messages), late_system=late_system)[
        0
    ].messages


def test_a_template_that_takes_them_gets_them_as_they_are():
    roles = ["system", "system", "user", "system"]
    assert [message.role for message in repaired(roles, late_system=True)] == roles


def test_no_user_turn_is_added_inside_a_tool_loop():
    messages = repaired(["system", "user", "assistant", "tool", "system", "assistant", "tool"])
    assert [m.role for m in messages] == ["system", "user", *["assistant", "tool"] * 2]
    assert messages[3].text == "<3>\n\n<4>"


@settings(derandomize=True)
@given(ROLES)
def test_all_text_stays_in_its_order_with_one_system_message(roles):
    messages = repaired(roles)
    assert "system" not in [message.role for message in messages[1:]]
    assert "".join(m.text for m in messages).replace("\n", "") == "".join(
        f"<{index}>" for index in range(len(roles))
    )


@settings(derandomize=True)
@given(ROLES, ROLES)
def test_what_was_sent_is_a_prefix_of_what_follows_the_reply(roles, more):
    sent = repaired(roles)
    assert repaired([*roles, "assistant", *more])[: len(sent)] == sent
