"""The four SDKs and `doctor`, on a hybrid model in llama-server or on a server of your own.

LEADLINE_TEST_UPSTREAM names a server with a window of 2,048 tokens and one model: the parrot of
`tests/support/agent.py` under the name `parrot`, or a real model.
"""

import asyncio
import json
import os
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from leadline.doctor.examine import examine
from tests.backends.using import on_backend
from tests.real import sdks
from tests.real.test_sdks import long_prompt, streamed_and_not
from tests.support.agent import CALLS, REPLY, THOUGHT, WORDS
from tests.support.parrot import run_parrot
from tests.support.proxy import proxy_for
from tests.support.tap import tapped

WINDOW = 2048


@pytest.fixture(scope="module")
def server():
    url = os.environ.get("LEADLINE_TEST_UPSTREAM")
    own = run_parrot("llama.cpp", REPLY, attention="hybrid", window=WINDOW)
    with nullcontext(SimpleNamespace(url=url)) if url else own as running:

        async def about(backend):
            [listing] = await backend.listings()
            return listing.name, WINDOW if backend.needs_window else None

        model, num_ctx = on_backend(running, about)
        with tapped(running.url) as tap, proxy_for(tap.url, num_ctx=num_ctx) as proxy:
            yield SimpleNamespace(
                url=running.url, tap=tap, model=model, num_ctx=num_ctx, address=(proxy, model)
            )


@pytest.fixture
def agent(server):
    if server.model != "parrot":
        pytest.skip("It needs the parrot's scripted reply")
    return server


def miscount(answer):
    return answer.receipt["forwarded_tokens"] - answer.prompt_tokens


@streamed_and_not
@pytest.mark.parametrize("sdk", sdks.CHATS)
def test_the_middle_of_a_long_prompt_reaches_the_model(server, sdk, stream):
    answer = sdk(*server.address, stream=stream, max_tokens=64).ask(long_prompt())
    assert answer.receipt["original_tokens"] > 4 * WINDOW
    assert "marigold" in json.dumps(server.tap.sent[-1])
    assert (WORDS if server.model == "parrot" else "marigold") in answer.text
    if answer.receipt["exact"]:
        assert abs(miscount(answer)) <= 16
    elif answer.prompt_tokens or not stream:  # Some servers' streams have no usage.
        assert miscount(answer) >= 0


@streamed_and_not
@pytest.mark.parametrize("sdk", sdks.CHATS)
def test_structured_output_is_asked_for_in_the_servers_spelling(server, sdk, stream):
    if server.model == "parrot":
        pytest.skip("A parrot's thinking comes before any schema")
    schema = {"type": "object", "properties": {"city": {"enum": ["Lima"]}}, "required": ["city"]}
    answer = sdk(*server.address, stream=stream).ask("Say hello.", schema=schema)
    assert json.loads(answer.text) == {"city": "Lima"}


@streamed_and_not
@pytest.mark.parametrize("sdk", sdks.CHATS)
def test_a_tool_loop_with_thinking_goes_on_past_the_window(agent, sdk, stream):
    client = sdk(*agent.address, stream=stream)
    answer = client.ask("Weather?", tools=True, think=True)
    for _ in range(4):
        assert (answer.thinking, answer.text, answer.calls) == (THOUGHT, WORDS, CALLS)
        answer = client.give("Rain, and then more rain. " * 6, tools=True, think=True)
    assert answer.receipt["compacted"] and answer.receipt["exact"]
    assert -4 <= miscount(answer) <= 32
    assert "refitted" not in [flag["code"] for flag in answer.receipt["flags"]]


def test_a_reply_that_the_client_began_is_continued(agent):
    def prompt_tokens(*begun):
        client = sdks.Anthropic(*agent.address, stream=False, max_tokens=2)
        client.history = [{"role": "user", "content": "Hi"}, *begun]
        return client.send().prompt_tokens

    added = prompt_tokens({"role": "assistant", "content": "Here:"}) - prompt_tokens()
    # A parrot reads a token a byte. llama-server adds empty thinking, and vLLM drops its `<think>`.
    assert added in (len("<think></think>Here:"), len("Here:") - 1)


def test_doctor_finishes_and_the_server_lives(server):
    report = asyncio.run(examine(server.url, num_ctx=server.num_ctx))
    assert report.window.allocated == WINDOW
    assert "truncation" in {outcome.check for outcome in report.passed}
    assert not [outcome for outcome in report.unchecked if "failed" in outcome.reason]
    assert sdks.Chat(*server.address, stream=False, max_tokens=4).ask("Hi").prompt_tokens
