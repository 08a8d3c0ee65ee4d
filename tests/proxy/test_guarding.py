"""What reaches a real server under each policy, and what the client is told."""

import base64
import logging
import time

import pytest
from aiohttp import web

from leadline.store import Store, default_path
from leadline.store.profiles import Profile, Profiles
from tests.proxy.stack import CHATS, SAID, WINDOW, codes, events, history, stack_on, user
from tests.support.parrot import TEMPLATES, add_parrot, run_parrot, thinking, tool_call
from tests.support.tap import refuse
from tests.support.vision import image

OVERFLOW = refuse(400, {"type": "exceed_context_size_error", "message": "too long"})
TOOL = {"type": "function", "function": {"name": "write", "parameters": {"type": "object"}}}


def test_what_fits_is_left_alone(parrot):
    route = "/api/chat" if parrot.kind == "ollama" else "/v1/chat/completions"
    messages = [user("Hello.") | {"mood": "calm"}]
    with stack_on(parrot) as stack:
        response = stack.chat(messages, route, novel={"a": [1]})
    [sent] = stack.tap.sent
    assert (sent["messages"], sent["novel"]) == (messages, {"a": [1]})
    assert "leadline" not in response.json()
    assert response.headers["X-Leadline-Compacted"] == "false"
    assert response.headers["X-Leadline-Evicted-Tokens"] == "0"
    assert response.headers["X-Request-Id"]


def test_an_overlong_prompt_is_compacted_and_reported(parrot):
    prompt = "The password is heron.\n" + "Filler goes on here.\n" * 500 + "What is the password?"
    with stack_on(parrot) as stack:
        body = {"model": parrot.model, "prompt": prompt, "stream": False}
        response = stack.http.post("/api/generate", json=body)
    reply = response.json()
    assert "The password is heron." in str(stack.tap.sent)
    assert reply["leadline"]["forwarded_tokens"] == reply["prompt_eval_count"] < WINDOW
    assert response.headers["X-Leadline-Evicted-Tokens"] == str(reply["leadline"]["evicted_tokens"])


@pytest.mark.parametrize("route", CHATS)
def test_streams_carry_the_receipt(stack, route):
    response = stack.chat(history(40), route, stream=True)
    assert response.headers["X-Leadline-Compacted"] == "true"
    assert f'"request_id":"{response.headers["X-Request-Id"]}"' in response.text


def test_no_prompt_text_is_in_the_receipt_the_log_or_the_store(parrot_llama, caplog):
    caplog.set_level(logging.DEBUG, "leadline")
    with stack_on(parrot_llama) as stack:
        receipt = stack.chat(history(40)).json()["leadline"]
    with Store() as store:
        stored = b"".join(path.read_bytes() for path in store.path.parent.iterdir())
    assert receipt["evicted_messages"]
    assert "locker" not in f"{receipt} {caplog.text} {stored}"


def test_just_over_the_window_keeps_most_of_it(parrot_ollama):
    with stack_on(parrot_ollama) as stack:
        text = "".join(f"Line {n} of the notes.\n" for n in range(200))[: WINDOW + 1]
        reply = stack.chat([user(text)], "/api/chat").json()
    assert reply["prompt_eval_count"] == reply["leadline"]["forwarded_tokens"] > WINDOW * 0.55


def test_a_cut_that_the_server_makes_by_itself_is_flagged(parrot_ollama):
    with stack_on(parrot_ollama, policy="observe") as stack:
        response = stack.chat(history(40), "/api/chat")
    [sent] = stack.tap.sent
    assert sent["messages"] == history(40)
    assert "truncate" not in sent
    assert codes(response) == ["over_budget", "server_cut"]
    assert response.headers["X-Leadline-Compacted"] == "false"


@pytest.mark.parametrize("route", CHATS)
def test_strict_refuses_with_the_numbers(parrot_llama, route):
    with stack_on(parrot_llama, policy="strict") as stack:
        response = stack.chat(history(40), route)
        assert stack.chat(history(3), route).status_code == 200
    assert response.status_code == 400
    for words in ("context_length_exceeded", "prompt is too long: ", "System text: ", str(WINDOW)):
        assert words in response.text
    assert len(stack.tap.sent) == 1


def test_an_ollama_client_that_says_not_to_truncate_is_refused(stack):
    assert stack.chat(history(40), "/api/chat", truncate=False).status_code == 400


def test_a_restart_changes_nothing(parrot_llama):
    with stack_on(parrot_llama) as warm:
        for turns in range(10, 41, 3):
            warm.chat(history(turns))
    with stack_on(parrot_llama) as fresh:
        fresh.chat(history(40))
    assert fresh.tap.requests[-1][2] == warm.tap.requests[-1][2]


def test_usage_can_give_the_size_before_compaction(parrot):
    with stack_on(parrot, usage="original") as stack:
        reply = stack.chat(history(40)).json()
        streamed = events(stack.chat(history(40), "/api/chat", stream=True))[-1]
    original = reply["leadline"]["original_tokens"]
    assert reply["usage"]["prompt_tokens"] == streamed["prompt_eval_count"] == original > WINDOW


def test_max_tokens_is_lowered_and_the_prompt_left_alone(stack):
    response = stack.chat(history(5), max_tokens=65535)
    [sent] = stack.tap.sent
    assert sent["messages"] == history(5)
    assert WINDOW - 50 < sent["max_tokens"] + response.json()["usage"]["prompt_tokens"] <= WINDOW
    assert codes(response) == ["max_tokens_lowered"]


def test_a_small_max_tokens_leaves_more_for_the_prompt(stack):
    nearly_full = [user("word " * 390)]
    assert stack.chat(nearly_full, max_tokens=20).headers["X-Leadline-Compacted"] == "false"
    assert stack.chat(nearly_full).headers["X-Leadline-Compacted"] == "true"


@pytest.mark.parametrize(("kind", "flags"), [("ollama", []), ("llama.cpp", ["--context-shift"])])
def test_a_reply_that_fills_the_window_ends_and_says_so(kind, flags):
    with (
        run_parrot(kind, "On and on. ", endless=True, window=512, arguments=flags) as engine,
        stack_on(engine) as stack,
    ):
        response = stack.chat()
        capped = stack.chat(max_tokens=5)
    assert response.json()["choices"][0]["finish_reason"] == "length"
    assert response.json()["usage"]["total_tokens"] <= 513
    assert (codes(response), codes(capped)) == (["reply_cut_by_window"], [])


def test_a_prompt_that_all_but_fills_the_window_gets_a_reply(parrot_ollama):
    with stack_on(parrot_ollama) as stack:
        frame = stack.chat([user("x")], "/api/chat").json()["prompt_eval_count"] - 1
        reply = stack.chat([user(("word " * 500)[: WINDOW - 1 - frame])], "/api/chat").json()
    assert reply["leadline"]["original_tokens"] == WINDOW - 1
    assert reply["message"]["content"] == SAID


def test_a_reply_that_is_all_thinking_is_flagged(parrot_ollama):
    model = add_parrot(parrot_ollama, thinking("Let me ponder this at length.") + "Yes.")
    with stack_on(parrot_ollama, model) as stack:
        assert codes(stack.chat(max_tokens=5)) == ["thinking_only"]


def test_no_think_is_for_clients_that_did_not_ask(parrot):
    with stack_on(parrot, no_think=True) as stack:
        stack.chat()
        stack.chat(route="/api/chat", think=True)
    said = [s.get("think", s.get("chat_template_kwargs")) for s in stack.tap.sent]
    spelled = [{"enable_thinking": False}, {"enable_thinking": True}]
    assert said == ([False, True] if parrot.kind == "ollama" else spelled)


def test_tools_that_the_template_drops_are_flagged():
    template = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant: "
    with run_parrot("llama.cpp", SAID, template=template) as engine, stack_on(engine) as stack:
        assert codes(stack.chat(tools=[TOOL])) == ["tools_dropped"]


def test_a_call_that_repeats_the_marker_is_flagged(parrot_ollama):
    model = add_parrot(parrot_ollama, tool_call("write", text="a\n[lines 2-90 left out]\nb"))
    with stack_on(parrot_ollama, model) as stack:
        assert codes(stack.chat(tools=[TOOL])) == ["marker_in_call"]


def test_repair_retries_once_with_the_reason(parrot_llama):
    expect = {"expect": {"contains": "heron"}}
    with stack_on(parrot_llama, repair=True) as stack:
        receipt = stack.chat(leadline=expect).json()["leadline"]
        first, second = stack.tap.sent
        stack.chat(leadline=expect, stream=True)
    assert "leadline" not in first
    assert "heron" in second["messages"][-1]["content"]
    assert [check["verdict"] for check in receipt["checks"]] == ["wrong-answer"] * 2
    assert len(stack.tap.sent) == 3


def test_repair_gives_the_better_reply(parrot_llama):
    async def wrong(request, body):
        choice = {"message": {"content": "No."}, "finish_reason": "stop"}
        return web.json_response({"choices": [choice]})

    with stack_on(parrot_llama, repair=True) as stack:
        stack.tap.faults = [wrong]
        response = stack.chat(headers={"X-Leadline-Expect": '{"contains": "well"}'})
    assert response.json()["choices"][0]["message"]["content"] == SAID
    assert [c["verdict"] for c in response.json()["leadline"]["checks"]] == ["wrong-answer", "ok"]
    assert codes(response) == ["retried"]


@pytest.mark.parametrize("own", [{"expect": {"contain": "a"}}, {"expects": {}}, 7])
def test_a_bad_expectation_is_refused_before_the_model_runs(stack, own):
    assert stack.chat(leadline=own).status_code == 400
    assert not stack.tap.sent


def test_the_servers_refusal_is_the_backstop(stack):
    stack.tap.faults = [OVERFLOW, OVERFLOW]
    receipt = stack.chat(history(40)).json()["leadline"]
    assert receipt["budget"] == (WINDOW - 512) * 0.75
    assert [flag["code"] for flag in receipt["flags"]] == ["refitted"]

    stack.tap.faults = [OVERFLOW] * 20
    response = stack.chat(history(40))
    assert response.json()["error"]["code"] == "context_length_exceeded"
    assert len(stack.tap.faults) > 10


def test_a_refit_goes_by_the_servers_count():
    template = "{% for d in documents or [] %}{{ d }}{% endfor %}" + TEMPLATES["llama.cpp"]
    with (
        run_parrot("llama.cpp", SAID, template=template, window=WINDOW, sees=True) as engine,
        stack_on(engine) as stack,
    ):
        reply = stack.chat(history(40), chat_template_kwargs={"documents": ["x" * 1200]}).json()
        tries = len(stack.tap.sent)
        pictures = [user("Look.") | {"images": [base64.b64encode(image()).decode()]}] * 12
        album = stack.chat(pictures, "/api/chat", options={"num_predict": 65535}).json()
    assert tries == 2
    assert reply["leadline"]["forwarded_tokens"] == reply["usage"]["prompt_tokens"] <= WINDOW - 256
    assert not album["leadline"]["compacted"]
    assert album["leadline"]["forwarded_tokens"] == album["prompt_eval_count"]


def test_every_policy_gives_the_same_receipt_for_what_fits(stack):
    messages = [*history(2), {"role": "system", "content": "A late note. " * 20}]
    receipts = [
        stack.chat(messages, "/api/chat", options={"num_predict": 65535}, truncate=allowed).json()[
            "leadline"
        ]
        for allowed in (True, False)
    ]
    assert receipts[0] | {"request_id": ""} == receipts[1] | {"request_id": ""}
    assert receipts[0]["head_tokens"] < 30


def _apply(model, digest=""):
    with Store() as store:
        Profiles(store).put(
            Profile(
                model=model,
                digest=digest,
                kv_cache="",
                safe_tokens=800,
                caps=True,
                source="test",
                applied=time.time(),
            )
        )


def test_a_profile_caps_the_prompt_but_not_the_head(parrot):
    _apply(parrot.model)
    with stack_on(parrot) as stack:
        assert stack.chat(history(8)).json()["usage"]["prompt_tokens"] <= 800
        big_head = [{"role": "system", "content": "Rule. " * 170}, user("Hello.")]
        assert codes(stack.chat(big_head)) == ["head_over_safe_depth"]


def test_a_profile_in_a_new_store_applies_at_once(parrot_llama, monkeypatch):
    monkeypatch.setattr("leadline.guard.planning.depths.FRESH_SECONDS", 0)
    _apply("another")
    with stack_on(parrot_llama) as stack:
        assert "leadline" not in stack.chat(history(8)).json()
        default_path().rename(default_path().with_suffix(".old"))
        _apply(parrot_llama.model)
        assert stack.chat(history(8)).json()["leadline"]["budget"] == 800


def test_a_profile_of_other_weights_is_ignored_with_one_notice(stack, caplog):
    _apply(stack.model, digest="0" * 64)
    for _ in range(2):
        assert stack.chat(history(8)).headers["X-Leadline-Compacted"] == "false"
    assert caplog.text.count("is ignored") == 1


def test_settings_can_differ_for_one_model(parrot_ollama):
    other = add_parrot(parrot_ollama, "Another.")
    with stack_on(parrot_ollama, models={other.upper(): {"policy": "strict"}}) as stack:
        assert stack.chat(history(40)).status_code == 200
        assert stack.chat(history(40), model=f"{other}:latest").status_code == 400


def test_a_small_window_is_mentioned_once(parrot_ollama, caplog):
    with stack_on(parrot_ollama) as stack:
        stack.chat()
        stack.chat()
    assert caplog.text.count("raise it with --num-ctx") == 1


def test_a_changing_hash_in_the_system_text_is_held_constant(stack):
    for noise in ("a91f3", "0c77e"):
        system = f"x-anthropic-billing-header: cc_version=2.1; cch={noise};\nBe brief."
        response = stack.chat(route="/v1/messages", system=system)
    assert stack.tap.sent[0] == stack.tap.sent[1]
    assert codes(response) == ["system_noise_removed"]


def test_later_system_messages_suit_the_template(test_data):
    template = next((test_data / "templates").glob("*Qwen3.5*")).read_text(encoding="utf-8")
    system = [{"role": "developer", "content": text} for text in ("One.", "Two.", "Late.")]
    messages = [*system[:2], user("Hi."), {"role": "assistant", "content": "Yes?"}]
    messages += [system[2], user("Go on.")]
    with run_parrot("llama.cpp", SAID, template=template) as engine, stack_on(engine) as stack:
        response = stack.chat(messages, "/v1/responses")
    sent = [message["content"] for message in stack.tap.sent[0]["messages"]]
    assert sent == ["One.\n\nTwo.", "Hi.", "Yes?", "Late.\n\nGo on."]
    assert codes(response)[:2] == ["system_merged", "late_system_folded"]
