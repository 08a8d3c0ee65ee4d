"""`--embed-model` and `--summarize` on real servers."""

import pytest

from tests.fit.chats import prose
from tests.proxy.stack import codes, stack_on, user
from tests.support.embedder import add_embedder
from tests.support.parrot import run_parrot

FACT = "My physician is Mrs Okafor at the clinic."


@pytest.fixture(scope="module")
def parrot():
    with run_parrot("ollama", "All is well.", window=2048) as engine:
        yield engine


def asking(question):
    messages = [user("Go through the records.")]
    for n in range(20):
        said = FACT if n == 6 else prose(25, n)
        messages += [{"role": "assistant", "content": said}, user(prose(20, -n))]
    return [*messages[:-1], user(question)]


def test_embeddings_recall_what_shares_no_word_with_the_question(parrot):
    messages = asking("Which doctor treats me?")
    with stack_on(parrot) as stack:
        stack.chat(messages)
        assert FACT not in str(stack.tap.sent)
    with stack_on(parrot, embed_model=add_embedder(parrot)) as stack:
        assert codes(stack.chat(messages)) == ["embeddings_used"]
        assert FACT in stack.tap.sent[-1]["messages"][-1]["content"]
        stack.tap.requests.clear()
        stack.chat(asking("Who gives me medical care?"))
        [embedded] = [data for path, _, data in stack.tap.requests if path == "/api/embed"]
        assert b'"input":["Who gives me medical care?"]' in embedded


def test_without_its_embedder_recall_goes_by_words(parrot):
    with stack_on(parrot, embed_model="absent") as stack:
        assert codes(stack.chat(asking("Who is my physician?"))) == ["embeddings_failed"]
        assert FACT in stack.tap.sent[-1]["messages"][-1]["content"]


def test_a_model_summarises_for_itself_without_being_reloaded(parrot):
    options = {"num_ctx": 1536, "num_batch": 128, "stop": ["never"]}
    with stack_on(parrot, summarize=parrot.model) as stack:
        reply = stack.chat(asking("What happened?"), "/api/chat", options=options)
    *summaries, sent = stack.tap.sent
    assert codes(reply) == ["digest_added"] and len(summaries) > 2
    assert "left out:]\nAll is well.\n" in sent["messages"][0]["content"]
    for body in summaries:
        assert (body["options"]["num_ctx"], body["options"]["num_batch"]) == (1536, 128)
        assert "stop" not in body["options"]
