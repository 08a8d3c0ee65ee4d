import json

import pytest
from click.testing import CliRunner

from leadline.cli import main
from leadline.dialects.saved import read_saved
from tests.fit.chats import prose
from tests.proxy.stack import client, user
from tests.support.proxy import proxy_for
from tests.support.simulated import simulate

FACT = "The vault code is [bold]4821\x1b[2J."


@pytest.fixture(scope="module")
def server():
    with simulate(lambda ask: "ok", window=2048) as server:
        yield server


def request():
    messages = [{"role": "system", "content": "Be brief."}, user("Go through the records.")]
    for n in range(30):
        messages += [{"role": "assistant", "content": prose(100, n)}, user(prose(90, -n))]
    messages[20]["content"], messages[-1] = FACT, user("What is the vault code?")
    return {"model": "sim", "messages": messages}


def explain(server, body, *arguments):
    data = body if isinstance(body, bytes) else json.dumps(body)
    return CliRunner().invoke(main, ["explain", "-", "--upstream", server.url, *arguments], data)


def test_it_says_what_would_be_kept_evicted_and_recalled_and_generates_nothing(server):
    server.asks.clear()
    said = explain(server, request(), "--summarize", "sim", "--prompt").output
    words = " ".join(said.split())
    assert "kept instruction" in words and "evicted too old" in words
    assert "Recalled from message 20 (assistant, turn 10): it matches the newest turn" in said
    assert r"[bold]4821\x1b[2J" in said and "\x1b" not in said
    assert "tokens were left out here" in said and not server.asks


def test_it_agrees_with_the_proxy(server):
    told = json.loads(explain(server, request(), "--json").output)
    with proxy_for(server.url) as url, client(url) as http:
        receipt = http.post("/v1/chat/completions", json=request()).json()["leadline"]
    assert told["receipt"] == receipt | {"request_id": ""}
    sent = server.asks[-1].body["messages"]
    assert [m["text"] for m in told["forwarded"]] == [m["content"] for m in sent]
    evicted = [run for run in told["messages"] if run["fate"] == "evicted"]
    assert [[evicted[0]["first"], evicted[-1]["last"]]] == receipt["evicted_messages"]
    assert any(run["first"] <= 20 <= run["last"] for run in evicted if run["section"] == "quotes")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"model": "sim", "messages": [user("Hi.")]}, "left alone"),
        ({"model": "sim", "prompt": prose(5000)}, "shrunk instruction"),
    ],
    ids=["fits", "raw"],
)
def test_other_requests(server, body, expected):
    assert expected in " ".join(explain(server, body).output.split())


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not a JSON object"),
        (b"[]", "not a JSON object"),
        (b'{"model": "caf\xe9"}', "not UTF-8"),
        ({"model": "sim"}, "no `messages`"),
        ({"model": "sim", "messages": 3}, "$.messages"),
        ({"model": "sim", "system": prose(5000), "messages": [user("Hi.")]}, "never cut"),
    ],
    ids=range(6),
)
def test_bad_input_gets_its_cause(server, body, cause):
    result = explain(server, body)
    assert result.exit_code == 1 and cause in result.output


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(encoding):
    text = json.dumps({"model": "m", "messages": [user("café")]}, indent=2, ensure_ascii=False)
    assert read_saved(text.replace("\n", "\r\n").encode(encoding)) == read_saved(text.encode())


@pytest.mark.parametrize(
    ("fields", "route"),
    [
        ({"messages": [user("Hi.")]}, "/v1/chat/completions"),
        ({"messages": [user("Hi.")], "options": {"num_ctx": 9}}, "/api/chat"),
        ({"messages": [user("Hi.")], "system": "Be brief."}, "/v1/messages"),
        ({"input": "Hi."}, "/v1/responses"),
        ({"prompt": "Hi."}, "/v1/completions"),
        ({"prompt": "Hi.", "raw": True}, "/api/generate"),
    ],
)
def test_the_route_is_told_from_the_fields(fields, route):
    assert read_saved(json.dumps({"model": "m"} | fields).encode()).route == route
