"""Against a fake."""

import pytest

from tests.backends.fakes import CHAT, SAID, FakeLmStudio, serving
from tests.backends.using import facts, on_backend, receipt, through, windows
from tests.proxy.stack import CHATS, codes, events, history, user

MODEL, EMBEDDER = FakeLmStudio.MODEL, FakeLmStudio.EMBEDDER
PASTE = [user("All of it. " * 400)]
REFUSALS = [
    "The number of tokens to keep from the initial prompt is greater than the context length.",
    "Input does not fit in context length. The input has 2000 tokens",
    "request (2000 tokens) exceeds the available context size (1024 tokens)",
    "Cannot truncate prompt with n_keep (2000) >= n_ctx (1024)",
    "Trying to keep the first 2000 tokens when context the overflows.",
]


@pytest.fixture
def studio():
    with serving(FakeLmStudio()) as fake:
        yield fake


@pytest.fixture
def stack(studio):
    with through(studio, model=MODEL, documents="excerpt") as stack:
        yield stack


def test_listing_loads_nothing_and_never_gives_the_trained_window(studio, stack):
    assert windows(stack) == {MODEL: None, EMBEDDER: None}
    assert not studio.loaded
    stack.chat()
    assert windows(stack)[MODEL] == 1024


def test_a_model_is_loaded_on_demand_once_with_the_clients_ttl(studio, stack):
    stack.chat(ttl=300)
    stack.chat()
    load, *chats = studio.bodies(CHAT)
    assert (load["ttl"], load["max_tokens"], len(chats)) == (300, 2, 2)


def test_with_loading_on_demand_off_its_reason_is_passed_on(studio, stack):
    studio.jit = False
    assert "Please load a model" in stack.chat().json()["error"]["message"]


def test_each_instance_has_its_own_window(studio):
    studio.loaded = {MODEL: 2048, f"{MODEL}:2": 8192}
    assert [facts(studio, name).window for name in studio.loaded] == [2048, 8192]


def test_an_unknown_name_is_not_answered_by_another_model(studio, stack):
    assert stack.chat(model="gpt-4o").status_code == 404
    assert not studio.bodies(CHAT)


@pytest.mark.parametrize("route", CHATS)
def test_its_own_truncation_is_never_reached(studio, stack, route):
    got = receipt(stack.chat(history(40), route))
    assert (got["compacted"], got["exact"], studio.cuts) == (True, False, 0)
    assert studio.bodies(CHAT)[-1]["max_tokens"] <= 1024 - got["forwarded_tokens"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("overflow", [*REFUSALS, "empty"])
def test_an_overflow_under_status_200_leads_to_a_refit(studio, stack, overflow, stream):
    studio.loaded, studio.overflow, studio.surprises = {MODEL: 1024}, overflow, 1
    response = stack.chat(PASTE, stream=stream)
    assert studio.cuts
    assert '"refitted"' in response.text
    assert '"error"' not in response.text


def test_a_silent_cut_that_shows_in_the_count_is_never_passed_off_as_whole(studio, stack):
    studio.loaded, studio.surprises = {MODEL: 1024}, 1
    assert "refitted" in codes(stack.chat(PASTE))
    studio.surprises = 1
    assert "didn't read them all" in events(stack.chat(PASTE, stream=True))[-1]["error"]["message"]


def test_a_stream_has_its_usage_only_if_the_client_asked(stack):
    assert all(chunk["choices"] for chunk in events(stack.chat(stream=True)))
    assert events(stack.chat(stream=True, stream_options={"include_usage": True}))[-1]["usage"]


@pytest.mark.parametrize(("think", "effort"), [(False, "none"), (True, "medium"), ("low", "low")])
def test_thinking_is_an_effort(studio, stack, think, effort):
    stack.chat(route="/api/chat", think=think)
    assert studio.bodies(CHAT)[-1]["reasoning_effort"] == effort


def test_any_json_is_asked_for_as_a_schema(stack):
    assert SAID in stack.chat(route="/api/chat", format="json").text


def test_a_suffix_is_refused_rather_than_ignored(stack):
    response = stack.http.post("/api/generate", json={"model": MODEL, "prompt": "a", "suffix": "b"})
    assert (response.status_code, response.json()["code"]) == (400, "unsupported")


def test_it_never_gets_to_cut_an_embedding(studio, stack):
    body = {"model": EMBEDDER, "input": ["Short.", " word" * 2000]}
    assert "`input[1]`" in stack.http.post("/api/embed", json=body).json()["error"]
    got = receipt(stack.http.post("/api/embed", json=body | {"truncate": True}))
    assert (got["shrunk_messages"], got["exact"], studio.cuts) == ([1], False, 0)


def test_every_instance_is_unloaded(studio):
    studio.loaded = {MODEL: 2048, f"{MODEL}:2": 8192, EMBEDDER: 512}
    assert on_backend(studio, lambda backend: backend.unload(MODEL))
    assert studio.loaded == {EMBEDDER: 512}


def test_its_key():
    with serving(FakeLmStudio(key="k")) as studio, through(studio, model=MODEL) as stack:
        assert stack.chat().status_code == 401
        assert SAID in stack.chat(headers={"Authorization": "Bearer k"}).text


def test_a_full_pool_for_a_request_that_runs_alone_leads_to_a_refit(studio, stack):
    stack.chat()
    studio.overflow, studio.surprises = "Context size has been exceeded.", 1
    assert "refitted" in [flag["code"] for flag in receipt(stack.chat(history(40)))["flags"]]
