"""`leadline service`, in a scratch home, with scripts in place of the systems' managers."""

import os
import plistlib
import shlex
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from leadline.cli.commands import serve
from leadline.service import MANAGERS
from tests.support.probing import leadline
from tests.support.proxy import proxy_for
from tests.support.simulated import simulate

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are scripts")

ODD = "a b\"c'd\\e $HOME %h <&> é;"


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch):
    """The file that lists the managers' calls. They fail once a file named `broken` exists."""
    for name in ("systemctl", "launchctl", "schtasks"):
        script = f'echo "$*" >> "$HOME/calls"; [ ! -e "$HOME/broken" ] || ! echo No bus for {name}'
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "calls"


@pytest.fixture(scope="module")
def server():
    with simulate(lambda ask: "ok") as server:
        yield server


def printed(system, *options):
    result = leadline("service", "install", "--print", "--system", system, *options)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize(
    ("system", "start", "stop"),
    [
        ("systemd", "--user restart", "--user disable --now"),
        ("launchd", "load", "unload"),
        ("windows", "/Run", "/Delete"),
    ],
)
def test_it_is_installed_found_and_removed(system, start, stop, server, calls, monkeypatch):
    monkeypatch.setattr("leadline.service.NATIVE", system)
    path = MANAGERS[system]().path
    assert leadline("service", "status").exit_code == 3
    with proxy_for(server.url, api_key="secret") as url:
        options = ["--upstream", server.url, "--port", url.rpartition(":")[2]]
        assert f"answers at {url}." in leadline("service", "install", *options).stdout
        assert calls.read_text().splitlines()[-1].startswith(start)
        assert path.stat().st_mode & 0o777 == 0o600
        assert leadline("service", "status").exit_code == 0
    stopped = leadline("service", "status")
    assert (stopped.exit_code, f"No Leadline answers at {url}" in stopped.stdout) == (3, True)
    assert leadline("service", "remove").exit_code == 0
    assert calls.read_text().splitlines()[-1].startswith(stop)
    assert not path.exists()
    assert "isn't installed" in leadline("service", "remove").stdout


def test_a_manager_that_fails_is_quoted_and_leaves_nothing_stuck(server, tmp_path, monkeypatch):
    monkeypatch.setattr("leadline.service.NATIVE", "systemd")
    (tmp_path / "broken").touch()
    result = leadline("service", "install", "--upstream", server.url)
    assert (result.exit_code, "says: No bus for systemctl" in result.stderr) == (1, True)
    assert leadline("service", "remove").exit_code == 1
    assert not MANAGERS["systemd"]().path.exists()


def test_serve_reads_back_what_was_given_from_any_folder(tmp_path, calls, monkeypatch):
    for name in ("my.toml", "my model.gguf"):
        (tmp_path / name).touch()
    monkeypatch.setenv("LEADLINE_NUM_CTX", "8192")
    options = ["--config", "my.toml", "--no-recall", "--origin", ODD, "--origin", "b"]
    engine = ["--engine", "llama.cpp", "--", "-m", "my model.gguf", "--port", "1"]
    agent = plistlib.loads(printed("launchd", "--api-key", ODD, *options, *engine).encode())
    monkeypatch.delenv("LEADLINE_NUM_CTX")
    read = serve.command.make_context("serve", agent["ProgramArguments"][5:]).params
    assert {name: value for name, value in read.items() if value not in (None, ())} == {
        "config": tmp_path / "my.toml",
        "recall": False,
        "origin": (ODD, "b"),
        "num_ctx": 8192,
        "host": "127.0.0.1",
        "port": 11435,
        "engine": "llama.cpp",
        "engine_arguments": ("-m", str(tmp_path / "my model.gguf"), "--port", "1"),
    }
    assert agent["EnvironmentVariables"]["LEADLINE_API_KEY"] == ODD
    assert agent["EnvironmentVariables"]["PATH"] == os.environ["PATH"]
    assert not calls.exists()


def test_a_windows_task_holds_its_key_as_text():
    task = ElementTree.fromstring(printed("windows", "--api-key", "a <&> b").encode("utf-16"))
    assert "--api-key=a <&> b" in shlex.split(task.findtext(".//{*}Arguments"))
    assert task.findtext(".//{*}Command").endswith("pythonw.exe")


def test_systemd_accepts_the_unit_and_reads_odd_text_as_it_is(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("this test needs systemd-analyze")
    unit = tmp_path / "leadline.service"
    unit.write_text(printed("systemd", "--summarize", ODD, "--upstream-key", ODD))
    command = ["systemd-analyze", "--user", "verify", unit]
    environment = os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, unit.name in done.stderr) == (0, False), done.stderr
    environment["SYSTEMD_LOG_LEVEL"] = "debug"  # It then prints the unit as it was understood.
    understood = subprocess.run(command, env=environment, capture_output=True, text=True).stdout
    assert f"Environment: LEADLINE_UPSTREAM_KEY={ODD}\n" in understood


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--host", "0.0.0.0"], "needs a key"),
        (["--port", "0"], "fixed port"),
        (["--upstream", "ftp://localhost"], "server's address"),
        (["--config", "absent.toml"], "Can't read"),
        (["--model", "m"], "--engine"),
        (["--summarize", "m\nRestart=no"], "one line"),
    ],
)
def test_what_could_never_start_is_refused_at_once(options, cause, calls):
    result = leadline("service", "install", *options)
    assert result.exit_code and cause in result.stderr
    assert not calls.exists()
