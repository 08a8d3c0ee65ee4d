"""The embeddings guard, with all-MiniLM-L6-v2 on both real servers. It reads 512 tokens."""

import base64
import math
import struct

import ollama
import openai
import pytest

from tests.backends.using import on_backend, receipt, through
from tests.proxy.stack import client
from tests.support.embedder import EMBEDDER, add_embedder, run_embedder
from tests.support.parrot import add_parrot
from tests.support.servers import run_server
from tests.support.tap import tapped

ROUTES = ["/api/embed", "/v1/embeddings"]
SHORT = 64
"""A window that is quick to fill."""


def words(number):
    return " ".join(["apple"] * number)


@pytest.fixture(scope="module")
def on_ollama():
    with run_server("ollama", None) as engine:
        add_embedder(engine, parameters={"num_ctx": SHORT})
        yield engine


@pytest.fixture(scope="module")
def on_llama():
    with run_embedder("--batch-size", str(SHORT), "--ubatch-size", str(SHORT)) as engine:
        yield engine


@pytest.fixture(scope="module", params=["on_ollama", "on_llama"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def http(server):
    with through(server) as stack:
        yield stack.http


def embed(http, route, inputs, **fields):
    name = "prompt" if route == "/api/embeddings" else "input"
    return http.post(route, json={"model": EMBEDDER, name: inputs} | fields)


def vectors(response):
    body = response.raise_for_status().json()
    if "data" in body:
        return [row["embedding"] for row in body["data"]]
    return body["embeddings"] if "embeddings" in body else [body["embedding"]]


def direct(server, texts):
    with client(server.url) as http:
        return vectors(embed(http, "/v1/embeddings", texts))


def same(got, wanted):
    return all(math.dist(a, b) < 0.01 for a, b in zip(got, wanted, strict=True))


@pytest.mark.parametrize("route", ROUTES)
def test_what_fits_gets_the_servers_own_vectors_in_order(server, http, route):
    texts = ["A cat.", words(SHORT - 2), "", "The tide is out."]
    response = embed(http, route, texts)
    assert same(vectors(response), direct(server, texts))
    assert response.headers["X-Leadline-Compacted"] == "false"
    assert "leadline" not in response.json()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("fields", [{}, {"truncate": False}])
def test_one_token_too_many_is_refused_by_name(http, route, fields):
    response = embed(http, route, ["A cat.", "A dog.", words(SHORT - 1), "A hen."], **fields)
    assert response.status_code == 400
    assert "`input[2]`" in response.text
    assert "context_length_exceeded" in response.text


def test_ollama_by_itself_cuts_in_silence(on_ollama):
    assert same(direct(on_ollama, [words(900)]), direct(on_ollama, [words(SHORT - 2)]))


def test_an_input_with_few_bytes_and_many_tokens_is_found(http):
    response = embed(http, "/api/embed", ["international " * 40, "A cat.", "." * 100])
    assert "`input[2]`" in response.json()["error"]


@pytest.mark.parametrize("route", ROUTES)
def test_a_cut_that_was_asked_for_is_reported_and_has_no_marker(server, http, route):
    response = embed(http, route, [words(900), "A cat.", words(100) + " pear"], truncate=True)
    head = words(SHORT - 2)
    assert same(vectors(response), direct(server, [head, "A cat.", head]))
    got = receipt(response)
    assert (got["shrunk_messages"], got["forwarded_tokens"]) == ([0, 2], 2 * SHORT + 5)
    assert got["original_tokens"] - got["evicted_tokens"] == got["forwarded_tokens"]
    assert got["exact"] == (server.kind != "ollama")
    assert not got["exact"] or got["original_tokens"] == 902 + 5 + 103
    assert response.headers["X-Leadline-Compacted"] == "true"
    assert response.headers["X-Leadline-Evicted-Tokens"] == str(got["evicted_tokens"])


def test_text_that_ollama_fails_to_cut(server, http):
    text = "你好吗 é 😀 " * 400
    if server.kind == "ollama":
        with client(server.url) as ollama_itself:
            assert embed(ollama_itself, "/api/embed", text, truncate=True).status_code == 400
    got = receipt(embed(http, "/api/embed", text, truncate=True))
    assert SHORT - 4 <= got["forwarded_tokens"] <= SHORT


def test_the_observe_policy_lets_a_cut_happen_and_reports_it(server):
    with through(server, policy="observe") as stack:
        assert receipt(embed(stack.http, "/v1/embeddings", words(900)))["compacted"]


def test_the_old_route(server, http):
    route = "/api/embeddings"
    assert same(vectors(embed(http, route, "A cat.")), direct(server, ["A cat."]))
    assert "`prompt`" in embed(http, route, words(900)).json()["error"]
    assert receipt(embed(http, route, words(900), truncate=True))["compacted"]


@pytest.mark.parametrize("route", ["/embedding", "/embeddings"])
def test_llama_servers_own_routes_are_relayed_as_they_never_cut(on_llama, route):
    with through(on_llama) as stack:
        assert embed(stack.http, route, "A cat.").status_code == 200
        assert "too large to process" in embed(stack.http, route, words(900)).text


def test_the_openai_sdk(server, http):
    create = openai.OpenAI(base_url=f"{http.base_url}/v1", api_key="-").embeddings.create
    [whole] = direct(server, ["A cat."])
    reply = create(model=EMBEDDER, input="A cat.")  # It asks for base64 by default.
    assert same([reply.data[0].embedding], [whole])
    assert reply.usage.prompt_tokens == 5
    packed = create(model=EMBEDDER, input=["A cat."], dimensions=32, encoding_format="base64")
    short = struct.unpack("<32f", base64.b64decode(packed.data[0].embedding))
    assert same([short], [[value / math.hypot(*whole[:32]) for value in whole[:32]]])
    with pytest.raises(openai.BadRequestError) as refusal:
        create(model=EMBEDDER, input=words(900))
    assert refusal.value.code == "context_length_exceeded"
    assert create(model=EMBEDDER, input=words(900), extra_body={"truncate": True}).leadline


def test_the_ollama_sdk(http):
    sdk = ollama.Client(str(http.base_url))
    reply = sdk.embed(EMBEDDER, ["A cat.", "A dog."], dimensions=32)
    assert ([len(row) for row in reply.embeddings], reply.prompt_eval_count) == ([32, 32], 10)
    assert len(sdk.embeddings(EMBEDDER, "A cat.").embedding) == 384
    assert sdk.embed(EMBEDDER).embeddings == []
    with pytest.raises(ollama.ResponseError, match=r"input\[0\]"):
        sdk.embed(EMBEDDER, words(900))
    assert sdk.embed(EMBEDDER, words(900), truncate=True).prompt_eval_count == SHORT


def test_more_dimensions_than_the_model_has_are_flagged(http):
    [flag] = receipt(embed(http, "/v1/embeddings", "A cat.", dimensions=1536))["flags"]
    assert flag["code"] == "dimensions_unmet"


def test_token_ids(server, http):
    response = embed(http, "/v1/embeddings", [101, 1037, 4937, 1012, 102])
    if server.kind == "ollama":
        assert "only text" in response.json()["error"]["message"]
    else:
        assert same(vectors(response), direct(server, ["A cat."]))


@pytest.mark.parametrize("route", ROUTES)
def test_unknown_fields_reach_the_server(server, route):
    with tapped(server.url) as tap, through(tap) as stack:
        vectors(embed(stack.http, route, "A cat.", keep_alive="9m", own={"a": [1]}))
    _, _, sent = tap.requests[-1]
    assert b'"keep_alive":"9m","own":{"a":[1]}' in sent


def test_ollamas_own_reply_fields_survive(on_ollama):
    with through(on_ollama) as stack:
        assert embed(stack.http, "/api/embed", ["A cat.", "A."]).json()["total_duration"] > 0


@pytest.mark.parametrize(
    "fields",
    [
        {"input": []},
        {"input": ["a", 1]},
        {"input": {"a": 1}},
        {"dimensions": -1},
        {"encoding_format": "hex"},
        {"options": [1]},
        {"model": None},
    ],
)
def test_a_bad_request_names_its_field(http, fields):
    response = embed(http, "/v1/embeddings", "A cat.", **fields)
    assert response.status_code == 400
    assert next(iter(fields)) in response.json()["error"]["message"]


def test_a_chat_model_on_ollamas_other_runner_is_not_cut_either(on_ollama):
    name = add_parrot(on_ollama, "Hello.", parameters={"num_ctx": 256})
    with through(on_ollama) as stack:
        assert "`input[0]`" in embed(stack.http, "/api/embed", "x" * 300, model=name).text
        assert "`prompt`" in embed(stack.http, "/api/embeddings", "x" * 300, model=name).text


def test_the_library_call(server):
    got = on_backend(server, lambda backend: backend.embed(EMBEDDER, ["A cat.", "A dog."]))
    assert same(got, direct(server, ["A cat.", "A dog."]))
