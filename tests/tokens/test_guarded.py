"""Counting through the guard, on a server that only has a tokenize route."""

import asyncio

import pytest

from leadline.backends import connect
from leadline.conversation import Message, Request
from leadline.guard import Guard
from leadline.guard.planning import remote
from tests.support.simulated import simulate
from tests.support.tap import tapped
from tests.tokens import scripts
from tests.tokens.chats import PROSE


def complete(url, *texts_and_keys):
    async def run():
        async with connect(url) as backend:
            guard = Guard(backend)
            return [
                await guard.complete(
                    Request(model="sim", kind="chat", messages=chat(text), authorization=key)
                )
                for text, key in texts_and_keys
            ]

    return [receipt for _, receipt in asyncio.run(run())]


def chat(text):
    return [Message("system", "Be brief."), Message("user", f"{text}\nWhich line is number 7?")]


def lines(sentence):
    return "".join(f"Number {n}: {sentence}\n" for n in range(400))


def test_each_callers_text_is_counted_under_its_own_key():
    with simulate(lambda ask: "Yes.") as server, tapped(server.url) as tap:
        complete(tap.url, ("Anna's secret", "Bearer a"), ("Ben's secret", "Bearer b"))
    counts = [(h.get("Authorization"), b) for path, h, b in tap.requests if path == "/tokenize"]
    assert [key for key, body in counts if b"Anna" in body] == ["Bearer a"]
    assert [key for key, body in counts if b"Ben" in body] == ["Bearer b"]


@pytest.mark.parametrize("sentence", [PROSE, scripts.SENTENCES["Armenian"]], ids=["en", "hy"])
def test_a_long_prompt_takes_few_counts_and_has_a_true_receipt(sentence):
    with simulate(lambda ask: "Yes.", window=2048) as server, tapped(server.url) as tap:
        [receipt] = complete(tap.url, (lines(sentence), None))
    assert sum(path == "/tokenize" and b"Number" in body for path, _, body in tap.requests) <= 3
    assert receipt.compacted and receipt.exact
    assert receipt.forwarded_tokens == server.asks[-1].tokens <= receipt.budget


def test_a_cut_that_was_counted_too_low_is_made_again(monkeypatch):
    class Hopeful:
        exact = True

        def __init__(self, meter):
            self.count = lambda text: meter.text(text) if len(text) > 50_000 else len(text) // 99

    monkeypatch.setattr(remote, "likely", lambda meter: meter.with_counter(Hopeful(meter)))
    with simulate(lambda ask: "Yes.", window=2048) as server:
        [receipt] = complete(server.url, (lines(PROSE), None))
    assert receipt.forwarded_tokens == server.asks[-1].tokens <= receipt.budget
    assert "refitted" not in [flag.code for flag in receipt.flags]


@pytest.mark.parametrize("learned", [False, True])
def test_counts_that_hung_and_were_given_up_hold_no_later_request(learned):
    def ask(text):
        return Request(model="sim", messages=chat(text))

    async def run(tap):
        async def hang(request):
            if request.path == "/tokenize":
                hung.append(request)
                await asyncio.Event().wait()
            return await forward(request)

        async with connect(tap.url) as backend:
            guard, forward, hung = Guard(backend), tap.forward, []
            if learned:
                await guard.complete(ask("First."))
            tap.forward = hang
            callers = [asyncio.create_task(guard.complete(ask(f"Text {n}."))) for n in range(8)]
            while len(hung) < (8 if learned else 1):
                await asyncio.sleep(0.01)
            for caller in callers:
                caller.cancel()
            tap.forward = forward
            return await guard.complete(ask("Last."))

    with simulate(lambda ask: "Yes.") as server, tapped(server.url) as tap:
        reply, receipt = asyncio.run(run(tap))
    assert reply.text == "Yes." and receipt.exact
