import gzip
from pathlib import Path

import pytest

from leadline.conversation import BadRequest, Usage
from leadline.store import Store, default_path
from leadline.store.ledger import Entry, Ledger, Tokens
from leadline.store.ledger_search import Finder, Search


def entry(number, model="m", original=None, **fields):
    tokens = original and Tokens(window=1024, budget=768, original=original, forwarded=500)
    return Entry(id=f"r{number}", time=0, route="/api/chat", model=model, tokens=tokens, **fields)


@pytest.fixture
def store():
    with Store() as store:
        yield store


def ids(entries):
    return [entry.id for entry in entries]


def test_an_entry_comes_back_by_its_id(store):
    written = entry(1, original=9000, usage=Usage(500, 7, 400), flags=["thinking_only"])
    Ledger(store).add([written])
    read = Ledger(store).get("r1")
    assert (read.tokens, read.flags, read.cache_reuse) == (written.tokens, written.flags, 0.8)
    with pytest.raises(BadRequest, match="no request r2"):
        Ledger(store).get("r2")


def test_a_follower_gets_each_entry_once(store):
    ledger = Ledger(store)
    ledger.add([entry(n) for n in range(5)])
    entries, after = ledger.latest(2)
    assert ids(entries) == ["r3", "r4"]
    assert ledger.latest(9, after=after) == ([], after)
    ledger.add([entry(5, "Other:latest"), entry(6)], keep=3)
    assert ids(ledger.latest(9, after=after)[0]) == ["r5", "r6"]
    assert ids(ledger.latest(9, model="other")[0]) == ["r5"]


def test_routine_flags_do_not_crowd_out_the_others(store):
    routine = [entry(n, flags=["system_merged"]) for n in range(1, 9)]
    Ledger(store).add([entry(0, flags=["system_merged", "reply_failed"]), *routine])
    assert ids(Ledger(store).latest(3, flagged=True)[0]) == ["r0"]


def test_the_peak_is_a_models_largest_prompt_under_any_of_its_names(store):
    ledger = Ledger(store)
    ledger.add([entry(1, "Qwen:latest", 900), entry(2, "qwen", 40), entry(3, "gemma", 7000)])
    ledger.add([entry(4, "qwen"), entry(5, "typo")])
    assert [ledger.peak(name) for name in ("QWEN", "typo", "unseen")] == [900, None, None]


def test_the_file_stops_growing(store):
    ledger, pages = Ledger(store), []
    for batch in range(30):
        ledger.add([entry(10_000 + batch * 100 + n, original=n + 1) for n in range(100)], keep=300)
        pages += store.read("PRAGMA page_count")[0]
    assert len(ledger.latest(1000)[0]) == 300
    assert pages[-1] <= pages[9] + 2


@pytest.mark.parametrize(
    ("fields", "outcome"),
    [
        ({}, "whole"),
        ({"compacted": True}, "compacted"),
        ({"status": 400, "error": "context_length_exceeded"}, "refused"),
        ({"status": 200, "error": "upstream_error", "compacted": True}, "failed"),
        ({"status": 499, "error": "client_closed"}, "cancelled"),
    ],
)
def test_outcomes(fields, outcome):
    assert entry(1, **fields).outcome == outcome


def test_a_released_stores_requests_can_be_searched():
    packed = Path(__file__).parent / "released" / "0.1.0.db.gz"
    default_path().write_bytes(gzip.decompress(packed.read_bytes()))
    with Store() as store:
        entries = Ledger(store).latest(999)[0]
        assert len({entry.outcome for entry in entries}) > 1
        for old in entries:
            search = Search(
                outcome=old.outcome,
                flag=next(iter(old.flags), None),
                text=old.error or old.id,
                since=old.time - 0.001,
                until=old.time + 0.001,
            )
            assert old in Finder(store, search).entries(999, 999).values()
