import json
import os
import shutil

import pytest

from leadline.engine import KINDS, EngineError, start_engine
from leadline.engine.base import Launch
from leadline.engine.process import call
from leadline.engine.programs import OLLAMA, find_program
from leadline.engine.smollm import known_model
from tests.support.parrot import parrot_gguf
from tests.support.servers import run_server


def refusal(kind, **options):
    with pytest.raises(EngineError) as caught, start_engine(kind, **options):
        pass
    return str(caught.value)


@pytest.fixture
def own_ollama(tmp_path, monkeypatch):
    """The fetched Ollama, as if the user had installed it. It has no models."""
    program = find_program(OLLAMA, Launch(isolated=True))
    monkeypatch.setenv("PATH", program.environment["PATH"])
    for name in ("HOME", "USERPROFILE", "OLLAMA_MODELS"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("OLLAMA_NO_CLOUD", "1")
    monkeypatch.setenv("LEADLINE_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        ("vllm", {}, "no engine 'vllm'. Choose ollama or llama.cpp"),
        ("ollama", {"window": 0}, "positive number of tokens"),
        ("ollama", {"kv_cache": "q5_1"}, "It has f16, q8_0, q4_0"),
        ("ollama", {"model": "absent.gguf"}, "no model file absent.gguf"),
        ("llama.cpp", {"model": "qwen3:8b"}, "Name a GGUF file, or one of SmolLM2-135M"),
        ("llama.cpp", {"model": __file__}, "is not a GGUF file"),
    ],
)
def test_a_wrong_choice_is_refused_by_name(kind, options, words):
    assert words in refusal(kind, **options)


def test_a_wrong_thread_count_is_refused(monkeypatch):
    monkeypatch.setenv("LEADLINE_THREADS", "all")
    assert "LEADLINE_THREADS must be a whole number, not 'all'" in refusal("ollama")


def test_a_cache_that_cannot_be_made_is_named(monkeypatch):
    monkeypatch.setenv("LEADLINE_CACHE", os.path.realpath(__file__))
    assert "test_start.py" in refusal("ollama", isolated=True)


def test_a_server_that_stops_at_once_gives_its_own_reason():
    message = refusal("llama.cpp", model=parrot_gguf("Y"), arguments=["--sonar"], isolated=True)
    assert "invalid argument: --sonar" in message
    assert "Its log is" in message


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_off_model_file_is_named(kind, tmp_path):
    cut = tmp_path / "half.gguf"
    cut.write_bytes(parrot_gguf("Y").read_bytes()[:2000])
    assert "half.gguf" in refusal(kind, model=cut, isolated=True)


@pytest.mark.parametrize("kind", KINDS)
def test_any_file_name_will_do_and_the_window_is_the_one_asked_for(kind, tmp_path):
    path = shutil.copy(parrot_gguf("Y"), tmp_path / "My Modèl (v2).GGUF")
    with run_server(kind, path, window=768) as engine:
        call(engine.url, "/v1/completions", {"model": engine.model, "prompt": "Hi"})
        if kind == "ollama":
            window = json.loads(call(engine.url, "/api/ps"))["models"][0]["context_length"]
        else:
            window = json.loads(call(engine.url, "/props"))["default_generation_settings"]["n_ctx"]
    assert (engine.model, window) == ("my-mod-l-v2", 768)


def test_the_users_own_ollama_is_used_and_nothing_is_fetched(own_ollama, tmp_path):
    with start_engine("ollama") as engine:
        assert engine.store is None
    assert (tmp_path / "blobs").exists()
    assert not (tmp_path / "cache" / "servers").exists()


def test_a_model_that_the_user_lacks_is_named(own_ollama):
    message = refusal("ollama", model="qwen3:8b")
    assert "can't open the model 'qwen3:8b'" in message
    assert "Its models are: none" in message


@pytest.mark.parametrize("name", ["smollm2-360m", "HuggingFaceTB/SmolLM2-360M-Instruct"])
def test_a_fetchable_model_goes_by_several_names(name):
    assert known_model(name) == "SmolLM2-360M-Instruct"
