"""Requests that a real server or its template would reject, or answer in the wrong way."""

import json

import pytest

from tests.proxy.stack import CHATS, stack_on, user
from tests.support.parrot import TEMPLATES, add_parrot, run_parrot

CHECKS_IDS = """
{%- for m in messages %}
  {%- for id in (m.tool_calls or []) | map(attribute='id') | list + [m.tool_call_id] %}
    {%- if id and id | length != 9 %}
      {{- raise_exception('Tool call IDs should be alphanumeric strings with length 9!') }}
    {%- endif %}
  {%- endfor %}
  {%- if m.content == 'Forbidden.' %}{{ raise_exception('This chat is not allowed.') }}{% endif %}
{%- endfor %}"""


def step(call_id, name, arguments="{}"):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": "Done."},
    ]


@pytest.fixture(scope="module")
def stack():
    """An endless parrot behind `-n 4`, whose template wants call ids as Mistral's do."""
    options = {"template": CHECKS_IDS + TEMPLATES["llama.cpp"], "arguments": ["-n", "4"]}
    with (
        run_parrot("llama.cpp", "One, two, three. ", endless=True, **options) as engine,
        stack_on(engine) as stack,
    ):
        yield stack


@pytest.mark.parametrize("route", CHATS[:2])
def test_the_servers_own_cap_holds_for_a_request_with_none(stack, route):
    answer = stack.chat(route=route).json()
    assert answer.get("eval_count", answer.get("usage", {}).get("completion_tokens")) == 4


@pytest.mark.parametrize("stream", [False, True])
def test_ids_are_shortened_for_a_template_that_wants_that(stack, stream):
    chat = [user("Go."), *step("call_" + "0" * 24, "read"), *step("call_1", "bash")]
    assert stack.chat(chat, model=f"new-{stream}", stream=stream).status_code == 200
    _, first, result, second, _ = stack.tap.sent[-1]["messages"]
    assert first["tool_calls"][0]["id"] == result["tool_call_id"] != second["tool_calls"][0]["id"]


@pytest.mark.parametrize("arguments", ['{"text": "<h1>Wel', "[1]", ""])
def test_a_past_call_with_broken_arguments_is_served_with_its_text(stack, arguments):
    assert stack.chat([user("Go."), *step("abcdefghi", "write", arguments)]).status_code == 200
    sent = stack.tap.sent[-1]["messages"][1]["tool_calls"][0]["function"]["arguments"]
    assert json.loads(sent) == ({"raw_arguments": arguments} if arguments else {})


def test_a_chat_that_the_template_rejects_is_not_an_error_that_clients_retry(stack):
    refused = stack.chat([user("Forbidden.")])
    assert refused.status_code == 400 and "not allowed" in refused.text


def test_ollamas_word_for_the_whole_window_is_translated(stack):
    assert stack.chat(route="/api/chat", options={"repeat_last_n": -1}).status_code == 200
    assert stack.tap.sent[-1]["repeat_last_n"] == 1024


def test_each_result_names_its_own_tool_when_steps_reuse_an_id(ollama):
    with stack_on(ollama, add_parrot(ollama, "All is well.")) as stack:
        stack.chat([user("Go."), *step("call_0", "read"), *step("call_0", "bash")])
    results = [m for m in stack.tap.sent[-1]["messages"] if m["role"] == "tool"]
    assert [result["tool_name"] for result in results] == ["read", "bash"]


@pytest.mark.parametrize("usage", ["server", "original"])
@pytest.mark.parametrize("kind", ["ollama", "llama_server"])
def test_a_client_that_asks_for_the_context_length_gets_the_window(request, kind, usage):
    server = request.getfixturevalue(kind)
    with stack_on(server, usage=usage) as stack:
        stack.chat(max_tokens=2)
        info = stack.http.post("/api/show", json={"model": server.model}).json()["model_info"]
    assert info[f"{info['general.architecture']}.context_length"] == 1024
