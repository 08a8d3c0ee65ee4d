"""Warm-ups on real servers, seen through a tap."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from msgspec.structs import replace

from leadline.guard.jobs import warming
from leadline.guard.planning import Planner
from tests.proxy.stack import SAID, WINDOW, history, stack_on, user
from tests.proxy.test_faults import until
from tests.support.parrot import run_parrot

_RAW = ("/v1/completions", "/api/generate")
_HITS = 'warmups_total{model="parrot",outcome="hit"}'


@pytest.fixture(scope="module")
def llama():
    one_cache = ["--parallel", "1", "--cache-ram", "0"]
    with run_parrot("llama.cpp", SAID, window=WINDOW, arguments=one_cache) as engine:
        yield engine


@pytest.fixture(scope="module")
def ollama():
    with run_parrot("ollama", SAID, window=WINDOW) as engine:
        yield engine


@pytest.fixture
def warm_ups(monkeypatch):
    """A function that waits until the warm-ups that have begun are over."""
    running, quietly = [], warming.Warmer._quietly

    def watched(*arguments):
        running.append(work := quietly(*arguments))
        return work

    monkeypatch.setattr(warming.Warmer, "_quietly", watched)
    monkeypatch.setattr(warming, "QUIET_SECONDS", 0.01)
    return lambda: until(lambda: not any(work.cr_frame for work in running))


@pytest.fixture
def always_wrong(monkeypatch):
    """Every reply is followed by a warm-up of several steps, for a prompt that never comes."""

    async def next_prefix(self, plan, chat):
        return replace(chat, messages=[chat.messages[0], *chat.messages[-10:]])

    monkeypatch.setattr(Planner, "next_prefix", next_prefix)


def steps(tap):
    bodies = [json.loads(data) for path, _, data in tap.requests if path in _RAW]
    return [body for body in bodies if "Be brief." in body.get("prompt", "")]


def talk(stack, settle, turns, **fields):
    """Go on with a long chat, and give each reply's JSON."""
    messages, replies = history(12), []
    for turn in range(turns):
        replies.append(stack.chat(messages, **fields).json())
        settle()
        question = f"And locker {turn * 7}? " + "Think it over. " * 8
        messages = [*messages, {"role": "assistant", "content": SAID}, user(question)]
    return replies


def metric(stack, name):
    lines = stack.http.get("/leadline/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


def test_compactions_are_read_ahead_and_what_is_forwarded_stays_the_same(llama, warm_ups):
    with stack_on(llama, recall=False, warm=True) as warm:
        replies = talk(warm, warm_ups, 10)
        tokens, hits = (metric(warm, f"leadline_{name}") for name in ("warm_tokens_total", _HITS))
    with stack_on(llama, recall=False, warm=False) as cold:
        unwarmed = talk(cold, warm_ups, 10)

    def most_evaluated(replies):
        return max(reply["timings"]["prompt_n"] for reply in replies[1:])

    assert most_evaluated(replies) < 200 < 400 < most_evaluated(unwarmed)
    assert [body for body in warm.tap.sent if "messages" in body] == cold.tap.sent
    assert not steps(cold.tap)
    assert tokens > 400
    assert hits


def test_a_conversation_that_fits_is_not_warmed(llama, warm_ups):
    with stack_on(llama, warm=True) as stack:
        stack.chat(history(3))
        warm_ups()
    assert not steps(stack.tap)


def test_a_client_that_answers_at_once_meets_no_warm_up(llama, monkeypatch, always_wrong):
    monkeypatch.setattr(warming, "QUIET_SECONDS", 60)
    with stack_on(llama, warm=True) as stack:
        assert all(reply["leadline"]["compacted"] for reply in talk(stack, lambda: None, 3))
    assert not steps(stack.tap)


def test_a_request_waits_for_one_step_and_ends_the_warm_up(llama, warm_ups, always_wrong):
    held, free = threading.Event(), threading.Event()
    with stack_on(llama, warm=True) as stack, ThreadPoolExecutor(1) as threads:

        async def holds_the_first_step(request, body):
            if "messages" in body:
                stack.tap.faults.append(holds_the_first_step)
            else:
                held.set()
                await asyncio.to_thread(free.wait, 60)
            return await stack.tap.forward(request)

        stack.tap.faults = [holds_the_first_step]
        stack.chat(history(40))
        assert held.wait(60)
        other = threads.submit(stack.chat)
        until(lambda: stack.http.get("/leadline/activity").json()["running"])
        assert "prompt" in stack.tap.sent[-1]  # Sent now, it would go to a slot with no cache.
        free.set()
        assert other.result().status_code == 200
        warm_ups()
    assert len(steps(stack.tap)) == 1


def test_a_conversation_whose_guesses_miss_is_left_alone(llama, warm_ups, always_wrong):
    counts = [0]

    def settle():
        warm_ups()
        counts.append(len(steps(stack.tap)))

    with stack_on(llama, warm=True) as stack:
        talk(stack, settle, 6)
    assert sum(before < after for before, after in pairwise(counts)) == warming.MOST_MISSES


def test_ollama_is_warmed_in_short_steps_with_the_callers_key_and_options(
    ollama, warm_ups, always_wrong
):
    fields = {"options": {"num_ctx": 1536}, "keep_alive": "1h"}
    with stack_on(ollama, warm=True) as stack:
        talk(stack, warm_ups, 2, route="/api/chat", headers={"Authorization": "Bearer a"}, **fields)
    taken = steps(stack.tap)
    assert taken
    assert {headers["Authorization"] for _, headers, _ in stack.tap.requests} == {"Bearer a"}
    assert all((s["options"]["num_ctx"], s["keep_alive"]) == (1536, "1h") for s in taken)
    prompts = [
        step["prompt"].replace("<|im_start|>", "<").replace("<|im_end|>", ">") for step in taken
    ]
    assert all(len(b) - len(a) <= 256 for a, b in pairwise(prompts) if b.startswith(a))


def test_a_model_that_has_been_unloaded_is_not_loaded_again(ollama, warm_ups, always_wrong):
    with stack_on(ollama, warm=True) as stack:
        stack.chat(history(40), "/api/chat", keep_alive=0)
        warm_ups()
        until(lambda: not stack.http.get("/api/ps").json()["models"])
    assert not steps(stack.tap)
