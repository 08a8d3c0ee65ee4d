"""Leadline's count of a prompt beside the server's own."""

import asyncio
from uuid import uuid4

import pytest
from msgspec.structs import replace

from leadline.backends import connect
from leadline.backends.counting import Source, learn_template
from leadline.conversation import Request, UpstreamError
from leadline.engine.ollama import weights_path
from leadline.guard import Guard
from leadline.tokens.gguf import read_metadata
from tests.support.servers import add_to_ollama, run_server
from tests.support.tap import tapped
from tests.support.toy import FAMILIES, cached, run_toy, toy_gguf, write_chain
from tests.tokens import scripts
from tests.tokens.chats import chats

GO_TEMPLATE = """{{ range .Tools }}{{ json . }}
{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ range .ToolCalls }}<tool_call>{"name": "{{ .Function.Name }}", \
"arguments": {{ .Function.Arguments }}}</tool_call>{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
REJECTS = {"google-gemma-2-2b-it": 10, "meta-llama-Llama-3.1-8B-Instruct": 1}
"""Gemma 2 takes no tool results, and Llama 3.1 no parallel calls."""


async def evaluated(backend, chat):
    return (await backend.complete(replace(chat, max_tokens=1))).usage.prompt_tokens


async def tokenized(backend, chat):
    server = backend.counting(chat, 0)
    return await server.count_text(await server.render(chat))


def compare(url, model, truth, names=None):
    """Leadline's count and the server's, for each chat that the template accepts."""

    async def run():
        counts = {}
        async with connect(url) as backend:
            for name, chat in chats(model).items():
                if names and name not in names:
                    continue
                meter = (await backend.model(chat)).meter
                assert meter.exact and not meter.remote
                try:
                    theirs = await truth(backend, chat)
                except UpstreamError as error:
                    assert error.status == 400
                    continue
                counts[name] = (meter.total(chat) + await backend.tool_tokens(chat), theirs)
        return counts

    counts = asyncio.run(run())
    print(len(counts), "chats; differences:", {k: v for k, v in counts.items() if v[0] != v[1]})
    assert {k: (a, b) for k, (a, b) in counts.items() if abs(a - b) > max(16, 0.03 * b)} == {}
    return counts


@pytest.mark.parametrize("template", FAMILIES)
def test_llama_server_under_each_template(test_data, template):
    with run_toy(test_data, FAMILIES[template], template) as engine:
        counts = compare(engine.url, engine.model, tokenized)
    assert len(counts) == len(chats("")) - REJECTS.get(template, 0)


@pytest.mark.parametrize("kind", ["ollama", "llama_server"])
def test_a_real_model_evaluates_what_was_counted(request, kind):
    engine = request.getfixturevalue(kind)
    assert len(compare(engine.url, engine.model, evaluated, ["one line", "past thinking"])) == 2


def test_a_vocabulary_that_is_out_of_reach_is_read_from_the_server(llama_server):
    async def run():
        async with connect(llama_server.url) as backend:
            server = backend.counting(Request(model=llama_server.model), 1024)
            meter = (await learn_template(Source(llama_server.model, uuid4().hex), server)).meter
            assert meter.exact and not meter.remote
            for text in scripts.SENTENCES.values():
                assert meter.text(text) == await server.count_text(text)
            chat = chats(llama_server.model)["code"]
            assert meter.total(chat) == await tokenized(backend, chat)

    asyncio.run(run())


def get_ready(url, model):
    """The routes that are called to get ready, and those for a first request's facts after it."""

    async def run(tap):
        async with connect(tap.url) as backend:
            await Guard(backend).get_ready(None)
            early = len(tap.requests)
            assert (await backend.model(Request(model=model))).meter.exact
        paths = [path for path, _, _ in tap.requests]
        return paths[:early], paths[early:]

    with tapped(url) as tap:
        return asyncio.run(run(tap))


def test_a_loaded_model_is_learned_before_its_first_request(llama_server):
    early, late = get_ready(llama_server.url, llama_server.model)
    assert "/apply-template" in early and not {"/apply-template", "/tokenize"} & set(late)


def test_getting_ready_never_calls_ollamas_model_and_a_seen_one_needs_one_render(ollama):
    get_ready(ollama.url, ollama.model)
    early, late = get_ready(ollama.url, ollama.model)
    assert not {"/api/chat", "/api/generate"} & set(early)
    assert sum(path in ("/api/chat", "/api/generate") for path in late) == 2  # One is the load.


def test_ollamas_own_engine_with_a_modelfiles_system_text_and_messages(ollama):
    """Ollama's importer may name a split `default`, which its two engines read differently."""
    metadata = read_metadata(weights_path(ollama, ollama.model))
    keys = {key: value for key, value in metadata.items() if key.startswith("tokenizer.ggml.")}
    keys["tokenizer.ggml.pre"] = "default"
    chain = [keys["tokenizer.ggml.tokens"].index("ok"), keys["tokenizer.ggml.eos_token_id"]]
    toy = cached("toy-default-split", chain, lambda path: write_chain(path, keys, chain))
    examples = [{"role": role, "content": "Ahoy there. " * 20} for role in ("user", "assistant")]
    with run_server("ollama", None, window=4096, environment={"OLLAMA_NEW_ENGINE": "1"}) as engine:
        fields = {"system": "You are a pilot. " * 20, "messages": examples}
        name = add_to_ollama(engine, "pilot", toy, template=GO_TEMPLATE, **fields)
        names = ["one line", "system", "short messages", "code", "tools", "code calls"]
        assert len(compare(engine.url, name, evaluated, names)) == len(names)


def test_ollama_with_a_built_in_renderer(test_data):
    with run_server("ollama", None, window=4096) as engine:
        toy = toy_gguf(test_data, "qwen35")
        name = add_to_ollama(engine, "qwen", toy, renderer="qwen3.5", parser="qwen3.5")
        assert len(compare(engine.url, name, evaluated)) == len(chats(""))
