"""Unusual requests that the servers themselves take."""

import json
import socket
import sys
from base64 import b64encode

import pytest

from tests.proxy.stack import SAID, WINDOW, codes, stack_on, user
from tests.support.parrot import add_parrot
from tests.support.vision import image

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


@pytest.fixture(scope="module")
def on_ollama(parrot_ollama):
    with stack_on(parrot_ollama) as stack:
        yield stack


def generate(stack, **fields):
    body = {"model": stack.model, "prompt": "Hello.", "stream": False}
    return stack.http.post("/api/generate", json=body | fields)


def test_a_cap_of_zero_only_fills_llama_servers_cache(stack):
    response = stack.chat(max_tokens=0)
    assert response.json()["usage"]["completion_tokens"] == 1
    assert codes(response) == []


def test_a_window_of_zero_is_the_default(on_ollama):
    assert generate(on_ollama, options={"num_ctx": 0}).json()["response"] == SAID


def test_a_client_may_ask_ollama_for_the_rendered_prompt(on_ollama):
    reply = generate(on_ollama, _debug_render_only=True).json()
    assert "Hello." in reply["_debug_info"]["rendered_template"]


def test_a_requests_own_template_is_counted(on_ollama):
    response = generate(on_ollama, template="x" * 1000 + "{{ .Prompt }}", prompt="word " * 900)
    got, read = response.json()["leadline"], response.json()["prompt_eval_count"]
    assert read <= got["forwarded_tokens"] <= got["budget"]
    assert not got["exact"]
    assert [flag["code"] for flag in got["flags"]] == ["document_excerpted"]


def test_a_long_context_is_refused_by_name(on_ollama):
    assert "`context`" in generate(on_ollama, context=[97] * WINDOW).json()["error"]


def test_images_that_the_server_can_take_are_not_refused_on_a_guess(on_ollama, parrot_ollama):
    model = add_parrot(parrot_ollama, SAID, name="sees", sees=True)
    images = [b64encode(image()).decode()]
    assert generate(on_ollama, model=model, images=images * 4).json()["response"] == SAID
    assert "Images are never cut" in generate(on_ollama, model=model, images=images * 200).text


def test_ollamas_fields_may_be_capitalised(stack):
    messages = [{"Role": "user", "Content": "Hello."}]
    body = {"Model": stack.model, "Messages": messages, "Stream": False, "OwnField": 1}
    assert stack.http.post("/api/chat", json=body).json()["message"]["content"] == SAID
    assert (stack.tap.sent[0]["messages"], stack.tap.sent[0]["OwnField"]) == ([user("Hello.")], 1)


def test_a_body_may_come_as_zstd_within_the_size_limit(stack):
    def post(data):
        headers = {"Content-Encoding": "zstd"}
        return stack.http.post("/v1/responses", content=zstd.compress(data), headers=headers)

    assert SAID in post(json.dumps({"model": stack.model, "input": "Hello."}).encode()).text
    assert post(b" " * 2**27).status_code == 413


def test_large_cookies_are_no_error(stack):
    assert stack.chat(headers={"Cookie": "a=" + "b" * 20_000}).status_code == 200


def test_a_badly_framed_body_stays_out_of_the_log(stack, caplog):
    head = b"POST /api/chat HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
    with socket.create_connection(("127.0.0.1", stack.http.base_url.port)) as connection:
        connection.sendall(head + b'{"prompt": "my secret"}\r\n')
        assert b" 400 " in connection.recv(100)
    assert "BadHttp" in caplog.text
    assert "secret" not in caplog.text and "Traceback" not in caplog.text


def test_a_reserve_meant_for_larger_windows_does_not_refuse_everything(parrot_llama, caplog):
    with stack_on(parrot_llama, reply_reserve=2 * WINDOW) as stack:
        assert SAID in stack.chat().text
    assert "the usual reserve is kept" in caplog.text


def test_a_refusal_says_what_reply_would_still_fit(stack):
    messages = [{"role": "system", "content": "x" * (WINDOW - 200)}, user("Hello.")]
    assert "a reply of at most 165 tokens" in stack.chat(messages).text
    assert stack.chat(messages, max_tokens=165).status_code == 200
