"""What Leadline asks of a real Ollama for itself costs no load, and is kept up to date."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.backends.using import receipt, through, windows
from tests.proxy.stack import history, user
from tests.support.parrot import add_parrot
from tests.support.servers import run_server
from tests.support.tap import tapped

TOOL = {"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}


@pytest.fixture(autouse=True)
def _never_fresh(monkeypatch):
    monkeypatch.setattr("leadline.backends.base.FRESH_SECONDS", 0)


@pytest.fixture(scope="module")
def server():
    """It holds one model at a time."""
    with run_server("ollama", None, environment={"OLLAMA_MAX_LOADED_MODELS": "1"}) as engine:
        add_parrot(engine, "I am Ann.", name="ann")
        add_parrot(engine, "I am Bob.", name="bob")
        yield engine


@pytest.fixture
def stack(server):
    with through(server, model="ann") as stack:
        for running in stack.http.get("/api/ps").json()["models"]:
            stack.http.post("/api/generate", json={"model": running["name"], "keep_alive": 0})
        while stack.http.get("/api/ps").json()["models"]:
            pass
        yield stack


class Loads:
    def __init__(self, server):
        self._log, self._before = server.log_path, 0
        self._before = self.count

    @property
    def count(self):
        return self._log.read_text("utf-8", "replace").count("Operation:commit") - self._before


def long_chat(stack, **fields):
    return stack.chat(history(40), "/api/chat", **fields)


@pytest.mark.parametrize(
    ("options", "window"),
    [({}, 1024), ({"num_ctx": 2048, "num_batch": 64, "use_mmap": False, "num_gpu": 0}, 2048)],
)
def test_side_calls_cost_no_load(server, stack, options, window):
    loads = Loads(server)
    for tools in ([], [TOOL], []):
        assert receipt(long_chat(stack, options=options, tools=tools))["window"] == window
        stack.http.get("/v1/models").raise_for_status()
    assert loads.count == 1


def test_one_window_is_held_whatever_clients_ask(server, stack):
    loads = Loads(server)
    with through(server, model="ann", num_ctx=2048) as held:
        for options in ({"num_ctx": 512}, {}, {"num_ctx": 4096}):
            assert receipt(long_chat(held, options=options))["window"] == 2048
        assert receipt(held.chat(history(40)))["window"] == 2048
    assert loads.count == 1


def test_windows_that_alternate_cost_only_their_own_loads(server, stack):
    loads = Loads(server)
    for options in ({"num_ctx": 2048}, {}, {"num_ctx": 2048}):
        got = receipt(long_chat(stack, options=options))
        assert got["window"] == options.get("num_ctx", 1024)
    assert loads.count == 3


def test_an_openai_client_can_set_the_window(server, stack):
    loads = Loads(server)
    for fields in ({"num_ctx": 2048}, {"options": {"num_ctx": 2048}}):
        assert receipt(stack.chat(history(40), **fields))["window"] == 2048
    assert stack.http.get("/api/ps").json()["models"][0]["context_length"] == 2048
    assert loads.count == 1


def test_two_models_in_turn_cost_a_load_each_time_and_no_more(server, stack):
    loads = Loads(server)
    for name in ("ann", "bob", "ann", "bob"):
        assert name.title() in long_chat(stack, model=name).json()["message"]["content"]
    assert loads.count == 4


def test_two_models_at_once_dont_swap_for_each_side_call(server, stack):
    loads, names = Loads(server), ["ann", "bob"] * 2
    with ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(lambda name: long_chat(stack, model=name), names))
    assert [receipt(reply)["window"] for reply in replies] == [1024] * 4
    assert loads.count <= len(names) + 2  # Each model is loaded once to learn its template.


def test_stopping_a_model_doesnt_load_it(server, stack):
    loads = Loads(server)
    stack.http.post("/api/generate", json={"model": "ann", "keep_alive": 0}).raise_for_status()
    assert loads.count == 0


def test_a_server_that_keeps_no_model_loads_once_for_a_request():
    with run_server("ollama", None, environment={"OLLAMA_KEEP_ALIVE": "0"}) as server:
        loads = Loads(server)
        with through(server, model=add_parrot(server, "I am Ann.")) as stack:
            assert receipt(long_chat(stack))["window"] == 1024
        assert loads.count <= 2  # The first shows that the server is like that.


def test_the_servers_default_window_is_listed_for_models_not_yet_loaded(stack):
    assert windows(stack)["bob:latest"] is None
    long_chat(stack)
    assert windows(stack)["bob:latest"] == 1024


def test_a_model_replaced_under_its_name_is_noticed(server, stack):
    add_parrot(server, "I am Ann.", name="changing")
    before = receipt(long_chat(stack, model="changing"))
    add_parrot(server, "I am Ann.", name="changing", parameters={"num_ctx": 2048})
    assert (before["window"], receipt(long_chat(stack, model="changing"))["window"]) == (1024, 2048)


def test_a_restart_with_another_window_is_noticed(server):
    with run_server("ollama", None, window=2048) as restarted, tapped(server.url) as address:
        add_parrot(restarted, "I am Ann.", name="ann")
        with through(address, model="ann") as stack:
            for address.upstream, window in ((server.url, 1024), (restarted.url, 2048)) * 2:
                assert receipt(long_chat(stack))["window"] == window


@pytest.mark.parametrize("route", ["/api/chat", "/api/generate"])
@pytest.mark.parametrize("own_system", [False, True])
def test_a_modelfiles_system_and_messages_are_counted(server, stack, route, own_system):
    examples = [user("An example. " * 5), {"role": "assistant", "content": "Its answer. " * 5}]
    add_parrot(server, "I am Ann.", name="primed", system="Be kind. " * 12, messages=examples)
    text, system = "All of it. " * 400, "Be brief." if own_system else None
    body = {"prompt": text, "system": system}
    if route == "/api/chat":
        body = {"messages": [{"role": "system", "content": system}] * own_system + [user(text)]}
    response = stack.http.post(route, json=body | {"model": "primed", "stream": False})
    assert receipt(response)["forwarded_tokens"] == response.json()["prompt_eval_count"]


def test_a_known_model_costs_two_small_calls(server):
    with tapped(server.url) as tap, through(tap, model="ann") as stack:
        stack.chat()
        tap.requests.clear()
        stack.chat()
    assert sorted(path for path, _, _ in tap.requests) == ["/api/chat", "/api/ps", "/api/tags"]
