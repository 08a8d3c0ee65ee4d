"""Answers that real servers gave: Leadline reads them, and the fakes agree with them."""

import json

import pytest

from leadline.conversation import Message, Overflow, Request
from tests.backends.fakes import FakeVllm, serving
from tests.backends.other_fakes import FakeLlamaCppPython, FakeLlamaServer
from tests.backends.record import RECORDED, ask_all, recorded, replaying
from tests.backends.using import on_backend
from tests.support.agent import CALLS, THOUGHT, WORDS

FAKES = {"llama-server": FakeLlamaServer, "llama-cpp-python": FakeLlamaCppPython, "vllm": FakeVllm}


def ask(name, text, stream):
    async def work(backend):
        assert name.startswith(backend.kind.lower())
        chat = [Message("user", text)]
        return await backend.complete(
            Request(model=server.MODEL, messages=chat, num_ctx=2048, stream=stream)
        )

    with serving(replaying(name)) as server:
        return on_backend(server, work)


def fields(value, path=""):
    """The path and the type of each value in some JSON. Of a list, only the first item counts."""
    if isinstance(value, dict):
        return {field for key, item in value.items() for field in fields(item, f"{path}.{key}")}
    if isinstance(value, list):
        return {field for item in value[:1] for field in fields(item, f"{path}[]")}
    return set() if value is None else {(path, type(value))}


def events(answer):
    lines = (line.removeprefix("data: ") for line in answer["text"].split("\n"))
    return [json.loads(line) for line in lines if line.startswith("{")]


def all_fields(answer):
    return set().union(*map(fields, events(answer)))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", [name for name in RECORDED if "python" not in name])
def test_the_parrots_reply_is_read(name, stream):
    reply = ask(name, "Hello.", stream)
    calls = [(call.name, call.argument_object()) for call in reply.calls]
    assert (reply.thinking, reply.text, calls) == (THOUGHT, WORDS, CALLS)
    assert reply.usage.prompt_tokens > 100


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", RECORDED)
def test_a_refusal_is_read(name, stream):
    with pytest.raises(Overflow) as refusal:
        ask(name, "Far too long. " * 600, stream)
    assert refusal.value.window == 2048
    assert name.startswith("vllm") or refusal.value.prompt_tokens > 2048  # vLLM gives only a bound.


@pytest.mark.parametrize("name", RECORDED)
def test_a_fake_says_nothing_that_the_real_server_does_not(name):
    with serving(FAKES[name.rpartition("-")[0]](window=2048)) as fake:
        faked, real = ask_all(fake.url), recorded(name)
    assert {"models", "whole", "stream", "too long"} <= faked.keys() <= real.keys()
    for question, answer in faked.items():
        assert answer["status"] == real[question]["status"], question
        assert all_fields(answer) <= all_fields(real[question]), question


def test_vllm_and_its_fake_count_past_thinking_under_one_name_only():
    with serving(FakeVllm()) as fake:
        for answers in (recorded("vllm-0.32.0"), ask_all(fake.url)):
            names = ("chat", "chat with reasoning_content", "chat with reasoning")
            bare, ignored, counted = (events(answers[name])[0]["count"] for name in names)
            assert bare == ignored < counted
