"""The command, on real servers."""

import re

import psutil
import pytest
from click.testing import CliRunner

from leadline.cli import main
from leadline.demo.story import QUESTIONS, conversation
from tests.support.parrot import add_parrot, run_parrot
from tests.support.servers import threads
from tests.support.tap import tapped


def demo(*arguments, status=0, **runner):
    environment = {"COLUMNS": "120", "LEADLINE_THREADS": str(threads())}
    result = CliRunner(env=environment, **runner).invoke(main, ["demo", *arguments])
    assert result.exit_code == status, result.output
    return result.output


def scores(output):
    return {name.strip(): int(n) for name, n in re.findall(r"^(.+?)  (\d) of 4", output, re.M)}


@pytest.mark.server
def test_the_real_model_loses_the_facts_alone_and_finds_them_through_leadline():
    before = psutil.Process().children(recursive=True)
    output = demo()
    assert scores(output) == {
        "Ollama alone": 0,
        "Leadline, marker alone": 1,
        "Leadline, with recall": 4,
    }
    assert "HTTP 200, having read" in output
    receipt = re.search(r"(.*) sent - (.*) evicted \+ (.*) recalled \+ (.*) of .*= (\S+)", output)
    sent, evicted, recalled, marker, forwarded = (int(n.replace(",", "")) for n in receipt.groups())
    assert sent > 8000 and sent - evicted + recalled + marker == forwarded
    assert set(psutil.Process().children(recursive=True)) <= set(before)


def test_llama_server_alone_refuses_and_the_score_is_whatever_the_model_earned():
    with run_parrot("llama.cpp", "A teapot.") as engine:
        output = demo("--upstream", engine.url)
        assert "drop --num-ctx" in demo("--upstream", engine.url, "--num-ctx", "600", status=1)
    assert list(scores(output).values()) == [0, 1, 1]
    assert output.count("HTTP 400: no reply") == 4
    assert "exceeds the available context size" in output


def test_summarize_adds_a_row_whose_prompt_holds_the_digest():
    with run_parrot("llama.cpp", "A digest.") as engine, tapped(engine.url) as tap:
        output = demo("--upstream", tap.url, "--summarize", engine.model)
    asked = [body for body in tap.sent if QUESTIONS[0].text in body["messages"][-1]["content"]]
    assert ["A digest." in str(body) for body in asked] == [False, False, True, False]
    assert "Leadline, with digest" in scores(output)


def test_a_models_words_stay_text_even_on_an_ascii_terminal(ollama):
    name = add_parrot(ollama, "[red]\x1b[2J海")
    output = demo("--upstream", ollama.url, "--model", name, charset="ascii")
    assert output.count(r"[red]\x1b[2J\u6d77") == 12
    assert "\x1b" not in output


def test_a_large_window_is_lowered_for_speed(ollama):
    name = add_parrot(ollama, "No.", parameters={"num_ctx": 32768})
    output = demo("--upstream", ollama.url, "--model", name)
    assert "4,096 tokens (down from 32,768, for speed)" in output
    assert set(scores(output).values()) == {0}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--model", "absent"], "model 'absent' not found"),
        (["--summarize", "absent"], "model 'absent' not found"),
        (["--num-ctx", "100"], "needs a window of 512 tokens"),
    ],
)
def test_a_wrong_choice_is_named(ollama, arguments, words):
    name = add_parrot(ollama, "No.")
    assert words in demo("--upstream", ollama.url, "--model", name, *arguments, status=1)


def test_an_engine_and_an_upstream_are_not_both_taken():
    assert "Give one" in demo("--engine", "ollama", "--upstream", "localhost:0", status=2)


@pytest.mark.parametrize("size", [8192, 65536])
def test_each_answer_is_in_the_story_once_and_where_it_is_said_to_be(size):
    text = "\n".join(message.text for message in conversation(size, len))
    assert len(text) == pytest.approx(size, rel=0.1)
    for question in QUESTIONS:
        assert text.lower().count(question.answer.lower()) == 1
        assert text.index(question.answer) / len(text) == pytest.approx(question.place, abs=0.05)
