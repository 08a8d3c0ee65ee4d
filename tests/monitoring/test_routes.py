import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from leadline.conversation.codes import FlagCode
from leadline.conversation.flag_meanings import MEANINGS
from leadline.proxy.metrics import MOST_MODELS, Metrics
from leadline.store import default_path
from leadline.store.ledger import Entry, Tokens
from tests.monitoring.conftest import ODD_NAME, REPLY
from tests.proxy.stack import WINDOW, client, history, stack_on, user
from tests.support.proxy import proxy_for

ROUTES = ["", "page.js", "activity", "models", "runs/1", "health", "ready", "metrics"]
ROUTES += ["flags", "conversations/a", "requests/a", "requests/a/text", "unknown"]
STATUSES = {"runs/1": 404, "unknown": 404, "requests/a": 400, "requests/a/text": 400}


def samples(text):
    families = text_string_to_metric_families(text)
    return {
        (s.name, *(value for name, value in s.labels.items() if name != "model")): s.value
        for family in families
        for s in family.samples
    }


def test_metrics_add_up_to_the_receipts(server):
    with stack_on(server) as stack:
        replies = [stack.chat(history(turns)).json() for turns in (30, 40)]
        stack.chat(route="/api/chat", stream=True)
        stack.http.post("/api/chat", content="{")
        got = samples(stack.http.get("/leadline/metrics").text)
    assert got["leadline_requests_total", "compacted", "/v1/chat/completions"] == 2
    assert got["leadline_requests_total", "whole", "/api/chat"] == 1
    assert got["leadline_errors_total", "invalid_request"] == 1
    evicted = sum(reply["leadline"]["evicted_tokens"] for reply in replies)
    assert got["leadline_tokens_total", "evicted"] == evicted
    assert got["leadline_server_tokens_total", "prompt"] == pytest.approx(
        got["leadline_tokens_total", "forwarded"], abs=16
    )
    assert got["leadline_first_token_seconds_count",] == 1
    assert got["leadline_window_tokens",] == WINDOW


def test_clients_cannot_make_series_without_end():
    metrics, tokens = Metrics(), Tokens(window=9, budget=8, original=7, forwarded=7)
    for number in range(MOST_MODELS * 2):
        metrics.count(Entry(id="", time=0, route="/", model=f"typo{number}", error="unknown"))
        metrics.count(Entry(id="", time=0, route="/", model=f"{ODD_NAME}{number}", tokens=tokens))
    labels = {s.labels.get("model") for f in metrics.registry.collect() for s in f.samples}
    assert labels == {None, "other", *(f"{ODD_NAME}{n}" for n in range(MOST_MODELS))}


def test_a_dead_server_leaves_the_proxy_healthy_but_not_ready(server):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        with proxy_for(dead) as url, client(url) as http:
            assert http.get("/leadline/health").json()["status"] == "ok"
            assert http.get("/leadline/ready").status_code == 503
            assert "No server answers" in http.get("/leadline/models").json()["troubles"][0]
    with stack_on(server) as stack:
        assert stack.http.get("/leadline/ready").json() == {"status": "ok", "models": 1}


def test_every_route_is_under_the_apis_access_checks(server):
    key = {"Authorization": "Bearer sesame"}
    with stack_on(server, api_key="sesame") as stack:
        for route in ROUTES:
            statuses = [
                stack.http.get(f"/leadline/{route}", headers=headers).status_code
                for headers in (
                    {},
                    key | {"Host": "elsewhere.example"},
                    key | {"Origin": "https://elsewhere.example"},
                    key,
                )
            ]
            assert statuses == [401, 403, 403, STATUSES.get(route, 200)], route


def test_every_flag_is_explained():
    assert set(MEANINGS) == set(FlagCode)


def test_a_chat_sent_to_the_page_is_told_where_to_go_and_stays_here(server):
    with stack_on(server) as stack:
        for route in ("/leadline", "/leadline/chat/completions", "/leadline/v1/chat/completions"):
            reply = stack.chat(route=route)
            assert (reply.status_code, f"{stack.http.base_url}/v1" in reply.text) == (404, True)
        assert not [path for path, *_ in stack.tap.requests if path.startswith("/leadline/v1")]


def test_health_sees_a_damaged_store_and_takes_a_services_name(server):
    with stack_on(server) as stack:
        default_path().write_bytes(b"Not a database. " * 1000)
        health = stack.http.get("/leadline/health", headers={"Host": "leadline:11435"})
    assert health.json()["ledger"] == "failing"


def test_a_request_shows_while_it_runs(server):
    arrived, released = threading.Event(), threading.Event()

    async def slowly(request, body):
        arrived.set()
        await asyncio.to_thread(released.wait, 60)
        return await stack.tap.forward(request)

    with stack_on(server) as stack, ThreadPoolExecutor(1) as thread:
        stack.tap.faults.append(slowly)
        reply = thread.submit(stack.chat)
        assert arrived.wait(60)
        [running] = stack.http.get("/leadline/activity").json()["running"]
        released.set()
        assert running["id"] == reply.result().headers["X-Request-Id"]
        assert (running["model"], running["stage"]) == (server.model, "waiting for the server")
        assert stack.http.get("/leadline/activity").json()["running"] == []


def test_both_servers_show_the_window_that_a_request_gets(server, ollama):
    for engine, key, window in (server, "model", WINDOW), (ollama, "llama", 1024):
        with stack_on(engine) as stack:
            stack.chat(max_tokens=2)
            shown = stack.http.post("/api/show", json={"model": engine.model}).json()
        assert shown["model_info"][f"{key}.context_length"] == window


def test_recorded_text_is_set_beside_the_right_message(server, tmp_path):
    again = [user("Go on. " + "Nothing more. " * 6), {"role": "assistant", "content": "Yes."}]
    with stack_on(server, record=str(tmp_path), recall=False) as stack:
        reply = stack.chat([*again * 30, user("And now?")])
        shown = stack.http.get(f"/leadline/requests/{reply.headers['X-Request-Id']}/text").json()
        forwarded = [[m["role"], m["content"]] for m in stack.tap.sent[0]["messages"]]
    stretches = shown["stretches"]
    assert sum(len(stretch["sent"]) for stretch in stretches) == 61
    assert [m for s in stretches for m in s["sent" if s["same"] else "got"]] == forwarded
    assert stretches[-1]["sent"][-1] == ["user", "And now?"] and shown["reply"] == REPLY


@pytest.mark.parametrize("route", ["/v1/chat/completions", "/v1/messages"])
def test_the_map_says_what_the_server_was_sent(server, route):
    messages = history(40)
    with stack_on(server, recall_tokens=400) as stack:  # A parrot's tokens are single bytes.
        reply = stack.chat(messages, route)
        entry = stack.http.get(f"/leadline/requests/{reply.headers['X-Request-Id']}").json()
        prompt = "\n".join(message["content"] for message in stack.tap.sent[0]["messages"])
    for sent, shown in zip(messages, entry["messages"], strict=True):
        assert shown["role"] == sent["role"] and shown["why"]
        if shown["fate"] in ("kept", "evicted"):
            assert (sent["content"] in prompt) == (shown["fate"] == "kept")
    assert entry["messages"][21]["fate"] == "recalled"  # The turn about locker 70.
    total = sum(message["tokens"] for message in entry["messages"])
    assert total == pytest.approx(entry["tokens"]["original"], abs=20)
