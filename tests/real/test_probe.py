"""The probe on real servers. Parrots stand in where only the server's behaviour matters."""

import json

import pytest

from tests.support.parrot import add_parrot, parrot_gguf, run_parrot, tool_call
from tests.support.probing import echo_suite, leadline, probe, stored


@pytest.fixture(scope="module", params=["ollama", "llama.cpp"])
def parrot(request):
    with run_parrot(request.param, tool_call("set_timer", minutes=10), window=6144) as engine:
        yield engine


@pytest.mark.parametrize("suite", ["recall", "tools", "cards", "agent"])
def test_every_suite_arrives_whole_at_its_depth(parrot, suite):
    result = probe(
        parrot, "--suite", suite, "--cases", 2, "-k", 1, "--depths", 4700, "--max-tokens", 64
    )
    [depth] = result["depths"]
    assert (depth["cases"], depth["unscored"], result["window"]) == (2, {}, 6144)
    assert 4500 < depth["prompt_tokens"] <= 4700
    assert (result["first_call_seconds"] is not None) == (parrot.kind == "ollama")
    steps = [step for attempt in stored(result["run"]).attempts for step in attempt.steps]
    assert all(abs(step.sent_tokens - step.usage.prompt_tokens) <= 16 for step in steps)


def test_ollama_without_tools_points_to_prompted_mode(ollama):
    name = add_parrot(ollama, "Hi.", name="toolless", template="{{ .Prompt }}")
    result = leadline("probe", "--upstream", ollama.url, "--model", name, "--suite", "tools")
    assert (result.exit_code, "--mode prompted" in result.stderr) == (2, True)


def test_the_servers_cache_does_most_of_the_work():
    with run_parrot("llama.cpp", "Hello there.", window=4096) as engine:
        result = probe(engine, "--suite", "cards", "--cases", 25, "--depths", "2000,3000")
    assert result["sent_per_evaluated"] >= 15


@pytest.mark.parametrize("kind", ["ollama", "llama.cpp"])
def test_each_kv_cache_type_takes_effect(kind, tmp_path, monkeypatch):
    monkeypatch.setenv("LEADLINE_THREADS", "1")
    result = leadline(
        *("probe", "--engine", kind, "--model", parrot_gguf("Hello there."), "--num-ctx", 4096),
        *("--kv-cache", "f16,q8_0", "--suite", echo_suite(tmp_path, 1), "--depths", 400, "--json"),
    )
    full, eighth = json.loads(result.stdout)
    assert (full["kv_cache"], eighth["kv_cache"], eighth["notes"]) == ("f16", "q8_0", [])
    assert eighth["kv_bytes"] / full["kv_bytes"] == pytest.approx(8.5 / 16, abs=0.03)
    assert full["digest"] == eighth["digest"]  # Or no profile would outlast its engine.
    assert full["memory_bytes"] > full["kv_bytes"]
