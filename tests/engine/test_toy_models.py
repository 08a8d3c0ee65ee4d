"""The models that other tests rely on behave, in real servers, as their docstrings say."""

import base64
import json

import openai
import pytest

from tests.support.parrot import add_parrot, run_parrot, thinking, tool_call
from tests.support.servers import add_to_ollama
from tests.support.toy import run_toy, toy_gguf
from tests.support.vision import IMAGE_TOKENS, image

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": CITY}}


def chat(engine, model=None, content="Hello", **options):
    with openai.OpenAI(base_url=f"{engine.url}/v1", api_key="none", max_retries=0) as client:
        return client.chat.completions.create(
            model=model or engine.model, messages=[{"role": "user", "content": content}], **options
        )


@pytest.fixture(params=["ollama", "llama.cpp"])
def ask_parrot(request):
    def ask(reply, endless=False, **options):
        if request.param == "ollama":
            ollama = request.getfixturevalue("ollama")
            return chat(ollama, add_parrot(ollama, reply, endless=endless), **options).choices[0]
        with run_parrot("llama.cpp", reply, endless=endless) as engine:
            return chat(engine, **options).choices[0]

    return ask


@pytest.mark.parametrize("reply", ["", "Y", "ha" * 40 + " 海の深さ 🌊\nsounded."])
def test_a_parrot_says_its_reply(ask_parrot, reply):
    choice = ask_parrot(reply)
    assert (choice.message.content, choice.finish_reason) == (reply, "stop")


def test_the_server_parses_a_parrots_thinking_and_calls(ask_parrot):
    calls = tool_call("weather", city="Oslo") + tool_call("weather", city="Łódź")
    message = ask_parrot(thinking("Two cities.") + calls, tools=[WEATHER]).message
    assert "Two cities." in message.model_extra.values()
    assert [(c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls] == [
        ("weather", {"city": "Oslo"}),
        ("weather", {"city": "Łódź"}),
    ]


def test_a_parrots_json_passes_the_servers_grammar(ask_parrot):
    schema = {"type": "json_schema", "json_schema": {"name": "city", "schema": CITY}}
    choice = ask_parrot('{"city": "Oslo"}', response_format=schema)
    assert json.loads(choice.message.content) == {"city": "Oslo"}


def test_an_endless_parrot_runs_to_the_limit(ask_parrot):
    choice = ask_parrot("ticktock", endless=True, max_tokens=50)
    assert (choice.message.content, choice.finish_reason) == ("ticktock" * 25, "length")


@pytest.mark.parametrize("kind", ["ollama", "llama.cpp"])
def test_a_server_reads_images_through_the_toy_projector(kind):
    url = "data:image/png;base64," + base64.b64encode(image()).decode()
    parts = [{"type": "text", "text": "Hello"}, {"type": "image_url", "image_url": {"url": url}}]
    with run_parrot(kind, "A cat.", sees=True) as engine:
        without, seen = chat(engine), chat(engine, content=parts)
    assert seen.choices[0].message.content == "A cat."
    # Each server may put a line break or two between the parts.
    assert 0 <= seen.usage.prompt_tokens - without.usage.prompt_tokens - IMAGE_TOKENS <= 2


def test_a_toy_counts_with_its_familys_vocabulary(test_data, ollama):
    name = add_to_ollama(ollama, "toy", toy_gguf(test_data, "llama-bpe"), template="{{ .Prompt }}")
    reply = chat(ollama, name, "Hello world")
    assert (reply.choices[0].message.content, reply.usage.prompt_tokens) == ("ok", 3)


def test_a_toy_runs_under_a_familys_template(test_data):
    with run_toy(test_data, "qwen35", "Qwen3.5-4B", window=16384) as engine:
        reply = chat(engine, content=" word" * 10_000)
    assert reply.choices[0].message.reasoning_content == "ok"
    assert 10_000 < reply.usage.prompt_tokens < 10_020
