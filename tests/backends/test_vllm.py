"""Against a fake."""

import pytest

from tests.backends.fakes import CHAT, SAID, FakeVllm, render, serving, split
from tests.backends.using import facts, on_backend, receipt, through, windows
from tests.proxy.stack import CHATS, codes, history, user

MODEL = FakeVllm.MODEL
TOOL = {"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}


@pytest.fixture
def vllm():
    with serving(FakeVllm(dev_mode=True)) as fake:
        yield fake


@pytest.fixture
def stack(vllm):
    with through(vllm, model=MODEL, documents="excerpt") as stack:
        yield stack


def test_its_facts(vllm):
    model = facts(vllm, MODEL)
    assert (model.window, model.kv_cache, model.thinks) == (1024, "fp8", True)
    assert facts(vllm, "tuned").digest != model.digest


def test_an_adapter_is_listed_with_its_base_models_window(stack):
    assert windows(stack) == {MODEL: 1024, "tuned": 1024}


@pytest.mark.parametrize("route", CHATS)
def test_a_long_chat_is_fitted(stack, route):
    response = stack.chat(history(40), route, max_tokens=50)
    assert receipt(response)["compacted"]
    assert SAID in response.text


def test_the_count_is_the_servers_own(vllm, stack):
    call = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": '{"a":1}'}}
    step = [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "Nothing is there."},
    ]
    got = receipt(stack.chat([*history(40), *step], tools=[TOOL]))
    assert got["exact"]
    assert got["forwarded_tokens"] == len(split(render(vllm.bodies(CHAT)[-1])))


def test_a_tokenizer_that_hides_the_template_is_not_called_exact(vllm, stack):
    vllm.hides_special_tokens = True
    got = receipt(stack.chat(history(40)))
    assert not got["exact"]
    assert got["forwarded_tokens"] >= len(split(render(vllm.bodies(CHAT)[-1])))


def test_its_refusal_leads_to_a_refit(vllm, stack):
    vllm.surprises = 1
    assert "refitted" in codes(stack.chat([user("All of it. " * 400)]))


def test_max_tokens_is_lowered_to_what_is_left(vllm, stack):
    assert codes(stack.chat(max_tokens=65535)) == ["max_tokens_lowered"]
    sent = vllm.bodies(CHAT)[-1]
    assert sent["max_tokens"] + len(split(render(sent))) <= vllm.window


def test_a_new_window_is_noticed(vllm, stack):
    assert receipt(stack.chat(history(80)))["window"] == 1024
    vllm.window = 2048
    assert receipt(stack.chat(history(80)))["window"] == 2048


def test_thinking_is_turned_off_in_the_template(vllm):
    with through(vllm, model=MODEL, no_think=True) as stack:
        stack.chat()
    assert vllm.bodies(CHAT)[-1]["chat_template_kwargs"] == {"enable_thinking": False}


def test_an_ollama_clients_raw_prompt_has_no_cap_of_sixteen(vllm, stack):
    body = {"model": MODEL, "prompt": "Once", "raw": True, "options": {"repeat_penalty": 1.2}}
    stack.http.post("/api/generate", json=body | {"stream": False}).raise_for_status()
    [sent] = vllm.bodies("/v1/completions")
    assert (sent["max_tokens"], sent["repetition_penalty"]) == (None, 1.2)


def test_its_own_silent_cut_is_refused(vllm, stack):
    response = stack.chat(truncate_prompt_tokens=10)
    assert (response.status_code, vllm.bodies(CHAT)) == (400, [])
    assert "truncate_prompt_tokens" in response.text


def test_an_unknown_model(stack):
    assert stack.chat(model="other").status_code == 404


def test_embeddings_are_cut_only_when_asked(stack):
    body = {"model": MODEL, "input": ["Short.", " word" * 2000]}
    assert "`input[1]`" in stack.http.post("/v1/embeddings", json=body).json()["error"]["message"]
    got = receipt(stack.http.post("/v1/embeddings", json=body | {"truncate": True}))
    assert (got["shrunk_messages"], got["evicted_tokens"], got["exact"]) == ([1], 2001 - 1024, True)


def test_it_is_put_to_sleep_and_woken(vllm, stack):
    assert on_backend(vllm, lambda backend: backend.unload(MODEL))
    assert vllm.bodies("/sleep") == [{}]
    assert stack.http.get("/api/ps").json() == {"models": []}
    assert vllm.asleep
    assert SAID in stack.chat().text


def test_without_its_sleep_routes_it_cant_unload():
    with serving(FakeVllm()) as vllm, through(vllm, model=MODEL) as stack:
        assert all(SAID in stack.chat().text for _ in range(3))
        assert len(vllm.bodies("/is_sleeping")) == 1
        assert not on_backend(vllm, lambda backend: backend.unload(MODEL))


def test_its_key():
    with serving(FakeVllm(key="k")) as vllm, through(vllm, model=MODEL) as stack:
        assert stack.chat().status_code == 401
        assert SAID in stack.chat(headers={"Authorization": "Bearer k"}).text


def test_past_thinking_is_counted(vllm, stack):
    call = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    step = [
        {"role": "assistant", "reasoning_content": "Let me look. " * 30, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "Nothing is there."},
    ]
    response = stack.chat([user("Look."), *step], max_tokens=5000)  # The cap brings a receipt.
    assert receipt(response)["forwarded_tokens"] == response.json()["usage"]["prompt_tokens"]


def test_a_reply_that_the_client_began_is_continued(vllm, stack):
    chat = [user("Hi."), {"role": "assistant", "content": "All"}]
    assert SAID in stack.chat(chat, "/v1/messages", max_tokens=9).text
    sent = vllm.bodies(CHAT)[-1]
    assert (sent["continue_final_message"], sent["add_generation_prompt"]) == (True, False)


def test_a_message_past_its_tokenizers_limit_is_fitted(vllm, stack):
    vllm.most_tokenized = 2048
    got = receipt(stack.chat([user("A line of a long log.\n" * 1000 + "What is it?")]))
    assert got["compacted"] and got["original_tokens"] == pytest.approx(8000, rel=0.02)
