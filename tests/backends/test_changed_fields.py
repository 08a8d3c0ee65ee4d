"""Any server may add fields to its answers, or change the types of those that Leadline can do
without. The model's window and its reply must stay the same."""

import asyncio
import json

import aiohttp
import pytest
from aiohttp import web
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from leadline.backends import connect
from leadline.conversation import Message, Reply, Request
from tests.backends import other_fakes
from tests.backends.fakes import Fake, FakeLmStudio, FakeVllm, serving
from tests.backends.record import RECORDED, replaying
from tests.support.agent import REPLY
from tests.support.parrot import add_parrot

_NEEDED = """data id owned_by models name key version status role
    context_length context_window max_model_len max_req_input_len value dmr loaded_instances config
    default_generation_settings n_ctx all_models_loaded model_name running model
    tokens count prompt text _debug_info rendered_template prompt_eval_count
    choices message delta content reasoning reasoning_content thinking response finish_reason done
    tool_calls index function arguments error"""
NEEDED = frozenset(_NEEDED.split())
"""The fields that say which server it is, its window, its counts and its reply."""

FAKES = other_fakes.TELL_A_WINDOW | other_fakes.TELL_NONE
FAKES |= {"vLLM": FakeVllm, "LM Studio": FakeLmStudio, "any other": lambda: Fake(MODEL="sized")}

scalars = (
    st.none() | st.booleans() | st.integers(-9, 9) | st.floats(-9, 9) | st.text("ab", max_size=3)
)
values = scalars | st.lists(scalars, max_size=2) | st.dictionaries(st.just("a"), scalars)


def changed(value, rng, others):
    if isinstance(value, list):
        return [changed(item, rng, others) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {"a_new_field": rng.choice(others)}
    for name, item in value.items():
        unlike = [other for other in others if type(other) is not type(item)]
        if name not in NEEDED and unlike and rng.random() < 0.5:
            fields[name] = rng.choice(unlike)
        else:
            fields[name] = item if name == "arguments" else changed(item, rng, others)
    return fields


class Changing:
    """In front of a server, passes each JSON answer or event through `change`."""

    def __init__(self, upstream):
        self.upstream, self.change = upstream, lambda value: value

    async def handle(self, request):
        address, data = self.upstream + request.path_qs, await request.read() or None
        async with aiohttp.request(request.method, address, data=data) as got:
            lines = (await got.text()).split("\n")
        for place, line in enumerate(lines):
            start, brace, rest = line.partition("{")
            if brace and start in ("", "data: "):
                lines[place] = start + json.dumps(self.change(json.loads(brace + rest)))
        return web.Response(status=got.status, text="\n".join(lines))


async def use(url, name):
    async with connect(url) as backend:
        num_ctx = 1024 if backend.needs_window else None
        request = Request(model=name, messages=[Message("user", "Hello.")], num_ctx=num_ctx)
        seen = [backend.kind, {listing.name for listing in await backend.listings()}]
        seen.append((await backend.model(request)).window)
        for stream in (False, True):
            asked = Request(
                model=name, messages=request.messages, num_ctx=num_ctx, stream=stream, max_tokens=99
            )
            reply = Reply.join([piece async for piece in backend.generate(asked)])
            seen.append((reply.text, reply.thinking, [(c.name, c.arguments) for c in reply.calls]))
        return seen


def check(server, name):
    with serving(Changing(server.url)) as front:
        before = asyncio.run(use(front.url, name))
        assert before[-1][0]

        @settings(
            max_examples=2,
            phases=[Phase.generate],
            deadline=None,
            derandomize=True,
            database=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(st.randoms(use_true_random=True), st.lists(values, max_size=3))
        def same(rng, drawn):
            front.change = lambda value: changed(
                value, rng, [*drawn, None, "a", 1.5, [[]], {"a": []}]
            )
            assert asyncio.run(use(front.url, name)) == before

        same()


@pytest.mark.parametrize("name", FAKES)
def test_a_fakes_answers(name):
    with serving(FAKES[name]()) as fake:
        check(fake, fake.MODEL)


@pytest.mark.parametrize("name", RECORDED)
def test_recorded_answers(name):
    with serving(replaying(name)) as server:
        check(server, server.MODEL)


def test_a_real_ollamas_answers(ollama):
    check(ollama, add_parrot(ollama, REPLY))
