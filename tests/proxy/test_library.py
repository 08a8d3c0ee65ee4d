import copy

import ollama
import pytest

import leadline
from leadline.guard.planning import fitting
from tests.proxy.stack import WINDOW, client, history, stack_on, user
from tests.support.tap import tapped


def test_the_call_gives_what_the_proxy_would_forward(parrot_llama):
    messages = history(40)
    before = copy.deepcopy(messages)
    fitted = leadline.fit_messages(messages, parrot_llama.model, parrot_llama.url)
    with stack_on(parrot_llama) as stack:
        reply = stack.chat(messages).json()
    assert messages == before
    assert fitted.messages == stack.tap.sent[0]["messages"]
    assert fitted.receipt.forwarded_tokens == reply["usage"]["prompt_tokens"]
    assert fitted.receipt.forwarded_tokens + fitted.max_tokens <= WINDOW


def test_an_sdks_own_objects_go_in_and_its_server_takes_what_comes_out(parrot_ollama):
    messages = [ollama.Message(**message) for message in history(40)]
    fitted = leadline.fit_messages(
        messages, parrot_ollama.model, parrot_ollama.url, dialect="ollama"
    )
    body = {"model": parrot_ollama.model, "messages": fitted.messages, "stream": False}
    with client(parrot_ollama.url) as http:
        reply = http.post("/api/chat", json=body | {"truncate": False}).json()
    assert reply["prompt_eval_count"] == fitted.receipt.forwarded_tokens


def test_errors_name_their_cause(parrot_ollama):
    model, url = parrot_ollama.model, parrot_ollama.url
    with pytest.raises(leadline.TooLong):
        leadline.fit_messages(history(40), model, url, settings=leadline.Settings(policy="strict"))
    with pytest.raises(leadline.LeadlineError, match="policy"):
        leadline.fit_messages([user("Hi.")], model, url, settings=leadline.Settings(policy="lax"))
    with pytest.raises(leadline.LeadlineError, match="nonesuch"):
        leadline.fit_messages([user("Hi.")], "nonesuch", url)
    with pytest.raises(leadline.LeadlineError, match=r"messages\[0\]"):
        leadline.fit_messages(["Hi."], model, url)


def test_calls_with_many_settings_share_what_is_learned_of_the_model(parrot_llama, monkeypatch):
    made, fitter = [], fitting.Fitter
    monkeypatch.setattr(fitting, "Fitter", lambda meter: made.append(meter) or fitter(meter))
    with tapped(parrot_llama.url) as tap:
        for depth in range(1000, 1030):
            settings = leadline.Settings(safe_depth=depth)
            fitted = leadline.fit_messages(history(9), "m", tap.url, settings=settings)
            assert fitted.receipt.budget == depth
    assert len(made) == 1


def test_unloading_a_model_keeps_the_caches_of_fitting(parrot_ollama, monkeypatch):
    made, fitter = [], fitting.Fitter
    monkeypatch.setattr(fitting, "Fitter", lambda meter: made.append(meter) or fitter(meter))
    with stack_on(parrot_ollama) as stack:
        for _ in range(5):
            body = {"model": stack.model, "messages": [], "keep_alive": 0}
            assert stack.http.post("/api/chat", json=body).status_code == 200
    assert not made
