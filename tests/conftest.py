import os
import signal
from pathlib import Path

import pytest

from tests.marking import needs_server
from tests.support.servers import run_server


def pytest_configure():
    # A run in the background ignores Ctrl-C, and so would the commands that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)  # The marker must be set before `-m` selects by it.
def pytest_collection_modifyitems(items):
    for item in items:
        if needs_server(item):
            item.add_marker("server")


@pytest.fixture(scope="session", autouse=True)
def _private_session_store(tmp_path_factory):
    """Covers fixtures that outlive a test, which are set up before `_private_store`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEADLINE_STORE", str(tmp_path_factory.mktemp("store") / "leadline.db"))
        yield


@pytest.fixture(autouse=True)
def _private_store(tmp_path_factory, monkeypatch):
    """Each test gets an empty store, and none touches the user's."""
    monkeypatch.setenv("LEADLINE_STORE", str(tmp_path_factory.mktemp("store") / "leadline.db"))


@pytest.fixture(autouse=True)
def _usual_log_level(caplog):
    """A command that was run in this process may have turned notices off."""
    caplog.set_level("WARNING", "leadline")


@pytest.fixture(scope="session")
def test_data():
    """The folder of third-party vocabularies, templates and data sets."""
    folder = os.environ.get("LEADLINE_TEST_DATA")
    if not folder:
        pytest.skip("LEADLINE_TEST_DATA is unset: this test needs third-party data")
    return Path(folder)


@pytest.fixture(scope="session")
def ollama():
    """A real Ollama with a tool-capable SmolLM2-135M and a window of 1,024."""
    with run_server("ollama") as engine:
        yield engine


@pytest.fixture(scope="session")
def llama_server():
    """A real llama-server with a tool-capable SmolLM2-135M and a window of 1,024."""
    with run_server("llama.cpp") as engine:
        yield engine
