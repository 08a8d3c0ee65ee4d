"""`leadline launch`, with stand-ins for the agents. `benchmarks.launched` runs the real ones."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tomllib
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from leadline.launch import Launcher, find_leadline, usual_addresses
from leadline.launch.agents import AGENTS
from leadline.proxy import ProxySettings, run_proxy
from tests.support.parrot import add_parrot
from tests.support.probing import leadline
from tests.support.proxy import proxy_for
from tests.support.simulated import simulate

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are scripts")

# It writes down how it was started, and what the Leadline that it was given says of its models.
STAND_IN = """
import http.client, json, os, re, sys
seen = {"arguments": sys.argv[1:], "variables": dict(os.environ)}
if "--settings" in sys.argv:
    seen["settings"] = json.load(open(sys.argv[sys.argv.index("--settings") + 1]))
given = [os.environ.get(name, "") for name in ("ANTHROPIC_BASE_URL", "OPENCODE_CONFIG_CONTENT")]
address = re.search(r"127.0.0.1:\\d+", str(given + sys.argv))[0]
link = http.client.HTTPConnection(address)
link.request("GET", "/v1/models", headers={"X-Api-Key": "secret"})
seen |= {"url": f"http://{address}", "models": json.load(link.getresponse())["data"]}
json.dump(seen, open(os.environ["SEEN"], "w"))
sys.exit(7)
"""
ODD_NAME = 'hf.co/Ünï/a "b" $HOME:1.5'


@pytest.fixture(scope="module")
def server():
    with simulate(lambda ask: "ok", name=ODD_NAME) as server:
        yield server


@pytest.fixture(autouse=True)
def seen(tmp_path, monkeypatch, server):
    """Puts the stand-ins on the PATH, and gives a function for what the last one saw."""
    for name in (*AGENTS, "other"):
        (tmp_path / name).write_text(f"#!{sys.executable} -IS\n{STAND_IN}")
        (tmp_path / name).chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("SEEN", str(tmp_path / "seen.json"))
    for name in ("ANTHROPIC_BASE_URL", "OPENCODE_CONFIG_CONTENT"):
        monkeypatch.delenv(name, raising=False)
    server.window = 32768
    return lambda: json.loads((tmp_path / "seen.json").read_text())


def launch(upstream, *arguments):
    return leadline("launch", "--upstream", upstream, *arguments)


def test_claude_code_keeps_the_users_settings_but_not_their_server(server, seen, tmp_path):
    theirs = {"verbose": True, "env": {"ANTHROPIC_BASE_URL": "theirs", "EDITOR": "vi"}}
    (file := tmp_path / "theirs.json").write_text(json.dumps(theirs), "utf-8-sig")
    for flags in (["--settings", file], [f"--settings={json.dumps(theirs)}"]):
        result = launch(server.url, "claude", "--", *flags, "-p", "--", "--settings")
        assert (result.exit_code, result.stdout) == (7, "")
        _, _, path, *rest = seen()["arguments"]
        assert rest == ["-p", "--", "--settings"]
        assert not Path(path).exists()
        settings = seen()["settings"]
        assert settings["verbose"] and settings["env"]["EDITOR"] == "vi"
        assert settings["env"]["ANTHROPIC_BASE_URL"] == seen()["url"] != server.url
        assert settings["env"]["ANTHROPIC_DEFAULT_HAIKU_MODEL"] == ODD_NAME
    assert asyncio.run(find_leadline([seen()["url"]])) is None


def test_codex_gets_its_settings_as_toml(server, seen):
    launch(server.url, "codex", "--", "exec", "a b")
    *flags, subcommand, prompt = seen()["arguments"]
    settings = tomllib.loads("\n".join(flags[1::2]))
    provider = settings["model_providers"][settings["model_provider"]]
    assert (settings["model"], subcommand, prompt) == (ODD_NAME, "exec", "a b")
    assert provider["base_url"] == seen()["url"] + "/v1"
    assert seen()["variables"][provider["env_key"]]


def test_opencode_keeps_the_users_inline_settings(server, seen, monkeypatch):
    theirs = {"agent": {"build": {"model": "hosted/big", "steps": 9}}}
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", json.dumps(theirs))
    launch(server.url, "opencode")
    settings = json.loads(seen()["variables"]["OPENCODE_CONFIG_CONTENT"])
    assert settings["agent"]["build"] == {"model": f"leadline/{ODD_NAME}", "steps": 9}
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", "[]")
    assert "must be a JSON object" in launch(server.url, "opencode").stderr


def test_an_agent_is_known_by_its_path_too(server, seen, tmp_path):
    launch(server.url, tmp_path / "aider")
    assert f"--weak-model=openai/{ODD_NAME}" in seen()["arguments"]


def test_any_other_command_gets_the_sdks_variables(server, seen, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for a hosted model")
    monkeypatch.setenv("no_proxy", "intranet")
    assert launch(server.url, "--", "other", "--model", "*").exit_code == 7
    url, variables = seen()["url"], seen()["variables"]
    assert seen()["arguments"] == ["--model", "*"]
    assert (variables["OLLAMA_HOST"], variables["OPENAI_BASE_URL"]) == (url, f"{url}/v1")
    assert variables["OPENAI_API_KEY"] == "leadline"
    assert variables["NO_PROXY"] == "intranet,127.0.0.1"


def test_a_missing_program_is_named(server, tmp_path):
    assert "npm install -g @openai/codex" in launch(server.url, tmp_path / "no" / "codex").stderr
    assert "Agents: claude, codex" in launch(server.url, tmp_path / "cloud").stderr


def test_a_window_that_cannot_hold_the_agent_stops_the_run(server):
    server.window = 8192
    result = launch(server.url, "codex")
    assert result.exit_code == 1
    assert "is 8,192. Start llama-server with -c 32768" in result.stderr
    assert launch(server.url, "codex", "--any-window").exit_code == 7
    server.window = 16384
    result = launch(server.url, "codex")
    assert result.exit_code == 7
    assert "little room" in result.stderr


def test_one_of_several_models_must_be_chosen(server):
    with simulate(lambda ask: "ok", name="second", window=32768) as second:
        both = [server.url, "--upstream", second.url, "codex"]
        assert "--model. The models are: hf.co" in launch(*both).stderr
        assert "model 'third' not found" in launch(*both, "--model", "third").stderr
        assert launch(*both, "--model", "second").exit_code == 7


def test_a_running_leadline_is_used_and_asks_for_its_key(server, seen):
    with proxy_for(server.url, api_key="secret") as url:
        assert "Give the key with --api-key" in launch(url, "other").stderr
        assert launch(url, "other", "--api-key", "secret").exit_code == 7
        assert (seen()["url"], seen()["variables"]["OPENAI_API_KEY"]) == (url, "secret")
        ports = [int(address.rpartition(":")[2]) for address in (server.url, url)]
        assert asyncio.run(find_leadline(usual_addresses(ProxySettings(), ports))) == url
        # It can't obey an option, and nothing else may pretend that it does.
        assert launch(url, "other", "--api-key", "secret", "--policy", "strict").exit_code == 1


def test_ollamas_window_is_raised_past_that_of_a_running_leadline(ollama, seen):
    @asynccontextmanager
    async def start(settings):
        async with run_proxy(settings) as proxy:
            yield proxy.url

    model, said = add_parrot(ollama, "Launched."), []
    with proxy_for(ollama.url) as running:
        settings = ProxySettings(upstream=(ollama.url,), port=0)
        launcher = Launcher(settings, [running], start, choose=min, say=said.append)
        assert asyncio.run(launcher.run(["aider"], model)) == 7
    windows = {entry["id"]: entry.get("context_length") for entry in seen()["models"]}
    assert windows[f"{model}:latest"] == 8192
    assert "1,024 is too small for aider" in said[1]
    chosen = launch(ollama.url, "aider", "--model", model, "--num-ctx", 2048)
    assert "is 2,048. Give Leadline --num-ctx 8192." in chosen.stderr


def test_ctrl_c_is_left_to_the_command_and_a_request_to_end_is_passed_on(server):
    script = "trap 'echo interrupted' INT; echo ready; while :; do read line; done"
    command = [sys.executable, "-m", "leadline", "launch", "--upstream", server.url, "--"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "sh", "-c", script], start_new_session=True, **pipes) as run:
        assert run.stdout.readline() == "ready\n"
        os.killpg(run.pid, signal.SIGINT)
        assert run.stdout.readline() == "interrupted\n"
        run.terminate()
        assert run.wait(60) == 128 + signal.SIGTERM
