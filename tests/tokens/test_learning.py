"""Learning from a stand-in server, for the faults and gaps that real ones don't show on demand."""

import asyncio

import pytest

from leadline.backends.counting import count_tools
from leadline.conversation import Message, Request, UpstreamError
from leadline.tokens.vocabulary import Vocabulary
from tests.tokens import small
from tests.tokens.chats import chats
from tests.tokens.standin import Server, learn

CHATS = chats("m")


def sizes(meter, server, chat):
    """Leadline's count and the stand-in's."""

    async def both():
        truth = Server()
        truth.vocabulary = server.vocabulary
        ours = meter.total(chat) + await count_tools(chat, meter, server)
        return ours, await truth.count_text(await truth.render(chat))

    return asyncio.run(both())


@pytest.mark.parametrize("name", CHATS)
def test_a_template_of_no_known_family_is_learned(name):
    server = Server()
    meter = learn(server, small.metadata())
    ours, theirs = sizes(meter, server, CHATS[name])
    assert meter.exact and not meter.remote
    assert ours == theirs


def test_the_servers_split_wins_over_the_files():
    server = Server("llama-bpe")
    meter = learn(server, small.metadata("default"))
    text = "1234 the end.\n\nit's 1000"
    assert meter.exact
    assert meter.text(text) == server.vocabulary.count(text)
    assert meter.text(text) != Vocabulary(small.metadata("default")).count(text)


@pytest.mark.parametrize(("factor", "near"), [(1.015, True), (1.5, False)])
def test_a_vocabulary_that_disagrees_with_the_server_is_not_called_exact(factor, near):
    class Other(Server):
        async def count_text(self, text):
            return round(await super().count_text(text) * factor) if len(text) > 1 else 2

    meter = learn(Other("falcon"), small.metadata())
    assert not meter.exact
    assert (meter.text("the " * 100) == 101) == near


@pytest.mark.parametrize("metadata", [None, {}, {"tokenizer.ggml.model": "rwkv"}])
def test_with_no_vocabulary_and_no_route_the_count_is_the_bound(metadata):
    meter = learn(Server(), metadata)
    assert not meter.exact and not meter.remote
    assert meter.message(Message("user", "word " * 100)) > 100


def test_a_server_that_cannot_render_gets_cautious_costs():
    class Blind(Server):
        async def render(self, request):
            return None

    server = Blind()
    meter = learn(server, small.metadata())
    assert not meter.exact
    for name in ("one line", "tools", "small calls", "past loop"):
        ours, theirs = sizes(meter, server, CHATS[name])
        assert ours >= theirs


def test_a_rejected_sample_leaves_the_rest_exact_and_a_fault_is_raised():
    class Strict(Server):
        status = 400

        async def render(self, request):
            if any(m.role in ("system", "tool") for m in request.messages):
                raise UpstreamError("no", self.status)
            return await super().render(request)

    server = Strict()
    ours, theirs = sizes(learn(server, small.metadata()), server, CHATS["short messages"])
    assert ours == theirs
    server.status = 503
    with pytest.raises(UpstreamError):
        learn(server, small.metadata())


def test_a_vocabulary_whose_merges_no_sample_uses_is_learned():
    metadata, server = small.metadata(), Server()
    metadata["tokenizer.ggml.tokens"][256] = "qq"
    metadata["tokenizer.ggml.merges"] = ["q q"]
    server.vocabulary = Vocabulary(metadata)
    meter = learn(server, metadata)
    assert meter.exact and meter.text("qq") == 1


def test_samples_fit_a_tiny_window():
    server = Server()
    server.window = 32
    assert learn(server, small.metadata()).exact
    assert max(1 + server.vocabulary.count(text) for text in server.counted) < 32


def test_a_raw_prompt_costs_its_text_and_the_bos():
    raw = Request(model="m", kind="raw", messages=[Message("user", "the")])
    assert learn(Server(), small.metadata()).total(raw) == 2
