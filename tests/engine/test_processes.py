"""However Leadline ends, the server and its model runner end with it."""

import json
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from leadline.engine import KINDS, EngineError
from leadline.engine.process import call, reserve_server
from tests.support.parrot import run_parrot

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

OWNER = """
import sys
from leadline.engine.process import call
from tests.support.parrot import run_parrot
with run_parrot(sys.argv[1], "Hello.") as engine:
    chat = {"model": engine.model, "messages": [{"role": "user", "content": "Hi"}]}
    call(engine.url, "/v1/chat/completions", chat)
    print(engine.store or "", flush=True)
    sys.stdin.read()
"""

DEAF_SERVER = """
import http.server, signal, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)
handler = http.server.SimpleHTTPRequestHandler
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), handler).serve_forever()
"""


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def survivors(processes):
    deadline = time.monotonic() + 30
    while any(map(alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return list(filter(alive, processes))


def say_hi(engine):
    chat = {"model": engine.model, "messages": [{"role": "user", "content": "Hi"}]}
    reply = json.loads(call(engine.url, "/v1/chat/completions", chat))
    return reply["choices"][0]["message"]["content"]


def family(engine):
    server = psutil.Process(engine.pid)
    return [server.parent(), server, *server.children(recursive=True)]


@pytest.mark.parametrize("kind", KINDS)
def test_leaving_the_block_ends_everything_even_on_an_error(kind):
    with pytest.raises(OSError, match="the caller's own"), run_parrot(kind, "Hello.") as engine:
        assert say_hi(engine) == "Hello."
        processes = family(engine)
        raise OSError("the caller's own")
    assert not any(map(alive, processes[:2]))
    assert survivors(processes) == []
    assert engine.store is None or not engine.store.exists()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_nothing_outlives_a_killed_owner(kind, ending):
    with subprocess.Popen(
        [sys.executable, "-c", OWNER, kind],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=Path(__file__).parents[2],
        text=True,
    ) as owner:
        store = owner.stdout.readline().strip()
        processes = psutil.Process(owner.pid).children(recursive=True)
        getattr(owner, ending)()
    assert len(processes) >= (3 if kind == "ollama" else 2)  # Warden, server and Ollama's runner.
    assert survivors(processes) == []
    assert not store or not Path(store).exists()


def test_the_server_is_ended_though_its_warden_was_killed():
    with run_parrot("ollama", "Hello.") as engine:
        say_hi(engine)
        processes = family(engine)
        processes[0].kill()
    assert survivors(processes) == []


@posix
def test_a_crashed_server_takes_its_runner_along_and_the_log_says_why():
    with run_parrot("ollama", "Hello.") as engine:
        say_hi(engine)
        processes = family(engine)
        processes[1].send_signal(signal.SIGKILL)
        assert survivors(processes) == []
    assert "killed by SIGKILL" in engine.log_path.read_text("utf-8")


@posix
def test_a_server_that_ignores_the_request_to_stop_is_killed():
    with reserve_server("deaf") as server:
        command = [sys.executable, "-c", DEAF_SERVER, str(server.port)]
        with server.run(command, {}, "/") as pid:
            process = psutil.Process(pid)
    assert not alive(process)


def test_a_program_that_cannot_run_is_named(tmp_path):
    with (
        pytest.raises(EngineError, match=r"can't run .*absent"),
        reserve_server("absent") as server,
        server.run([str(tmp_path / "absent")], {}, "/"),
    ):
        pass


def test_the_server_listens_on_loopback_whatever_its_arguments_say():
    with run_parrot("llama.cpp", "Hello.", arguments=["--host", "::1"]) as engine:
        sockets = psutil.Process(engine.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
