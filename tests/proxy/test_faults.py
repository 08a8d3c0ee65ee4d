"""Servers, clients and stores that fail. Each ends in a clear error or a recovery."""

import asyncio
import gzip
import json
import os
import socket
import sqlite3
import sys
import threading
import time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx
import psutil
import pytest
from aiohttp import web

from leadline.guard.exchange import checks
from leadline.guard.planning import Planner
from leadline.proxy import bodies
from leadline.store import Store
from tests.proxy.stack import CHATS, SAID, chat_body, client, codes, events, history, stack_on, user
from tests.support.parrot import add_parrot, parrot_gguf, run_parrot
from tests.support.proxy import proxy_for, serve_command
from tests.support.tap import tapped

CHUNK = b'data: {"choices":[{"index":0,"delta":{"content":"Half"}}]}\n\n'


async def _begun(request):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    await response.write(CHUNK[:20])  # A line may arrive in parts.
    await asyncio.sleep(0.01)
    await response.write(CHUNK[20:])
    return response


async def ends_early(request, body):
    return await _begun(request)


async def stalls_in_mid_reply(request, body):
    await _begun(request)
    await asyncio.Event().wait()


async def stalls(request, body):
    await asyncio.Event().wait()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def raw_request(stack, body, *, short=0):
    """A connection that has sent a request, or all but its last `short` bytes."""
    data = json.dumps(body).encode()
    head = f"POST /api/chat HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n"
    connection = socket.create_connection(("127.0.0.1", stack.http.base_url.port))
    connection.sendall(head.encode() + data[: len(data) - short])
    return connection


@pytest.mark.parametrize("route", CHATS)
def test_a_dead_upstream_is_named(route):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with proxy_for(dead) as url, client(url) as http:
            response = http.post(route, json=chat_body(route, "any"))
    assert response.status_code == 502
    assert f"No server answers at {dead}" in response.text
    assert isinstance(response.json()["error"], str if route == "/api/chat" else dict)


@pytest.mark.parametrize("route", CHATS)
def test_an_unknown_model_is_named(parrot_ollama, route):
    with stack_on(parrot_ollama, "nonesuch") as stack:
        response = stack.chat(route=route, stream=True)
    assert response.status_code == 404
    assert "nonesuch" in response.text


@pytest.mark.parametrize("body", [b"", b"[]", b"{", b"\xff", b'{"model": 1}', b"[" * 100_000])
def test_a_malformed_body_gets_a_clear_error(stack, body):
    for route in CHATS:
        response = stack.http.post(route, content=body)
        assert response.status_code in (400, 413)
        assert response.json()["error"]


def test_the_size_limit_holds_after_decompression(stack):
    gzipped = {"Content-Encoding": "gzip"}
    small = gzip.compress(json.dumps(chat_body("/api/chat", "m")).encode())
    assert stack.http.post("/api/chat", content=small, headers=gzipped).status_code == 200
    bomb = gzip.compress(b" " * (65 * 2**20), 1)
    assert "64 MiB" in stack.http.post("/api/chat", content=bomb, headers=gzipped).text
    assert stack.http.post("/api/chat", content=b"plain", headers=gzipped).status_code == 400


def test_large_bodies_wait_their_turn_and_past_the_limit_are_refused(parrot_llama, monkeypatch):
    monkeypatch.setattr(bodies, "BYTES_IN_FLIGHT", 3 * 2**20)
    monkeypatch.setattr(bodies, "WAITING_BIG", 1)
    large = chat_body("/api/chat", "m", padding="x" * 2**21)
    packed = gzip.compress(json.dumps(large).encode())
    with stack_on(parrot_llama) as stack, ThreadPoolExecutor(2) as threads:
        stack.tap.faults = [stalls]
        with raw_request(stack, large):
            until(lambda: stack.tap.sent)
            post = partial(stack.http.post, "/api/chat")
            others = [
                threads.submit(post, json=large),
                threads.submit(post, content=packed, headers={"Content-Encoding": "gzip"}),
            ]
            [refused], [waiting] = wait(others, return_when=FIRST_COMPLETED)
            assert stack.chat().status_code == 200
            assert not waiting.done()
        assert waiting.result().status_code == 200
    assert refused.result().status_code == 503
    assert refused.result().headers["Retry-After"] == "1"


def test_a_body_that_stops_coming_gives_up_its_place(stack, monkeypatch):
    monkeypatch.setattr(bodies, "SILENCE_SECONDS", 0.05)
    with raw_request(stack, chat_body("/api/chat", "m"), short=5) as connection:
        assert b" 408 " in connection.recv(100)


def test_a_slow_check_of_one_reply_holds_up_no_other(stack, monkeypatch):
    checking, done, verdict = threading.Event(), threading.Event(), checks.judge_declared

    def slow(*arguments):
        checking.set()
        done.wait(60)
        return verdict(*arguments)

    monkeypatch.setattr(checks, "judge_declared", slow)
    with ThreadPoolExecutor(1) as threads:
        checked = threads.submit(stack.chat, tool_choice="none")
        assert checking.wait(60)
        assert stack.chat().status_code == 200
        assert not checked.done()
        done.set()


def test_half_an_emoji_is_served(stack):
    body = b'{"model":"m","stream":false,"messages":[{"role":"user","content":"a\\ud83d"}]}'
    assert stack.http.post("/api/chat", content=body).status_code == 200
    assert stack.tap.sent[0]["messages"][0]["content"] == "a\ufffd"


def test_when_leadline_fails_it_refuses(stack, monkeypatch, caplog):
    async def broken(self, request, share=1):
        raise ValueError(request.messages[0].text)

    monkeypatch.setattr(Planner, "plan", broken)
    response = stack.chat([user("A secret.")])
    assert response.status_code == 500
    assert not stack.tap.sent
    assert "secret" not in response.text + caplog.text


@pytest.mark.parametrize("route", CHATS)
def test_a_stream_that_ends_early_ends_in_an_error(stack, route):
    stack.tap.faults = [ends_early]
    response = stack.chat(route=route, stream=True)
    assert "Half" in response.text
    assert "ended early" in json.dumps(events(response)[-1])


def test_a_server_killed_in_mid_stream():
    with (
        run_parrot("llama.cpp", "On and on. ", endless=True, window=32768) as engine,
        proxy_for(engine.url) as url,
        client(url) as http,
        http.stream("POST", "/api/chat", json=chat_body("/api/chat", "m", stream=True)) as response,
    ):
        lines = response.iter_lines()
        next(lines)
        psutil.Process(engine.pid).kill()
        assert "broke off" in json.loads(list(lines)[-1])["error"]


def test_a_server_restarted_with_a_smaller_window(stack):
    assert "leadline" not in stack.chat(history(8)).json()
    with run_parrot("llama.cpp", SAID, window=1024) as smaller:
        stack.chat()
        stack.tap.upstream = smaller.url
        receipt = stack.chat(history(8)).json()["leadline"]
    assert (receipt["window"], receipt["compacted"], receipt["flags"]) == (1024, True, [])


def test_a_model_replaced_under_the_same_name(parrot_ollama):
    add_parrot(parrot_ollama, "First.", name="changing")
    with stack_on(parrot_ollama, "changing") as stack:
        stack.chat()
        add_parrot(parrot_ollama, "Second.", name="changing", system="A long standing order. " * 30)
        stack.chat()
        until(lambda: "leadline" in stack.chat(history(8)[1:]).json())
        reply = stack.chat(history(30)[1:]).json()
    assert reply["choices"][0]["message"]["content"] == "Second."
    assert reply["leadline"]["forwarded_tokens"] == reply["usage"]["prompt_tokens"]


@pytest.mark.parametrize(
    ("fault", "stream"), [(stalls, False), (stalls, True), (stalls_in_mid_reply, True)]
)
def test_a_client_that_hangs_up_cancels_the_call(stack, caplog, fault, stream):
    stack.tap.faults = [fault]
    with raw_request(stack, chat_body("/api/chat", "m", stream=stream)) as connection:
        until(lambda: stack.tap.sent)
        if fault is stalls_in_mid_reply:
            connection.recv(1)
    assert stack.tap.hung_up.wait(60)
    assert stack.chat().status_code == 200
    assert "ERROR" not in caplog.text


def test_a_client_that_hangs_up_before_its_request_is_sent_on(stack, caplog):
    raw_request(stack, chat_body("/api/chat", "m"), short=5).close()
    with raw_request(stack, chat_body("/api/chat", "m")):
        until(lambda: stack.tap.requests)  # Leadline is now learning the model.
    assert stack.chat(history(40)).json()["leadline"]["exact"]
    assert "ERROR" not in caplog.text


def test_a_client_that_stops_reading_holds_up_only_its_own_reply(stack):
    written = []

    async def floods(request, body):
        response = await _begun(request)
        for _ in range(2000):
            await response.write(CHUNK.replace(b"Half", b"x" * 100_000))
            written.append(1)

    stack.tap.faults = [floods]
    with raw_request(stack, chat_body("/api/chat", "m", stream=True)):
        until(lambda: written)
        for _ in range(20):
            assert stack.chat().status_code == 200
        assert len(written) < 500


@pytest.mark.parametrize(
    ("route", "sign"),
    list(zip(CHATS, ['"content":""', ": keep-alive", "ping", "in_progress"], strict=True)),
)
def test_a_long_prefill_gets_keep_alives(parrot_llama, route, sign):
    heard = threading.Event()
    with stack_on(parrot_llama, keep_alive=0.02) as stack:

        async def slow(request, body):
            await asyncio.to_thread(heard.wait, 60)
            return await stack.tap.forward(request)

        stack.tap.faults = [slow]
        text = ""
        with stack.http.stream("POST", route, json=chat_body(route, "m", stream=True)) as response:
            for chunk in response.iter_text():
                text += chunk
                if text.count(sign) > 6:
                    heard.set()
    assert heard.is_set()
    assert "well" in text or "ell." in text


def test_a_long_wait_for_the_model_gets_keep_alives_too(parrot_llama, monkeypatch):
    heard, plan = threading.Event(), Planner.plan

    async def slow(*arguments, **options):
        await asyncio.to_thread(heard.wait, 60)
        return await plan(*arguments, **options)

    monkeypatch.setattr(Planner, "plan", slow)
    body = chat_body("/api/chat", "m", history(40), stream=True)
    with (
        stack_on(parrot_llama, keep_alive=0.01) as stack,
        stack.http.stream("POST", "/api/chat", json=body) as response,
    ):
        heard.set()
        response.read()
    assert "X-Leadline-Compacted" not in response.headers
    assert events(response)[-1]["leadline"]["compacted"]


def test_each_line_is_sent_whole_and_at_once(stack):
    stack.tap.faults = [stalls_in_mid_reply]
    body = chat_body("/api/chat", "m", stream=True)
    with stack.http.stream("POST", "/api/chat", json=body) as response:
        assert json.loads(next(response.iter_raw()))["message"]["content"] == "Half"


def send_together(tap, count):
    async def waits_for_the_others(request, body):
        await asyncio.to_thread(until, lambda: len(tap.sent) >= count)
        return await tap.forward(request)

    tap.faults = [waits_for_the_others] * count


@pytest.mark.parametrize("stream", [False, True])
def test_requests_take_turns_in_a_shared_pool(stream):
    shared = ["--parallel", "4", "--kv-unified", "--batch-size", "64"]
    with (
        run_parrot("llama.cpp", SAID, window=2048, arguments=shared) as engine,
        stack_on(engine) as stack,
        ThreadPoolExecutor(4) as threads,
    ):
        send_together(stack.tap, 4)
        prompts = [[user(f"{n} " * 700)] for n in range(8)]
        replies = list(threads.map(lambda p: stack.chat(p, "/api/chat", stream=stream), prompts))
    assert len(stack.tap.sent) > len(prompts)  # The server did run out.
    failed = [events(reply) for reply in replies if not events(reply)[-1].get("done")]
    # The pool holds one prompt, so at most one stream had begun when it first ran out.
    assert len(failed) <= stream
    assert all(lines[0]["message"]["content"] and lines[-1]["error"] for lines in failed)
    assert not any("leadline" in reply.text for reply in replies)


def test_separate_slots_keep_their_concurrency(stack):
    send_together(stack.tap, 4)
    with ThreadPoolExecutor(4) as threads:
        replies = threads.map(stack.chat, [[user(f"{n} " * 700)] for n in range(4)])
        assert [reply.status_code for reply in replies] == [200] * 4


def test_a_locked_store_fails_no_request(parrot_llama):
    with Store() as store, closing(sqlite3.connect(store.path, isolation_level=None)) as other:
        store.close()
        other.execute("PRAGMA locking_mode = EXCLUSIVE")
        other.execute("BEGIN EXCLUSIVE")
        with stack_on(parrot_llama) as stack:
            assert stack.chat(history(40)).status_code == 200
            other.close()


def test_a_corrupt_store_fails_no_request_and_is_left_as_it_is(parrot_llama, caplog):
    path = Path(os.environ["LEADLINE_STORE"])
    path.write_bytes(b"Not a database. " * 100)
    with stack_on(parrot_llama) as stack:
        assert codes(stack.chat(history(40))) == ["safe_depth_unknown"]
    assert "damaged" in caplog.text
    assert path.read_bytes() == b"Not a database. " * 100


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
def test_sigterm_ends_open_streams_with_an_error(parrot_llama):
    body = chat_body("/api/chat", "m", stream=True)
    with (
        tapped(parrot_llama.url) as tap,
        serve_command("--upstream", tap.url) as (url, process),
        client(url) as http,
    ):
        tap.faults = [stalls_in_mid_reply]
        with http.stream("POST", "/api/chat", json=body) as response:
            lines = response.iter_lines()
            next(lines)
            process.terminate()
            assert "shutting down" in json.loads(list(lines)[-1])["error"]
        assert process.wait(60) == 0
        assert "Traceback" not in process.stdout.read()
        with pytest.raises(httpx.ConnectError):
            http.get("/")


def test_serve_starts_an_engine_and_leaves_no_process():
    arguments = ["--engine", "llama.cpp", "--model", parrot_gguf(SAID), "--num-ctx", "512"]
    with serve_command(*arguments) as (url, process), client(url) as http:
        assert http.get("/v1/models").json()["data"][0]["context_length"] == 512
        children = psutil.Process(process.pid).children(recursive=True)
    assert children
    assert psutil.wait_procs(children, 60)[1] == []
