"""What is kept of a request's messages, and what the page may say of a safe depth."""

import pytest
from msgspec.structs import replace

from leadline.backends import Listing
from leadline.conversation import Message, Receipt, Request, Section
from leadline.guard import Settings
from leadline.proxy.ledger import entry_of
from leadline.proxy.live.upstreams import Seen, safe_depth
from leadline.proxy.record import Record
from leadline.store import Store, ledger
from leadline.store.ledger import Ledger
from leadline.store.profiles import Profile
from tests.support.probing import leadline


def entry(name, *turns, origins=(), **receipt):
    roles = ["system", *["user", "assistant"] * len(turns)]
    messages = list(map(Message, roles, [f"It is {name} o'clock.", *turns]))
    sizes = {"window": 99, "budget": 90, "original_tokens": 500, "forwarded_tokens": 80}
    record = Record(id=name, started=0, route="/", receipt=Receipt(exact=True, **sizes, **receipt))
    record.request = Request(model="m", messages=messages, origins=origins)
    record.sizes = [10 + place for place in range(len(messages))]
    return entry_of(record)


@pytest.fixture
def stored():
    with Store() as store:
        yield Ledger(store)


def test_each_message_has_a_fate_and_a_reason(stored):
    sections = [
        Section("work_log", "logged", 9, [(1, 2)]),
        Section("quotes", "near", 9, [(2, 2)]),
    ]
    lists = {"evicted_messages": [(0, 2)], "shrunk_messages": [3], "sections": sections}
    stored.add([entry("a", *"abcde", origins=range(-1, 5), **lists)])
    messages = stored.get("a").messages()
    assert [(m.index, m.role, m.tokens, m.fate) for m in messages] == [
        (-1, "system", 10, "kept"),
        (0, "user", 11, "evicted"),
        (1, "assistant", 12, "logged"),
        (2, "user", 13, "recalled"),
        (3, "assistant", 14, "shrunk"),
        (4, "user", 15, "kept"),
    ]
    assert messages[3].why == "logged; near"
    assert "Recalled  messages 2" in leadline("log", "a").stdout


def test_every_shrunk_message_is_listed(stored):
    stored.add([entry("a", *"x" * 99, shrunk_messages=list(range(1, 93, 2)))])
    assert sum(message.fate == "shrunk" for message in stored.get("a").messages()) == 46
    assert "89, 91\n" in leadline("log", "a").stdout
    stored.add([replace(entry("old", "x", shrunk_messages=list(range(32))), message_count=0)])
    assert "31, and perhaps more" in leadline("log", "old").stdout


def test_chats_that_begin_alike_are_told_apart(stored):
    stored.add([entry("1", "Hi"), entry("2", "Hi", "Hello", "Cats?"), entry("3", "Hi")])
    stored.add([entry("4", "Hi", "Yes?", "Dogs?"), entry("5", "Hi", "Hello", "Cats?", "No", "Oh")])
    one, two, three, four, five = (stored.get(name).conversation for name in "12345")
    assert one == two == five != three == four


def test_outlines_have_a_limit_of_their_own(stored, monkeypatch):
    monkeypatch.setattr(ledger, "KEPT_OUTLINE_BYTES", 1000)
    for number in range(20):
        stored.add([entry(str(number), *"x" * 99, shrunk_messages=[5])])
    assert len(stored.get("19").messages()) == 100
    assert (stored.get("0").messages(), stored.get("0").shrunk_messages) == ([], [5])


@pytest.mark.parametrize(
    ("profile", "last", "policy", "words"),
    [
        ({"digest": ""}, None, "compact", "safe depth 1,000"),
        ({"digest": ""}, None, "observe", "no safe depth is enforced, as the policy is to observe"),
        ({"caps": False}, None, "compact", "no limit: it held at 1,000, the deepest tried"),
        ({}, None, "compact", "safe depth 1,000, if the model is unchanged since its probe"),
        ({}, Seen(99, 8192, 1000), "compact", "safe depth 1,000 at the last request"),
        (
            *({}, Seen(99, 8192, None), "compact"),
            "no safe depth at the last request: the model or its KV cache has changed",
        ),
    ],
)
def test_a_safe_depth_is_claimed_only_as_far_as_it_is_known(profile, last, policy, words):
    usual = {"digest": "weights", "kv_cache": "", "caps": True, "source": "", "applied": 0}
    profiles = [Profile(model="m", safe_tokens=1000, **usual | profile)]
    assert safe_depth(Listing(name="m"), Settings(policy=policy), profiles, last) == words


def test_other_weights_have_no_safe_depth():
    usual = {"kv_cache": "", "caps": True, "source": "", "applied": 0}
    profiles = [Profile(model="m", digest="old", safe_tokens=1000, **usual)]
    old, new = (
        safe_depth(Listing(name="m", digest=digest), Settings(), profiles, Seen(99, 8192, 1000))
        for digest in ("old", "new")
    )
    assert (old, new) == (
        "safe depth 1,000",
        "no safe depth: the model has changed since its probe",
    )
