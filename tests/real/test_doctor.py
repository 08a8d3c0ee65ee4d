"""`leadline doctor` on real servers, well and badly configured."""

import json
import os
import re
import shutil
import socket
from datetime import UTC, datetime

import pytest

from leadline.doctor import host, variables
from leadline.engine.process import call
from tests.doctor.run import leadline, report_of
from tests.support.parrot import add_parrot, parrot_gguf, run_parrot, thinking
from tests.support.servers import run_server

NO_TOOLS = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfor %}"
SENTENCE = "The tide turns at noon, and the bar is passable for two hours either side of it. "


@pytest.fixture(autouse=True)
def _nothing_of_this_machines(monkeypatch):
    monkeypatch.setattr(variables, "unit_settings", dict)
    monkeypatch.setattr(host, "ollama_service_log", str)
    monkeypatch.setattr("leadline.doctor.examine.find_gpus", list)
    for name in host.own_settings(os.environ):
        monkeypatch.delenv(name)


def doctor(engine, *arguments, **environment):
    report = report_of("doctor", "--upstream", engine.url, *arguments, **environment)
    checks = {part: {o["check"] for o in report[part]} for part in ("passed", "unchecked")}
    return (
        report | checks | {"findings": {finding["id"]: finding for finding in report["findings"]}}
    )


def loaded(engine):
    return {m["name"]: m for m in json.loads(call(engine.url, "/api/ps"))["models"]}


def test_ollama_truncates_ignores_num_ctx_and_takes_one_request_at_a_time():
    with run_server("ollama", window=256, environment={"OLLAMA_NUM_CTX": "8192"}) as engine:
        report = doctor(engine, "--model", engine.model, OLLAMA_NUM_CTX="8192")
        assert not loaded(engine)
        listed = set(re.findall(r"OLLAMA_(\w+):", engine.log_path.read_text("utf-8")))
    assert len(listed) > 15 and listed <= variables.KNOWN
    findings = report["findings"]
    assert list(findings) == ["silent-truncation", "unknown-variable", "serial-handling"]
    cut = findings["silent-truncation"]["evidence"]
    fates = {
        name: [cut[name][p] for p in ("system", "start", "end")] for name in cut if " " in name
    }
    assert fates == {
        "long message": ["lost", "lost", "kept"],
        "long chat": ["kept", "lost", "kept"],
    }
    assert cut["long message"]["read_tokens"] == 256
    assert findings["unknown-variable"]["evidence"] == {
        "name": "OLLAMA_NUM_CTX",
        "set_in": ["doctor's environment", "the server's environment"],
        "right_name": "OLLAMA_CONTEXT_LENGTH",
    }
    assert findings["serial-handling"]["evidence"] == {"configured": None, "sent": 4, "measured": 1}
    assert list(report["window"].values()) == [256, "OLLAMA_CONTEXT_LENGTH", 256, 8192]
    assert report["passed"] >= {"window", "placement", "tools", "thinking"}


def test_a_well_configured_llama_server_has_no_findings():
    arguments = ["--parallel", "2", "--verbosity", "4"]
    with run_server("llama.cpp", window=512, arguments=arguments) as engine:
        report = doctor(engine, "--fail-on", "info", OLLAMA_NUM_CTX="8192")
    assert not report["findings"] and not report["unchecked"] and len(report["passed"]) == 7


def test_a_badly_configured_llama_server():
    flags = ["--no-cache-prompt", "--context-shift", "--parallel", "-1"]
    with run_parrot("llama.cpp", "Yes.", template=NO_TOOLS, arguments=flags) as engine:
        report = doctor(engine)
        shown = leadline("doctor", "--upstream", engine.url, "--fail-on", "error")
        refused = leadline("doctor", "--upstream", engine.url, "--num-ctx", "4096")
    assert {name: finding["severity"] for name, finding in report["findings"].items()} == {
        "template-without-tools": "error",
        "context-shift": "warning",
        "prompt-cache-not-reused": "warning",
        "shared-window": "info",
    }
    assert report["unchecked"] == {"placement", "parallelism"}
    assert shown.exit_code == 10 and re.search("not checked +placement", shown.stdout)
    assert refused.exit_code == 1 and "fixes its window at launch" in refused.stderr


def test_a_router_gets_back_the_model_that_it_had(tmp_path):
    for name in ("first", "second"):
        shutil.copy(parrot_gguf("Yes."), tmp_path / f"{name}.gguf")
    flags = ["--models-dir", str(tmp_path), "--models-max", "1"]
    with run_server("llama.cpp", None, arguments=flags) as engine:
        call(engine.url, "/tokenize", {"model": "first", "content": "a"})
        report = doctor(engine, "--model", "second")
        models = json.loads(call(engine.url, "/v1/models"))["data"]
    assert list(report["window"].values())[:3] == [1024, "--ctx-size", 1024]
    states = {model["id"]: model["status"]["value"] for model in models}
    assert (states["first"], states["second"]) == ("loaded", "unloaded")


@pytest.fixture(scope="module")
def one_at_a_time():
    """An Ollama that has room for one model."""
    environment = {"OLLAMA_MAX_LOADED_MODELS": "1"}
    with run_server("ollama", None, window=None, environment=environment) as engine:
        add_parrot(engine, "Yes.", name="plain", template="{{ .Prompt }}")
        add_parrot(engine, thinking(SENTENCE * 12) + "42", name="thinker")
        yield engine


def test_a_thinker_is_examined_and_the_model_that_it_displaced_comes_back(one_at_a_time):
    load = {"model": "plain", "keep_alive": -1, "options": {"num_ctx": 777}}
    call(one_at_a_time.url, "/api/generate", load)
    findings = doctor(one_at_a_time, "--model", "THINKER")["findings"]
    assert {"thinking-only-reply", "small-window"} <= findings.keys()
    # Nothing in a prompt moves a parrot's probabilities, so its parts' fates can't be told.
    assert findings["silent-truncation"]["evidence"]["long chat"]["start"] == "unknown"
    [(name, model)] = loaded(one_at_a_time).items()
    assert (name, model["context_length"]) == ("plain:latest", 777)
    assert (datetime.fromisoformat(model["expires_at"]) - datetime.now(UTC)).days > 365


def test_a_large_window_is_overflowed_at_a_smaller_one_and_restored(one_at_a_time):
    call(one_at_a_time.url, "/api/generate", {"model": "plain", "options": {"num_ctx": 9000}})
    arguments = ("--upstream", one_at_a_time.url, "--num-ctx", 9000, "--json")
    result = leadline("doctor", *arguments)
    findings = {finding["id"]: finding for finding in json.loads(result.stdout)["findings"]}
    assert findings["silent-truncation"]["evidence"]["window"] == 2048
    assert findings["template-without-tools"]["severity"] == "info"
    assert "with a window of 2,048" in result.stderr
    assert loaded(one_at_a_time)["plain:latest"]["context_length"] == 9000


@pytest.mark.parametrize("command", ["doctor", "capacity"])
def test_an_unknown_model_and_a_dead_server(one_at_a_time, command):
    result = leadline(command, "--upstream", one_at_a_time.url, "--model", "absent")
    assert result.exit_code == 1 and "thinker:latest" in result.stderr
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = leadline(command, "--upstream", f"127.0.0.1:{deaf.getsockname()[1]}")
    assert result.exit_code == 1 and "No server answers" in result.stderr


@pytest.mark.parametrize(
    ("attention", "flags", "named"),
    [
        ("sliding", [], ["--swa-full"]),
        ("sliding", ["--swa-full"], []),
        ("hybrid", ["--ctx-checkpoints", "2"], ["--ctx-checkpoints"]),
    ],
)
def test_flags_that_would_keep_more_of_the_cache_are_named(attention, flags, named):
    with run_parrot("llama.cpp", "Yes.", attention=attention, arguments=flags) as engine:
        finding = doctor(engine)["findings"].get("resumes-from-checkpoints", {})
    assert re.findall(r"--[\w-]+", finding.get("fix", "")) == named
