"""The ledger, as the proxy writes it and `leadline log` reads it."""

import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest
from click.testing import CliRunner

from leadline.cli import main
from leadline.proxy import ledger
from leadline.store import Store, default_path
from leadline.store.ledger import Entry, Ledger
from tests.monitoring.conftest import ODD_NAME
from tests.proxy.stack import chat_body, history, stack_on, user


def log(*arguments, status=0):
    result = CliRunner().invoke(main, ["log", *arguments])
    assert result.exit_code == status, result.output
    return result.output


def logged(*arguments):
    return [json.loads(line) for line in log("--json", *arguments).splitlines()]


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_replys_id_finds_its_receipt_timings_and_cache_reuse(server):
    with stack_on(server) as stack:
        first, second = stack.chat(history(40)), stack.chat(history(40), stream=True)
    receipt = first.json()["leadline"]
    whole, streamed = (logged(reply.headers["X-Request-Id"])[0] for reply in (first, second))
    for name in ("original", "forwarded", "evicted", "recalled", "marker", "head"):
        assert whole["tokens"][name] == receipt[f"{name}_tokens"] > 0
    assert whole["evicted_messages"] == receipt["evicted_messages"]
    assert 0 < streamed["fit_seconds"] < streamed["first_token_seconds"] < streamed["seconds"]
    assert streamed["cache_reuse"] > 0.95
    assert f"{receipt['original_tokens']:,} tokens" in log(whole["id"])
    assert log().count("compacted") == 2


def test_no_text_of_a_prompt_or_a_reply_reaches_the_disk_or_the_page(server):
    schema = {"type": "object"}
    with stack_on(server) as stack:
        expect = {"expect": {"contains": "secret answer"}}
        failed = stack.chat([user("A secret prompt.")], leadline=expect)
        stack.chat([{"role": "secret role", "content": "secret"}], response_format=schema)
        routes = ("activity", "metrics", f"requests/{failed.headers['X-Request-Id']}")
        served = "".join(stack.http.get(f"/leadline/{r}").text for r in routes)
    assert "secret" in json.dumps(failed.json()["leadline"])
    stored = b"".join(path.read_bytes() for path in default_path().parent.iterdir())
    assert "reply_failed" in served and "secret" not in served
    assert b"reply_failed" in stored and b"secret" not in stored
    assert [entry["flags"] for entry in logged("--flagged")] == [["reply_failed"]]


def test_a_refused_prompt_is_recorded_with_its_size(server):
    with stack_on(server, policy="strict") as stack:
        message = stack.chat(history(40)).json()["error"]["message"]
    [entry] = logged()
    assert (entry["outcome"], entry["error"]) == ("refused", "context_length_exceeded")
    with Store() as store:
        assert f"too long: {Ledger(store).peak(server.model)} tokens" in message


def test_an_odd_model_name_stays_one_line_of_text(server):
    body = chat_body("/api/chat", ODD_NAME + "\ud800\0" + "x" * 9999, history(40))
    with stack_on(server, policy="strict") as stack:
        refused = stack.http.post("/api/chat", content=json.dumps(body)).headers["X-Request-Id"]
    for output in (log(), log(refused)):
        assert r"<img src=x onerror=alert(1)>[red]\x1b[2J\n\u202e" in output
    assert len(log().splitlines()) == 2
    assert log("--json").isascii() and logged(refused)[0]["model"].startswith(ODD_NAME)
    assert len(log()) < 500


@contextmanager
def locked(monkeypatch):
    with Store() as store, store.write():
        yield "locked"


@contextmanager
def damaged(monkeypatch):
    default_path().write_bytes(b"Not a database. " * 1000)
    yield "damaged"
    default_path().unlink()


@contextmanager
def full(monkeypatch):
    """SQLite treats its own limit on pages as it does a full disk."""
    connect = sqlite3.connect

    def with_no_room(*arguments, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA max_page_count = 1")
        return db

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", with_no_room)
        yield "disk is full"


@pytest.mark.parametrize("fault", [locked, damaged, full])
def test_a_store_in_trouble_fails_no_request_and_catches_up(server, fault, monkeypatch, caplog):
    monkeypatch.setattr(ledger, "BATCH_SECONDS", 0.01)
    monkeypatch.setattr(ledger, "WAITING_ENTRIES", 3)

    def ledger_is(state):
        return lambda: stack.http.get("/leadline/health").json()["ledger"] == state

    with stack_on(server) as stack:
        with fault(monkeypatch) as cause:
            replies = [stack.chat() for _ in range(5)]
            soon(ledger_is("failing"))
            page = stack.http.get("/leadline/activity").json()
        soon(ledger_is("ok"))
        assert "leadline_ledger_dropped_entries 2.0" in stack.http.get("/leadline/metrics").text
    assert [reply.status_code for reply in replies] == [200] * 5
    ids = [reply.headers["X-Request-Id"] for reply in replies]
    assert cause in page["trouble"] and page["unsaved"][0]["id"] == ids[-1]
    assert caplog.text.count("the ledger will keep trying") == 1
    assert [entry["id"] for entry in logged()] == ids[2:]


def test_following_lists_each_request_as_it_ends(server):
    command = [sys.executable, "-m", "leadline", "log", "--follow", "--json", "-n", "1"]
    with stack_on(server) as stack:
        ids = [stack.chat().headers["X-Request-Id"] for _ in range(2)]
        soon(lambda: len(logged()) == 2)
        with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
            try:
                assert json.loads(follower.stdout.readline())["id"] == ids[1]
                later = stack.chat().headers["X-Request-Id"]
                assert json.loads(follower.stdout.readline())["id"] == later
            finally:
                follower.kill()


def test_the_command_explains_an_empty_ledger_a_wrong_id_and_a_wrong_store():
    assert "No requests to show" in log()
    assert logged() == []
    assert "There is no request abc" in log("abc", status=1)
    assert "An ID names one request" in log("abc", "--follow", status=2)
    default_path().unlink()
    with closing(sqlite3.connect(default_path())) as other:
        other.execute("CREATE TABLE recipes (name)")
    assert "another program's database" in log(status=1)


def test_an_empty_list_says_which_filter_emptied_it():
    with Store() as store:
        Ledger(store).add([Entry(id=name, time=0, route="/", model=name) for name in "aab"])
    assert log("--flagged") == "None of the 3 requests is flagged.\n"
    assert log("--flagged", "--model", "a") == "None of the 2 requests is flagged.\n"
    assert log("--model", "c") == "None of the 3 requests in the ledger is for 'c'.\n"
