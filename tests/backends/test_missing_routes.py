"""Servers that are old, or behind a gateway, are guarded by estimate."""

import pytest

from tests.backends.fakes import SAID, Fake, FakeLmStudio, FakeVllm, render, serving, split
from tests.backends.using import receipt, through
from tests.proxy.stack import history

MODEL = FakeVllm.MODEL


def ollama(version, **routes):
    said = {"message": {"role": "assistant", "content": SAID}, "done": True}
    replies = {"version": {"version": version}, "tags": {"models": [{"name": MODEL}]}, "chat": said}
    return Fake(routes={f"/api/{k}": lambda _, v=v: v for k, v in (replies | routes).items()})


def llama_server():
    fake = Fake()
    fake.routes["/v1/models"] = lambda _: {"data": [{"id": MODEL}]}
    fake.routes["/props"] = lambda _: {"default_generation_settings": {"n_ctx": 1024}}
    return fake


def vllm():
    fake = FakeVllm()
    del fake.routes["/tokenize"], fake.routes["/detokenize"]
    return fake


def lm_studio():
    fake = FakeLmStudio()
    del fake.routes["/api/v1/models"]
    entry = {"id": MODEL, "max_context_length": 8192, "loaded_context_length": 1024}
    fake.routes["/api/v0/models"] = lambda _: {"data": [entry]}
    return fake


@pytest.mark.parametrize(
    ("fake", "window"),
    [
        (ollama("0.13.0", ps={"models": [{"name": MODEL, "context_length": 1024}]}), 1024),
        (ollama("0.9.6", ps={"models": [{"name": MODEL}]}), 2048),
        (ollama("0.13.0"), 2048),
        (llama_server(), 1024),
        (vllm(), 1024),
        (lm_studio(), 1024),
    ],
)
def test_a_long_chat_is_fitted(fake, window):
    with serving(fake), through(fake, model=MODEL) as stack:
        got = receipt(stack.chat(history(80)))
    assert (got["window"], got["exact"], got["compacted"]) == (window, False, True)
    assert len(split(render(fake.calls[-1][1]))) < window


def test_an_ollama_that_would_shift_gets_a_cap_and_a_warning(caplog):
    with serving(ollama("0.9.6")) as fake, through(fake, model=MODEL) as stack:
        assert SAID in stack.chat(num_ctx=512).text
    assert 256 < fake.calls[-1][1]["options"]["num_predict"] < 512
    assert "older than 0.12.6" in caplog.text
