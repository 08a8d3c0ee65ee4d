"""Downloads into an empty cache, from stand-in hosts, by processes that may be cut short."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from leadline.engine.base import Launch
from leadline.engine.cache import cache_folder
from leadline.engine.programs import OLLAMA, find_program
from tests.engine.hosts import model_files, package_files, serving

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and symlinks")

FETCHER = """
import sys
from leadline.cli.terminal import clean_errors
from leadline.engine import fetch_model
from leadline.engine.base import Launch
from leadline.engine.programs import OLLAMA, find_program

def progress(label, done, total):
    print(label, done, total, flush=True)

with clean_errors():
    if sys.argv[1] == "model":
        print(fetch_model(progress=progress))
    else:
        print(find_program(OLLAMA, Launch(isolated=True, progress=progress)).path)
"""


class Fetch:
    def __init__(self, what, host, cache, stack):
        self.what, self.host, self.cache, self.stack = what, host, cache, stack
        self.payload = next(name for name in host.files if not name.endswith(".json"))

    def start(self):
        settings = {"HF_ENDPOINT": self.host.url, "LEADLINE_CONDA_MIRROR": self.host.url + "/forge"}
        settings |= {"LEADLINE_CACHE": str(self.cache), "HF_HOME": str(self.cache / "hub")}
        process = subprocess.Popen(
            [sys.executable, "-c", FETCHER, self.what],
            env=os.environ | settings | {"no_proxy": "127.0.0.1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def start_and_stall(self):
        self.host.stall = self.payload
        process = self.start()
        assert self.host.stalled.wait(60)
        self.host.stall = None
        return process

    def finish(self, process):
        """The progress lines of a fetch that gave a whole file."""
        output, errors = process.communicate(timeout=60)
        assert (process.returncode, errors) == (0, "")
        *lines, path = output.splitlines()
        with Path(path).open("rb") as file:
            assert file.read(4) == (b"GGUF" if self.what == "model" else b"#!/b")
        return lines


@pytest.fixture(params=["program", "model"])
def fetch(request, tmp_path):
    if request.param == "model":  # The real Ollama converts it.
        find_program(OLLAMA, Launch(isolated=True))
        (tmp_path / "servers").symlink_to(cache_folder("servers"))
    files = model_files() if request.param == "model" else package_files(OLLAMA)
    with serving(files) as host, ExitStack() as stack:
        yield Fetch(request.param, host, tmp_path, stack)


@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_an_interrupted_download_is_made_good_by_the_next_run(fetch, ending):
    first = fetch.start_and_stall()
    first.send_signal(getattr(signal, ending))
    _, errors = first.communicate(timeout=60)
    assert (first.returncode, errors) == (130 if ending == "SIGINT" else -9, "")
    size = len(fetch.host.files[fetch.payload])
    assert any(line.endswith(f" {size} {size}") for line in fetch.finish(fetch.start()))


def test_processes_share_one_download_and_then_need_no_network(fetch):
    first, second = fetch.start_and_stall(), fetch.start()
    assert second.stdout.readline().startswith("Waiting for another process")
    fetch.host.resume.set()
    fetch.finish(first)
    fetch.finish(second)
    assert fetch.host.downloads.count(fetch.payload) == 1
    fetch.host.files = {}
    assert fetch.finish(fetch.start()) == []


def test_a_refused_download_says_what_to_do(fetch):
    del fetch.host.files[fetch.payload]
    process = fetch.start()
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 1
    assert errors.startswith("Error: Couldn't fetch")
    assert "run the command again" in errors
