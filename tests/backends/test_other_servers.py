"""Against fakes."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from leadline.conversation import Request
from leadline.doctor.examine import examine
from tests.backends import other_fakes as fakes
from tests.backends.fakes import CHAT, SAID, serving, split
from tests.backends.using import facts, on_backend, receipt, through, windows
from tests.proxy.stack import events, history


async def kind(backend):
    return backend.kind


@pytest.mark.parametrize(("name", "make"), (fakes.TELL_A_WINDOW | fakes.TELL_NONE).items())
def test_each_is_recognised_and_a_long_chat_is_fitted(name, make):
    num_ctx = 1024 if name in fakes.TELL_NONE else None
    with serving(make()) as fake, through(fake, model=fake.MODEL, num_ctx=num_ctx) as stack:
        assert on_backend(fake, kind) == name
        got = receipt(stack.chat(history(40)))
        sent = fake.bodies("/api/chat" if name == "Ollama" else CHAT)[-1]
        assert windows(stack)[fake.MODEL] == got["window"] == 1024
        assert events(stack.chat(history(40), "/api/chat", stream=True))[-1]["done"]
    assert got["compacted"] and not got.get("flags")
    assert fakes.size(sent) <= got["forwarded_tokens"]


@pytest.mark.parametrize("make", [fakes.FakeLlamaServer, fakes.FakeLlamaSwap, fakes.FakeSglang])
def test_one_that_renders_and_tokenizes_is_counted_exactly(make):
    with serving(make()) as fake, through(fake, model=fake.MODEL) as stack:
        response = stack.chat(history(2), max_tokens=5000)  # The cap brings a receipt.
    assert receipt(response)["forwarded_tokens"] == response.json()["usage"]["prompt_tokens"]


def test_a_window_that_nobody_gave_is_asked_for_and_a_clients_guess_is_not_taken():
    with serving(fakes.FakeMlxLm()) as fake, through(fake, model="default_model") as stack:
        refused = stack.chat(route="/api/chat", options={"num_ctx": 4096})
    assert refused.status_code == 400 and "--num-ctx" in refused.text


def test_doctor_sends_mlx_lm_nothing_that_could_use_up_its_memory():
    with serving(fakes.FakeMlxLm()) as fake:
        report = asyncio.run(examine(fake.url, num_ctx=1024))
    assert "truncation" in {outcome.check for outcome in report.unchecked}
    assert max(map(fakes.size, fake.bodies(CHAT))) < 1024


def test_each_model_can_have_its_window_in_the_settings():
    models = {"default_model": {"num_ctx": 512}, "chat": {"num_ctx": 768}}
    with serving(fakes.FakeMlxLm()) as fake, through(fake, models=models) as stack:
        assert [receipt(stack.chat(history(40), model=m))["window"] for m in models] == [512, 768]


def test_the_window_in_a_refusal_overrules_the_listed_one():
    listed = {"owned_by": "docker", "dmr": {"context_window": 131072}}
    with (
        serving(fakes.FakeDocker(window=4096, entry=listed)) as fake,
        through(fake, model="chat") as stack,
    ):
        assert [receipt(stack.chat(history(200)))["window"] for _ in range(2)] == [4096] * 2
        assert len(fake.bodies(CHAT)) == 3


@pytest.mark.parametrize("make", [fakes.FakeLlamaSwap, fakes.FakeLemonade])
def test_one_with_no_models_yet_is_not_taken_for_ollama(make):
    with serving(make()) as fake:
        fake.routes["/v1/models"] = lambda _: {"data": []}
        assert fakes.TELL_A_WINDOW[on_backend(fake, kind)] is make


@pytest.mark.parametrize("owners", [["me"], ["docker", "library"]])
def test_an_ollama_whose_namespace_is_another_servers_name_is_still_ollama(owners):
    with serving(fakes.FakeNewOllama()) as fake:
        fake.routes["/v1/models"] = lambda _: {"data": [{"id": "m", "owned_by": o} for o in owners]}
        assert on_backend(fake, kind) == "Ollama"


def test_llama_swap_gives_each_model_its_own_servers_facts_and_lists_without_starting():
    with serving(fakes.FakeLlamaSwap()) as fake, through(fake) as stack:
        assert windows(stack) == {"small": None, "team/large": None} and not fake.started
        for name in fake.behind:
            assert receipt(stack.chat(model=name, max_tokens=5000))["exact"]
        assert windows(stack) == {"small": 1024, "team/large": 2048}
        assert [body["model"] for body in fake.bodies(CHAT)] == fake.started == list(fake.behind)
        assert "The models are: small, team/large" in stack.chat(model="absent").text
        assert on_backend(fake, lambda backend: backend.unload("team/large")) and not fake.started


def test_llama_swap_learns_two_models_without_swapping_at_each_call():
    async def both(backend):
        await asyncio.gather(*(backend.model(Request(model=name)) for name in fake.behind))

    with serving(fakes.FakeLlamaSwap()) as fake:
        on_backend(fake, both)
    assert len(fake.started) == 2


def test_lemonade_loads_a_model_to_learn_its_window_and_can_unload_it():
    with serving(fakes.FakeLemonade()) as fake:
        model = facts(fake, fake.MODEL)
        assert (model.window, model.trained_window, model.thinks) == (1024, 40960, True)
        assert on_backend(fake, lambda backend: backend.unload(fake.MODEL)) and not fake.loaded


def test_koboldcpp_counts_a_text_past_its_tokenizers_limit():
    text = "word " * 60_000
    with serving(fakes.FakeKoboldCpp()) as fake:
        count = on_backend(fake, lambda b: b.counting(Request(model="any"), 0).count_text(text))
    assert 0 <= count - len(split(text)) < 60


def test_llama_cpp_python_never_gets_two_calls_at_once_and_gets_the_cap_that_it_knows():
    with (
        serving(fakes.FakeLlamaCppPython()) as fake,
        through(fake, model="any", num_ctx=1024) as stack,
        ThreadPoolExecutor(4) as pool,
    ):
        answers = pool.map(lambda _: stack.chat(max_completion_tokens=9), range(4))
        assert all(SAID in answer.text for answer in answers)
    assert fake.overlaps == 0 and fake.bodies(CHAT)[-1]["max_tokens"] == 9


@pytest.fixture
def ollama():
    with serving(fakes.FakeNewOllama()) as fake, through(fake, model=fake.MODEL) as stack:
        yield fake, stack


def test_a_new_ollama_is_loaded_as_for_a_direct_client_and_its_replies_are_capped(ollama):
    fake, stack = ollama
    assert SAID in stack.chat().text
    sent = fake.bodies("/api/chat")[-1]
    assert fake.loads == [(1024, True)]
    assert sent["truncate"] is False and 512 < sent["options"]["num_predict"] < 1024


@pytest.mark.parametrize(("asked", "sent"), [("minimal", "low"), ("xhigh", "high")])
def test_ollama_gets_the_nearest_effort_that_it_takes(ollama, asked, sent):
    fake, stack = ollama
    assert SAID in stack.chat(route="/v1/responses", reasoning={"effort": asked}).text
    assert fake.bodies("/api/chat")[-1]["think"] == sent


def test_a_window_that_ollama_lowered_is_followed(ollama, monkeypatch):
    monkeypatch.setattr("leadline.backends.base.FRESH_SECONDS", 60)
    fake, stack = ollama
    fake.window = 8192
    stack.chat()
    fake.window = 1024
    assert receipt(stack.chat(history(40)))["window"] == 1024


def test_an_mlx_model_is_loaded_again_for_a_larger_window(ollama):
    fake, stack = ollama
    fake.format = "safetensors"
    sizes = [receipt(stack.chat(history(80), num_ctx=n))["window"] for n in (512, 2048, 1024)]
    assert sizes == [512, 2048, 1024] and [window for window, _ in fake.loads] == [512, 2048]


@pytest.mark.parametrize("make", [fakes.FakeLlamaServer, fakes.FakeNewOllama])
def test_only_a_request_that_the_window_could_change_waits_for_fresh_facts(make):
    def calls(messages=None, **fields):
        fake.calls.clear()
        assert SAID in stack.chat(messages, **fields).text
        return {path for path, _ in fake.calls} - {"/tokenize", CHAT, "/api/chat"}

    with serving(make()) as fake, through(fake, model=fake.MODEL) as stack:
        assert calls(max_tokens=9)
        assert not calls(max_tokens=9)
        assert calls() and calls(max_tokens=900) and calls(history(6), max_tokens=9)
