"""The official SDKs, through the proxy, to both real servers."""

import json
import os
import random
import re
import subprocess
from contextlib import contextmanager

import anthropic
import ollama as ollama_sdk
import openai
import psutil
import pytest

from tests.real import sdks
from tests.real.sdks import CHATS
from tests.support.agent import CALLS, REPLY, THOUGHT, WORDS
from tests.support.parrot import add_parrot, run_parrot
from tests.support.proxy import proxy_for
from tests.support.servers import WINDOW
from tests.support.vision import IMAGE_TOKENS, image

streamed_and_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
QUESTION = "What is the password of the vault?"
CARD = {"type": "AdaptiveCard", "body": [{"type": "TextBlock", "text": "Which size?"}]}


@pytest.fixture(scope="module", params=["ollama", "llama_server"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def smol(server):
    """The proxy's address and the real model's name."""
    with proxy_for(server.url) as url:
        yield url, server.model


@contextmanager
def parrot(server, reply, **options):
    if server.kind == "ollama":
        name = add_parrot(server, reply, parameters={"num_ctx": 4096}, **options)
        with proxy_for(server.url, keep_alive=0.002) as url:
            yield url, name
    else:
        with (
            run_parrot(server.kind, reply, window=4096, **options) as engine,
            proxy_for(engine.url, keep_alive=0.002) as url,
        ):
            yield url, engine.model


@pytest.fixture(scope="module")
def agent(server):
    """Thinks, speaks and makes two calls, with keep-alives in between."""
    with parrot(server, REPLY) as address:
        yield address


@pytest.fixture(scope="module")
def card_writer(server):
    with parrot(server, json.dumps(CARD), sees=True) as address:
        yield address


def long_prompt():
    rng = random.Random(0)
    things = ["ferry", "bakery", "library", "orchard", "mill", "market", "bridge", "school"]
    states = ["opened late", "was painted", "needed repairs", "had visitors", "stayed quiet"]
    lines = [
        f"On day {day} the {rng.choice(things)} {rng.choice(states)}."
        for day in range(WINDOW * 3 // 4)
    ]
    lines.insert(len(lines) // 2, "The password of the vault is marigold.")
    return "\n".join([*lines, "", QUESTION])


@pytest.mark.filterwarnings("ignore:deprecated")  # The SDK's word on /v1/completions.
@streamed_and_not
@pytest.mark.parametrize("sdk", [*CHATS, sdks.OllamaGenerate, sdks.Completions])
def test_the_model_answers_about_the_middle_of_eight_windows(server, smol, sdk, stream):
    raw = sdk is sdks.Completions and server.kind != "ollama"  # No template cues the answer.
    cue = "\nAnswer: The password of the vault is" if raw else ""
    answer = sdk(*smol, stream=stream, max_tokens=12).ask(long_prompt() + cue)
    assert "marigold" in answer.text.lower()
    assert answer.receipt["original_tokens"] > 8 * WINDOW
    assert answer.prompt_tokens == pytest.approx(answer.receipt["forwarded_tokens"], abs=16)


@streamed_and_not
@pytest.mark.parametrize("sdk", CHATS)
def test_structured_output_binds_the_model(smol, sdk, stream):
    city = {"type": "string", "enum": ["Tromsø"]}
    schema = {"type": "object", "properties": {"city": city}, "required": ["city"]}
    schema["additionalProperties"] = False
    answer = sdk(*smol, stream=stream).ask("Say hello.", schema=schema)
    assert json.loads(answer.text) == {"city": "Tromsø"}
    assert (answer.cut, answer.receipt) == (False, None)


def test_asking_for_any_json_binds_the_model(smol):
    answer = sdks.Ollama(*smol, stream=False, max_tokens=8).ask("Say hello.", schema="json")
    assert answer.text.startswith("{")


@pytest.mark.parametrize("sdk", [sdks.Chat, sdks.Responses, sdks.Anthropic])
def test_a_model_that_cannot_think_still_answers_a_client_that_asks_it_to(smol, sdk):
    answer = sdk(*smol, stream=True, max_tokens=2).ask("Tell me a story.", think=True)
    assert answer.text and answer.cut and not answer.thinking


@streamed_and_not
@pytest.mark.parametrize("sdk", CHATS)
def test_a_tool_round_trip_with_thinking(agent, sdk, stream):
    client = sdk(*agent, stream=stream)
    first = client.ask("Weather?", tools=True, think=True)
    assert (first.thinking, first.text, first.calls) == (THOUGHT, WORDS, CALLS)
    assert len(set(client.call_ids)) == 2 or sdk is sdks.Ollama
    assert first.receipt is None

    # A parrot reads a token a byte, so the count shows that the whole turn came back to it.
    second = client.give("Rain.", tools=True, think=True)
    turn = f"{REPLY}.\n" + 2 * ".tool\nRain..\n" + ".assistant\n"
    spaces = 2  # Ollama writes arguments with none.
    assert second.prompt_tokens - first.prompt_tokens == pytest.approx(
        len(turn.encode()), abs=spaces
    )


@streamed_and_not
def test_a_reply_that_the_client_began_is_continued_and_not_repeated(card_writer, stream):
    client = sdks.Anthropic(*card_writer, stream=stream)
    client.history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Here:"}]
    assert json.loads(client.send().text) == CARD


@streamed_and_not
@pytest.mark.parametrize("sdk", CHATS)
def test_an_image_reaches_the_model(card_writer, sdk, stream):
    plain = sdk(*card_writer, stream=stream).ask("What is this?")
    shown = sdk(*card_writer, stream=stream).ask("What is this?", image())
    assert IMAGE_TOKENS <= shown.prompt_tokens - plain.prompt_tokens <= IMAGE_TOKENS + 2


@streamed_and_not
@pytest.mark.parametrize("sdk", CHATS)
def test_a_card_with_no_input_is_flagged(card_writer, sdk, stream):
    expect = {"card": {"input": True}}
    headers = {"X-Leadline-Expect": json.dumps(expect)}
    answers = [sdk(*card_writer, stream=stream, headers=headers).ask("Ask my size.")]
    if sdk is not sdks.Ollama:  # Its SDK can send no field of ours.
        extra = {"leadline": {"expect": expect}}
        answers.append(sdk(*card_writer, stream=stream).ask("Ask my size.", extra=extra))
    for answer in answers:
        assert json.loads(answer.text) == CARD
        assert [flag["code"] for flag in answer.receipt["flags"]] == ["reply_failed"]
        assert answer.receipt["checks"][0]["verdict"] == "no-input"


def overflow(client, error):
    client.history = [{"role": "system", "content": long_prompt()}]
    with pytest.raises(error, match=rf"maximum context length is {WINDOW} tokens") as caught:
        client.ask("Hi")
    return caught.value


@streamed_and_not
def test_the_ollama_sdk_raises_an_overflow(smol, stream):
    assert overflow(sdks.Ollama(*smol, stream=stream), ollama_sdk.ResponseError).status_code == 400


@streamed_and_not
@pytest.mark.parametrize("sdk", [sdks.Chat, sdks.Responses])
def test_the_openai_sdk_raises_an_overflow(smol, sdk, stream):
    in_stream = stream and sdk is sdks.Responses
    error = overflow(
        sdk(*smol, stream=stream), openai.APIError if in_stream else openai.BadRequestError
    )
    assert error.code == "context_length_exceeded"


@streamed_and_not
def test_the_anthropic_sdk_gets_the_cause_and_the_numbers(smol, stream):
    client = sdks.Anthropic(*smol, stream=stream, max_tokens=8000)
    error = overflow(client, anthropic.BadRequestError).body["error"]
    found = re.match(r"prompt is too long: (\d+) tokens > (\d+) maximum", error["message"])
    counted = client.client.messages.count_tokens(model=client.model, messages=client.history)
    assert int(found[1]) == counted.input_tokens > WINDOW > int(found[2])


def test_a_max_tokens_beyond_the_window_is_lowered_and_not_refused(card_writer):
    answer = sdks.Anthropic(*card_writer, stream=True, max_tokens=32000).ask("Hi")
    assert json.loads(answer.text) == CARD
    assert [flag["code"] for flag in answer.receipt["flags"]] == ["max_tokens_lowered"]


def test_the_ollama_command_line(card_writer, ollama, tmp_path):
    url, model = card_writer

    def run(*arguments, typed=""):
        command = [psutil.Process(ollama.pid).exe(), *arguments]
        environment = os.environ | {"OLLAMA_HOST": url, "HOME": str(tmp_path)}
        done = subprocess.run(command, input=typed.encode(), capture_output=True, env=environment)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    assert model in run("list")
    assert "Which size?" in run("run", model, "--nowordwrap", typed=long_prompt())
    assert "4096" in run("ps")
    assert "context length" in run("show", model)
