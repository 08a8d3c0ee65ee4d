"""`--summarize`. The summariser is simulated, so that what it is shown can be followed through."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from aiohttp import web

from tests.fit.chats import prose
from tests.proxy.stack import client, codes, events, user
from tests.support.proxy import proxy_for
from tests.support.simulated import simulate

FACT = "The vault code is K4821."


def keeps_codes(ask):
    """Its notes are long, so they take several rounds to reduce."""
    return " ".join(["Notes.", *re.findall(r"K\d+", ask.prompt), prose(60)])


def chat(turns, words=150):
    messages = [user("Go through the records.")]
    for n in range(turns):
        messages += [{"role": "assistant", "content": prose(words, n)}, user(f"And part {n}?")]
    return messages


@contextmanager
def stack(summariser=keeps_codes, window=600, **settings):
    """A call to the proxy, the chat model's server and the summariser's."""
    with (
        simulate(lambda ask: "ok", window=2048) as main,
        simulate(summariser, name="small", window=window) as small,
        proxy_for(main.url, small.url, **{"summarize": "small"} | settings) as url,
        client(url) as http,
    ):

        def post(route="/v1/chat/completions", **body):
            return http.post(route, json={"model": "sim"} | body)

        yield post, main, small


@pytest.mark.parametrize("words", [3000, 15_000])
@pytest.mark.parametrize("shape", ["chat", "paste", "raw"])
def test_a_fact_in_the_middle_of_any_span_comes_through_the_summariser(shape, words):
    text = f"{prose(words // 2, 1)}\n{FACT}\n{prose(words // 2, 2)}\nSo?"
    with stack(recall=False, documents="excerpt") as (post, main, small):
        if shape == "raw":
            reply = post("/api/generate", prompt=text, stream=False)
        else:
            messages = [user(text)] if shape == "paste" else chat(words // 500, 500)
            if shape == "chat":
                messages[len(messages) // 2]["content"] += f"\n{FACT}"
            reply = post(messages=messages)
    assert "digest_added" in codes(reply)
    assert any(FACT in ask.prompt for ask in small.asks)
    assert all(ask.tokens + ask.body["max_tokens"] <= 600 for ask in small.asks)
    [sent] = main.asks
    assert "[A summary of what was left out:]\nNotes. K4821 " in sent.prompt
    assert sent.tokens == reply.json()["leadline"]["forwarded_tokens"]


def test_it_is_stable_between_compactions_and_pays_once_for_each_chunk():
    with stack(lambda ask: f"Note {len(ask.prompt)}.", recall=False) as (post, main, small):
        for turns in range(10, 40):
            assert post(messages=chat(turns)).status_code == 200
    openings = [ask.body["messages"][0]["content"] for ask in main.asks]
    assert 2 <= len(set(openings)) <= len(openings) // 3
    assert len({ask.prompt for ask in small.asks}) == len(small.asks)
    read = sum(len(re.search(r"(?s)<text>(.*)</text>", ask.prompt)[1]) for ask in small.asks)
    assert read < 1.25 * sum(len(message["content"]) for message in chat(39))


def test_concurrent_requests_share_their_calls():
    async def slow(ask):
        await asyncio.sleep(0.02)
        return "Notes."

    with stack(slow) as (post, main, small), ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: post(messages=chat(20)), range(4)))
    assert [codes(reply) for reply in replies] == [["digest_added"]] * 4
    assert len({ask.prompt for ask in small.asks}) == len(small.asks)
    assert len({ask.prompt for ask in main.asks}) == 1


@pytest.mark.parametrize(
    ("cause", "options"),
    [
        ("out of memory", {"summariser": lambda _: web.Response(status=500, text="out of memory")}),
        ("empty summary", {"summariser": lambda _: " "}),
        ("too small", {"window": 256}),
        ("not found", {"summarize": "absent"}),
    ],
)
def test_when_it_fails_the_request_succeeds_and_says_so(cause, options):
    with stack(**options) as (post, main, _):
        reply = post(messages=chat(20))
    [flag] = reply.json()["leadline"]["flags"]
    assert flag["code"] == "digest_failed" and cause in flag["message"]
    assert "A summary" not in main.asks[0].prompt


def test_a_summariser_that_ignores_its_cap_cannot_overfill_the_prompt():
    with stack(lambda ask: "[user] " + prose(3000)) as (post, main, _):
        receipt = post(messages=chat(40)).json()["leadline"]
    assert main.asks[0].tokens <= receipt["budget"]
    assert "[[A summary of what was left out:]]\n[user]" in main.asks[0].prompt


def test_what_fits_costs_no_call():
    with stack() as (post, _, small):
        assert "leadline" not in post(messages=chat(2)).json()
    assert not small.asks


def test_a_stream_gets_keep_alives_while_the_summary_is_written():
    async def slow(ask):
        await asyncio.sleep(0.05)
        return "Notes."

    with stack(slow, keep_alive=0.02) as (post, main, small):
        stop = '{"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}'
        main.model = lambda ask: web.Response(text=f"data: {stop}\n\ndata: [DONE]\n\n")
        *waiting, last = events(post("/api/chat", messages=chat(20)))
    assert len(waiting) >= len(small.asks) > 3
    assert [flag["code"] for flag in last["leadline"]["flags"]] == ["digest_added"]
