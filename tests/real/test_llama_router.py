"""A real llama-server in router mode: by itself, with a key, and beside a real Ollama."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import ollama
import psutil
import pytest

from leadline.conversation import Message, Request
from tests.backends.using import facts, on_backend, receipt, through, windows
from tests.proxy.stack import CHATS, client, history
from tests.support.embedder import embedder_gguf
from tests.support.parrot import add_parrot, parrot_gguf, run_parrot
from tests.support.servers import run_server
from tests.support.tap import tapped

SAYS = {"small": "I am small.", "Large:Q4": "I am large.", "ann": "I am Ann."}


@pytest.fixture(autouse=True)
def _never_fresh(monkeypatch):
    monkeypatch.setattr("leadline.backends.base.FRESH_SECONDS", 0)


@contextmanager
def run_router(folder, *arguments):
    presets = folder / "presets.ini"
    presets.write_text(
        f"[small]\nmodel = {parrot_gguf(SAYS['small'])}\nctx-size = 600\nalias = tiny\n"
        f"[Large:Q4]\nmodel = {parrot_gguf(SAYS['Large:Q4'])}\nctx-size = 2048\n"
        "ctk = q8_0\nctv = q8_0\n"
        f"[embedder]\nmodel = {embedder_gguf()}\nembeddings = true\n"
        f"[broken]\nmodel = {presets}\n"
    )
    with run_server(
        "llama.cpp",
        None,
        window=None,
        arguments=["--models-preset", str(presets), *arguments],
        environment={"LLAMA_CACHE": str(folder)},
    ) as engine:
        yield engine


def loaded(server):
    with client(server.url) as http:
        if server.kind == "ollama":
            return {entry["name"] for entry in http.get("/api/ps").json()["models"]}
        listed = http.get("/models", headers={"Authorization": "Bearer k"}).json()["data"]
    return {entry["id"] for entry in listed if entry["status"]["value"] != "unloaded"}


@pytest.fixture(scope="module")
def running_router(tmp_path_factory):
    with run_router(tmp_path_factory.mktemp("router")) as engine:
        yield engine


@pytest.fixture
def router(running_router):
    for name in loaded(running_router):
        assert on_backend(running_router, lambda backend, name=name: backend.unload(name))
    assert not loaded(running_router)
    return running_router


@pytest.fixture(scope="module")
def ann():
    with run_server("ollama", None) as engine:
        add_parrot(engine, SAYS["ann"], name="ann")
        yield engine


def test_listing_loads_nothing(router):
    with through(router) as stack:
        assert windows(stack) == dict.fromkeys(["Large:Q4", "broken", "embedder", "small"])
        sdk = ollama.Client(str(stack.http.base_url))
        assert len(sdk.list().models) == 4
        assert sdk.ps().models == []
        assert sdk.show("embedder").capabilities == ["embedding"]
    assert not loaded(router)


def test_each_model_has_its_own_window(router):
    with through(router) as stack:
        # The server rounds 600 up.
        for name, window in (("small", 768), ("Large:Q4", 2048), ("tiny", 768)):
            response = stack.chat(history(40), model=name)
            assert receipt(response)["window"] == window
            assert (
                receipt(response)["forwarded_tokens"] == response.json()["usage"]["prompt_tokens"]
            )
        stack.http.post("/api/generate", json={"model": "small", "keep_alive": 0})
        assert loaded(router) == {"Large:Q4"}
        assert (windows(stack)["small"], windows(stack)["Large:Q4"]) == (768, 2048)


def test_the_kv_cache_is_known_from_its_flags(router):
    assert (facts(router, "Large:Q4").kv_cache, facts(router, "small").kv_cache) == ("q8_0", None)


def test_a_model_that_cant_load_is_an_error_and_not_a_hang(router, monkeypatch):
    monkeypatch.setattr("leadline.backends.llama_server.router.SILENCE_SECONDS", 1)
    with through(router) as stack:
        assert "couldn't load 'broken'" in stack.chat(model="broken").text
        body = {"model": "broken", "input": "a"}
        assert "couldn't load 'broken'" in stack.http.post("/v1/embeddings", json=body).text
        assert stack.chat(model="other").status_code == 404


def test_requests_that_arrive_together_share_a_load(router):
    with through(router) as stack, ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda name: stack.chat(model=name).text, ["small", "tiny"] * 2)
        assert all(SAYS["small"] in reply for reply in replies)


def test_streams_can_follow_each_other_at_once():
    async def stream_often(backend):
        request = Request(model="any", messages=[Message("user", "Hello.")], stream=True)
        return {(await backend.complete(request)).text for _ in range(30)}

    with run_parrot("llama.cpp", SAYS["small"]) as server:
        assert on_backend(server, stream_often) == {SAYS["small"]}


def test_a_router_with_a_key_that_holds_one_model_serves_two_at_once(tmp_path):
    with (
        run_router(tmp_path, "--api-key", "k", "--models-max", "1") as router,
        through(router, upstream_key="k") as stack,
        ThreadPoolExecutor(2) as pool,
    ):
        names = ["small", "Large:Q4"] * 3
        replies = pool.map(lambda name: stack.chat(model=name), names)
        assert [reply.json()["choices"][0]["message"]["content"] for reply in replies] == [
            SAYS[name] for name in names
        ]
        assert len(loaded(router)) == 1


def test_a_router_that_may_not_load_is_obeyed(tmp_path):
    with run_router(tmp_path, "--no-models-autoload") as router, through(router) as stack:
        assert "--no-models-autoload" in stack.chat(model="small").text
        stack.http.post("/models/load", json={"model": "small"}).raise_for_status()
        assert SAYS["small"] in stack.chat(model="small").text


def test_a_single_model_behind_a_key(monkeypatch):
    monkeypatch.setattr("leadline.backends.base.FRESH_SECONDS", 60)
    with run_parrot("llama.cpp", SAYS["small"], arguments=["--api-key", "k"]) as server:
        with through(server, model="any") as stack:
            assert stack.chat().status_code == 401
            assert receipt(stack.chat(history(40), headers={"Authorization": "Bearer k"}))["exact"]
            assert stack.chat(route="/v1/messages", headers={"x-api-key": "k"}).status_code == 200
            assert stack.chat(route="/v1/messages/count_tokens").status_code == 401
        with through(server, model="any", upstream_key="k") as stack:
            assert receipt(stack.chat(history(40)))["exact"]
            assert windows(stack) == {server.model: 1024}


def test_a_restart_with_another_model_and_window_is_noticed():
    with (
        run_parrot("llama.cpp", SAYS["small"], window=768) as first,
        run_parrot("llama.cpp", SAYS["Large:Q4"], window=2048) as second,
        tapped(first.url) as address,
        through(address, model="any") as stack,
    ):
        for address.upstream, window in ((first.url, 768), (second.url, 2048)):
            assert receipt(stack.chat(history(40)))["window"] == window
        assert facts(first, "any").digest != facts(second, "any").digest


def test_several_servers_are_routed_by_name(router, ann):
    with through(ann, router) as stack:
        for route in CHATS:
            for name, said in (SAYS | {"tiny": SAYS["small"]}).items():
                assert said in stack.chat(route=route, model=name).text
        sdk = ollama.Client(str(stack.http.base_url))
        assert len(sdk.embed("embedder", "A cat.").embeddings[0]) == 384
        assert {model.model for model in sdk.ps().models} == loaded(ann) | loaded(router)
        assert len(sdk.list().models) == 5
        assert sdk.show("ann").template
        assert (windows(stack)["ann:latest"], windows(stack)["small"]) == (1024, 768)
        assert stack.http.get("/v1/models/Large:Q4").json()["context_length"] == 2048
        assert stack.http.post("/tokenize", json={"model": "small", "content": "a"}).json()[
            "tokens"
        ]
        assert stack.http.get("/api/version").json()["version"]
        assert "ann:latest, Large:Q4" in stack.chat(model="other").json()["error"]["message"]


def test_one_server_going_down_leaves_the_other_in_use(router):
    with run_parrot("llama.cpp", "Gone.") as gone:
        pass
    with through(gone, router) as stack:
        assert SAYS["small"] in stack.chat(model="small").text
        assert "small" in windows(stack)
        assert gone.url in stack.chat(model=gone.model).text


def test_exclusive_use_unloads_the_other_server_and_kills_neither(router, ann):
    with through(ann, router, exclusive=True) as stack:
        for _ in range(2):
            assert SAYS["ann"] in stack.chat(model="ann").text
            assert (loaded(ann), loaded(router)) == ({"ann:latest"}, set())
            assert all(SAYS[name] in stack.chat(model=name).text for name in ("small", "Large:Q4"))
            assert (loaded(ann), loaded(router)) == (set(), {"small", "Large:Q4"})
        stack.chat(model="ann")
        stack.http.post("/completion", json={"model": "small", "prompt": "a"}).raise_for_status()
        assert (loaded(ann), loaded(router)) == (set(), {"small"})
    assert all(psutil.pid_exists(server.pid) for server in (ann, router))


def test_exclusive_use_waits_for_a_running_reply(router, ann):
    begun, may_end = threading.Event(), threading.Event()

    async def slow(request, body):
        begun.set()
        await asyncio.to_thread(may_end.wait, 30)
        return await tap.forward(request)

    with (
        tapped(router.url) as tap,
        through(ann, tap, exclusive=True) as stack,
        ThreadPoolExecutor(2) as pool,
    ):
        tap.faults.append(slow)
        first = pool.submit(stack.chat, model="small")
        begun.wait(30)
        second = pool.submit(stack.chat, model="ann")
        with pytest.raises(TimeoutError):
            second.result(0.5)
        during = loaded(ann), loaded(router)
        may_end.set()
        assert during == (set(), {"small"})
        assert SAYS["small"] in first.result().text
        assert SAYS["ann"] in second.result().text
    assert not loaded(router)


def test_a_server_that_cant_unload_is_named_once(ann, caplog):
    with (
        run_parrot("llama.cpp", SAYS["small"]) as fixed,
        through(ann, fixed, exclusive=True) as stack,
    ):
        for name in ("ann", fixed.model, "ann"):
            assert stack.chat(model=name).status_code == 200
    assert caplog.text.count("no way to unload") == 1
