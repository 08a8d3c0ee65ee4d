"""Unusual requests that the servers themselves take."""

from base64 import b64encode

import pytest

from tests.proxy.stack import SAID, WINDOW, codes, stack_on, user
from tests.support.parrot import add_parrot
from tests.support.vision import image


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
    assert (got["exact"], got["flags"]) == (False, [])


def test_a_long_context_is_refused_by_name(on_ollama):
    assert "`context`" in generate(on_ollama, context=[97] * WINDOW).json()["error"]


def test_images_that_the_server_can_take_are_not_refused_on_a_guess(on_ollama, parrot_ollama):
    model = add_parrot(parrot_ollama, SAID, name="sees", sees=True)
    images = [b64encode(image()).decode()]
    assert generate(on_ollama, model=model, images=images * 4).json()["response"] == SAID
    assert "Images are never cut" in generate(on_ollama, model=model, images=images * 40).text


def test_a_refusal_says_what_reply_would_still_fit(stack):
    messages = [{"role": "system", "content": "x" * (WINDOW - 200)}, user("Hello.")]
    assert "a reply of at most 165 tokens" in stack.chat(messages).text
    assert stack.chat(messages, max_tokens=165).status_code == 200
