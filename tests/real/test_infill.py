"""Fill-in-the-middle on both real servers, with a toy that has Qwen's special tokens for it."""

import json

import gguf
import pytest

from leadline.tokens.gguf import read_metadata
from tests.backends.using import receipt, through
from tests.proxy.stack import client
from tests.support.parrot import parrot_gguf, run_parrot
from tests.support.servers import run_server
from tests.support.tap import tapped
from tests.support.toy import cached, write_chain

MARKERS = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|repo_name|>", "<|file_sep|>"]
TEMPLATES = {
    "ollama": "{{ if .Suffix }}<|file_sep|>main.py\n<|fim_prefix|>{{ .Prompt }}<|fim_suffix|>"
    "{{ .Suffix }}<|fim_middle|>{{ else }}{{ .Prompt }}{{ end }}",
    "llama.cpp": None,
}
ROUTES = ["/api/generate", "/v1/completions"]
BEFORE = "".join(f"before_{line} = {line}\n" for line in range(200)) + "total = "
AFTER = "".join(f"\nafter_{line} = {line}" for line in range(200))


def infill_gguf():
    metadata = read_metadata(parrot_gguf("pass"))
    tokenizer = {key: value for key, value in metadata.items() if key.startswith("tokenizer.")}
    tokens = tokenizer["tokenizer.ggml.tokens"] = [*tokenizer["tokenizer.ggml.tokens"], *MARKERS]
    types = [*tokenizer["tokenizer.ggml.token_type"], *[int(gguf.TokenType.CONTROL)] * len(MARKERS)]
    tokenizer["tokenizer.ggml.token_type"] = types
    chain = [tokens.index("pass"), tokenizer["tokenizer.ggml.eos_token_id"]]
    return cached("infill", tokenizer, lambda path: write_chain(path, tokenizer, chain))


@pytest.fixture(scope="module", params=TEMPLATES)
def server(request):
    # llama-server names a repository and a file only if its window is larger than its batch.
    kind, arguments = request.param, ["--batch-size", "256"] * (request.param == "llama.cpp")
    with run_server(kind, infill_gguf(), template=TEMPLATES[kind], arguments=arguments) as engine:
        yield engine


@pytest.fixture(scope="module")
def tap(server):
    with tapped(server.url) as tap:
        yield tap


@pytest.fixture(scope="module")
def fill(server, tap):
    def fill(route, prompt, suffix, **fields):
        body = {"model": server.model, "prompt": prompt, "suffix": suffix, "stream": False}
        return stack.http.post(route, json=body | fields)

    with through(tap) as stack:
        yield fill


def said_and_read(response):
    body = response.raise_for_status().json()
    if "choices" in body:
        return body["choices"][0]["text"], body["usage"]["prompt_tokens"]
    return body["response"], body["prompt_eval_count"]


@pytest.mark.parametrize("route", ROUTES)
def test_the_model_reads_what_the_servers_own_route_would_give_it(server, fill, route):
    before, after = "def f():\n    ", "\nprint(f())"
    with client(server.url) as http:
        if server.kind == "ollama":
            body = {"model": server.model, "prompt": before, "suffix": after, "stream": False}
            own = http.post("/api/generate", json=body).json()["prompt_eval_count"]
        else:
            body = {"input_prefix": before, "input_suffix": after}
            own = http.post("/infill", json=body).json()["tokens_evaluated"]
    assert said_and_read(fill(route, before, after)) == ("pass", own)


@pytest.mark.parametrize("route", ROUTES)
def test_a_long_file_keeps_the_text_nearest_the_cursor(tap, fill, route):
    response = fill(route, BEFORE, AFTER)
    assert said_and_read(response) == ("pass", receipt(response)["forwarded_tokens"])
    sent = json.loads(tap.requests[-1][2])
    text = sent["prompt"] + "<|fim_suffix|>" * ("suffix" in sent) + sent.get("suffix", "")
    assert "before_199 = 199\ntotal = <|fim_suffix|>\nafter_0 = 0" in text
    assert "suffix" in sent or text.startswith("<|repo_name|>")
    assert "before_0 " not in text
    assert "after_199" not in text


def test_a_model_without_the_tokens_is_refused_by_name():
    with run_parrot("llama.cpp", "pass") as server, through(server) as stack:
        response = stack.http.post(
            "/v1/completions", json={"model": "x", "prompt": "a", "suffix": "b"}
        )
    assert response.status_code == 400
    assert "`suffix` can't be used" in response.text
