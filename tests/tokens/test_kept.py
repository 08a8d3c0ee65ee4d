"""What a second start learns again."""

import pytest

from leadline.backends.counting.kept import Shelf
from tests.tokens import small
from tests.tokens.chats import chats
from tests.tokens.standin import Server, learn


def totals(meter):
    return meter.exact, [meter.total(chat) for chat in chats("m").values()]


def test_a_model_that_was_seen_needs_one_render_and_no_vocabulary():
    first, again = learn(Server("llama-bpe"), small.metadata("default"), "seen"), Server()
    assert totals(learn(again, None, "seen")) == totals(first)
    assert (len(again.rendered), again.counted) == (1, [])


def test_a_changed_template_is_learned_again():
    class Wordy(Server):
        async def render(self, request):
            return "Today is Monday. " + await super().render(request)

    learn(Server(), small.metadata(), "changed")
    assert totals(learn(Wordy(), None, "changed")) == totals(learn(Wordy(), small.metadata()))


def test_a_changed_tokenizer_is_learned_again():
    learn(Server("falcon", tokenizes=True), small.metadata(), "swapped")
    server, text = Server("llama-bpe", tokenizes=True), "1234 the end.\n\nit's 1000"
    assert learn(server, small.metadata(), "swapped").text(text) == server.vocabulary.count(text)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"the", b"eht")]
)
def test_damaged_files_are_replaced(cache, damage):
    first = totals(learn(Server(), small.metadata(), "damaged"))
    for path in cache.glob("*/*"):
        path.write_bytes(damage(path.read_bytes()))
    assert totals(learn(Server(), small.metadata(), "damaged")) == first
    assert totals(learn(Server(), None, "damaged")) == first


def test_a_cache_folder_that_cannot_be_made_costs_only_time(cache):
    cache.write_text("A file stands in its place.")
    assert learn(Server(), small.metadata()).exact


def test_the_folder_stays_bounded(cache):
    shelf = Shelf("numbers", int)
    for number in range(50):
        shelf.put(str(number), number)
    assert len(list(cache.glob("numbers/*"))) == 32
