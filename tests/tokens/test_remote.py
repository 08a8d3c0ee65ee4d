"""Counting for a server whose vocabulary is on another machine."""

import asyncio

import pytest

from leadline.backends.counting import count_tools, counted, likely
from leadline.backends.counting import server as limits
from leadline.conversation import Message, Request, UpstreamError
from leadline.fit import Fitter, Room
from leadline.tokens.vocabulary import Vocabulary
from tests.tokens import scripts, small
from tests.tokens.chats import CJK, PROSE, chats
from tests.tokens.standin import Server, learn


class Detokenizer(Server):
    def __init__(self, metadata):
        super().__init__(tokenizes=True)
        self.vocabulary = Vocabulary(metadata)
        self.size = len(metadata["tokenizer.ggml.tokens"])

    async def token_ids(self, text):
        return [0, *self.vocabulary.encode(text)]

    async def text_of(self, ids):
        assert max(ids) < self.size, "a real server might crash"
        return self.vocabulary.decode(ids)


def with_half_characters(pre):
    """Has tokens for the first two bytes of 水, for the last two of 深, and for all of 水."""
    metadata = small.metadata(pre)
    merges = ["æ °", "· ±", "æ° ´"]
    metadata["tokenizer.ggml.merges"] = metadata["tokenizer.ggml.merges"] + merges
    metadata["tokenizer.ggml.tokens"][-2:-2] = [merge.replace(" ", "") for merge in merges]
    metadata["tokenizer.ggml.token_type"][-2:-2] = [1] * len(merges)
    return metadata


@pytest.mark.parametrize("kind", ["gpt-2", "llama-bpe", "llama-spm"])
def test_a_vocabulary_is_read_from_the_server_and_counts_any_text(kind, request):
    if kind == "llama-spm":
        server = Detokenizer(request.getfixturevalue("metadata_of")(kind))
    else:
        server = Detokenizer(with_half_characters(kind))
    meter = learn(server)
    assert meter.exact and not meter.remote
    for text in [PROSE, CJK, "水深 汁 <|end|>", "if a:\n      b", *scripts.SENTENCES.values()]:
        assert meter.text(text) == server.vocabulary.count(text)


@pytest.mark.parametrize("status", [403, 404, 500])
def test_a_server_that_refuses_to_detokenize_still_counts(status):
    class Refusing(Detokenizer):
        async def text_of(self, ids):
            raise UpstreamError("no", status)

    assert learn(Refusing(small.metadata())).remote


def test_a_vocabulary_that_was_read_wrongly_is_not_used():
    class Misleading(Detokenizer):
        async def text_of(self, ids):
            return (await super().text_of(ids)).replace("th", "zq")

    meter = learn(Misleading(small.metadata()))
    assert meter.remote and not meter.exact


@pytest.mark.parametrize("name", ["long", "past loop", "code calls"])
def test_each_text_is_counted_once_and_by_its_own_callers_server(name):
    first, second, chat = Server(tokenizes=True), Server(tokenizes=True), chats("m")[name]
    meter = learn(first)
    first.counted.clear()

    async def run():
        ready = await counted(meter, chat, second)
        assert ready.exact and second.counted and not first.counted
        asked = len(second.counted)
        assert (await counted(meter, chat, second)).total(chat) == ready.total(chat)
        assert len(second.counted) == asked
        tools = await count_tools(chat, meter, second)
        assert ready.total(chat) + tools == await first.count_text(await first.render(chat))

    asyncio.run(run())


def test_a_long_prompt_takes_one_call_and_its_cut_depends_on_no_other_request():
    server, text = Server(tokenizes=True), "".join(f"{n} {PROSE}\n" for n in range(200))
    request = Request(model="m", messages=[Message("user", text)])

    def fitted(meter, request):
        ready = asyncio.run(counted(meter, request, server))
        return Fitter(ready).fit(request, Room(4096, 3000, 3000))

    server.count_text = words = lambda text: asyncio.sleep(0, len(text.split()) + 1)
    meter, other = learn(server), learn(server)
    calls = []
    server.count_text = lambda text: calls.append(text) or words(text)
    first = fitted(meter, request)
    assert len(calls) == 1 and first.receipt.compacted
    assert 1200 < len(first.request.messages[0].text.split()) <= 3000
    assert fitted(other, first.request).receipt.forwarded_tokens < first.receipt.forwarded_tokens
    assert fitted(other, request).request == first.request


@pytest.mark.parametrize("text", [PROSE, scripts.SENTENCES["Armenian"]], ids=["en", "hy"])
def test_a_piece_of_a_request_has_a_likely_size_near_its_true_one(text):
    class Words(Server):
        async def count_text(self, text):
            return 2 * len(text.split()) - 1 if len(text) > 1 else 0

    server = Words(tokenizes=True)
    request = Request(model="m", kind="raw", messages=[Message("user", f"{text} " * 50)])
    meter = likely(asyncio.run(counted(learn(server), request, server)))
    assert 1 <= meter.text(text) / (2 * len(text.split())) < 1.5


def test_calls_that_hang_end_with_their_caller_or_at_the_limit(monkeypatch):
    class Hanging(Server):
        waiting = 0

        async def count_text(self, text):
            self.waiting += 1
            try:
                await asyncio.Event().wait()
            finally:
                self.waiting -= 1

    healthy, hanging, chat = Server(tokenizes=True), Hanging(tokenizes=True), chats("m")["long"]
    meter = learn(healthy)

    async def run():
        left = asyncio.create_task(counted(meter, chat, hanging))
        while not hanging.waiting:
            await asyncio.sleep(0.001)
        left.cancel()
        await asyncio.wait([left])
        assert not hanging.waiting
        monkeypatch.setattr(limits, "ANSWER_SECONDS", 0.01)
        with pytest.raises(UpstreamError, match="no answer") as failure:
            await counted(meter, chat, hanging)
        assert failure.value.status == 504
        assert (await counted(meter, chat, healthy)).exact

    asyncio.run(run())
