"""Reading through the proxy. The model is simulated, so that every call can be followed."""

import asyncio
import json
import re
from contextlib import aclosing

import anthropic
import ollama
import openai
import pytest
from aiohttp import web

from leadline.backends import connect
from leadline.conversation import Message, Request
from leadline.guard import Guard
from leadline.guard.jobs import part_calls
from leadline.guard.jobs.merging import answered
from leadline.library import fit_messages
from tests.proxy.stack import CHATS, codes, events, user
from tests.reading.documents import desk_with, lease, part_of, rules_in

LEASE = lease()
RULES = re.findall(r"R\d[a-j]", LEASE)
LOOKUP = "How long is the boiler warranty?"


@pytest.fixture(scope="module")
def shared_desk():
    with desk_with() as desk:
        yield desk


@pytest.fixture
def desk(shared_desk):
    shared_desk.use(rules_in)
    return shared_desk


def pasted(instruction, text=LEASE):
    return [user(f"{text}\n\n{instruction}")]


def message(reply):
    return reply.json()["choices"][0]["message"]


def streamed(reply, field="content"):
    deltas = [event["choices"][0]["delta"] for event in events(reply) if event.get("choices")]
    return "".join(delta.get(field) or "" for delta in deltas)


@pytest.mark.parametrize("instruction", ["Summarise this.", "Tiivistä tämä.", "Translate the ids."])
def test_every_part_is_read_once_and_every_call_is_accounted_for(desk, instruction):
    reply = desk.chat([{"role": "system", "content": "Be brief."}, *pasted(instruction)])
    *parts, merge = desk.asks
    assert "\n\n".join(map(part_of, parts)) == LEASE and not part_of(merge)
    assert all(
        ask.question.endswith(instruction) and "Be brief." in ask.prompt for ask in desk.asks
    )
    assert message(reply)["content"].split() == RULES
    receipt, sizes = reply.json()["leadline"], [ask.tokens for ask in desk.asks]
    assert codes(reply) == ["document_read"] and receipt["evicted_tokens"] == 0
    assert reply.json()["usage"]["prompt_tokens"] == receipt["forwarded_tokens"] == sum(sizes)
    reading = receipt["reading"]
    assert (reading["way"], reading["share"], reading["calls"]) == ("merged", 1, len(sizes))
    assert reading["largest_prompt"] == max(sizes) <= receipt["budget"]


@pytest.mark.parametrize("instruction", ["Translate this.", "Käännä tämä ruotsiksi."])
@pytest.mark.parametrize("stream", [False, True])
def test_answers_as_long_as_their_parts_are_joined(desk, instruction, stream):
    desk.use(lambda ask: f"Here it is:\n\n{part_of(ask).upper()}")
    reply = desk.chat(pasted(instruction), stream=stream)
    text = streamed(reply) if stream else message(reply)["content"]
    assert text == f"Here it is:\n\n{LEASE.upper()}"


def test_a_translation_begins_in_the_first_part_and_ends_when_its_reader_leaves(desk):
    async def first_words():
        request = Request(
            model="sim", messages=[Message("user", f"{LEASE}\n\nTranslate this.")], stream=True
        )
        async with connect(desk.server.url) as backend:
            answer = await Guard(backend).begin(request)
            async with aclosing(answer.pieces()) as pieces:
                text = await anext(piece.text async for piece in pieces if piece.text)
            await asyncio.sleep(0.05)
        return text, answer.receipt.reading

    desk.use(part_of)
    text, reading = asyncio.run(first_words())
    [ask] = desk.asks
    assert part_of(ask).startswith(text) and text != part_of(ask)
    assert reading.calls == 1 and reading.share < 0.2


def test_parts_are_cut_smaller_where_their_answers_need_the_room(desk):
    desk.use(lambda ask: part_of(ask).replace(" ", " - - "))
    assert message(desk.chat(pasted("Translate this.")))["content"] == LEASE.replace(" ", " - - ")
    assert all(ask.tokens + 3 * len(part_of(ask).split()) < 1024 for ask in desk.asks)


def test_a_joined_reply_ends_at_a_stop_sequence_or_at_its_cap(desk):
    desk.use(part_of)
    stopped = desk.chat(pasted("Translate this."), stop=["5. Keys"], stream=True)
    assert streamed(stopped) == LEASE[: LEASE.index("5. Keys")]
    [choice] = desk.chat(pasted("Translate this."), max_tokens=700).json()["choices"]
    assert choice["finish_reason"] == "length" and LEASE.startswith(choice["message"]["content"])
    assert 450 < len(re.findall(r"\w+|[^\w\s]", choice["message"]["content"])) <= 700


def test_only_the_merge_has_the_clients_schema_stops_and_cap(desk):
    schema = {"type": "object", "required": ["rules"]}
    desk.use(lambda ask: rules_in(ask) if part_of(ask) else json.dumps({"rules": rules_in(ask)}))
    fields = {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}
    fields |= {"stop": ["##"], "max_tokens": 99}
    reply = desk.chat(pasted("List every rule."), **fields)
    *parts, merge = desk.asks
    assert fields.items() <= merge.body.items()
    assert not any(ask.body.get(name) == fields[name] for ask in parts for name in fields)
    assert json.loads(message(reply)["content"]) == {"rules": " ".join(RULES)}


def test_long_notes_are_merged_in_rounds_and_empty_ones_add_nothing(desk):
    desk.use(lambda ask: "NONE" if "1. Scope" in ask.prompt else rules_in(ask) + " and" * 150)
    text = message(desk.chat(pasted("Summarise this.", lease(8))))["content"]
    merges = [ask for ask in desk.asks if not part_of(ask)]
    assert len(merges) > 2 and not any("NONE" in ask.prompt for ask in merges)
    assert re.findall(r"R9\w", text) == [f"R9{letter}" for letter in "abcdefgh"]


@pytest.mark.parametrize("instruction", ["Summarise this.", "Translate this."])
@pytest.mark.parametrize("stream", [False, True])
def test_a_part_that_fails_is_an_error(desk, instruction, stream):
    failure = web.Response(status=500, text="out of memory")
    desk.use(lambda ask: failure if len(desk.asks) == 3 else part_of(ask))
    reply = desk.chat(pasted(instruction), stream=stream)
    assert reply.status_code == (200 if stream else 500) and '"stop"' not in reply.text
    error = (events(reply)[-1] if stream else reply.json())["error"]["message"]
    assert re.match(r"Reading part 3 of \d+ failed: .*out of memory", error)
    assert len(desk.asks) == 3


def test_an_answer_that_is_cut_short_never_passes_for_whole(desk):
    def runs_on(ask):
        ask.finish = "length" if len(desk.asks) == 2 else "stop"
        return part_of(ask) if "Translate" in ask.prompt else rules_in(ask)

    desk.use(runs_on)
    assert "part 2" in desk.chat(pasted("Translate this.")).json()["error"]["message"]
    desk.use(runs_on)
    reply = desk.chat(pasted("Summarise this."))
    assert "notes_cut" in codes(reply) and "may miss" in message(reply)["reasoning"]


def test_too_many_parts_are_refused_at_once(desk, monkeypatch):
    monkeypatch.setattr(part_calls, "MOST_PARTS", 3)
    reply = desk.chat(pasted("Summarise this."))
    assert reply.status_code == 400 and not desk.asks
    assert re.search(r"tokens, which make \d+ parts of \d+, and at most 3", reply.text)


def test_a_lookup_is_one_call_and_says_how_much_was_read(desk):
    reply = desk.chat(pasted(LOOKUP))
    [ask] = desk.asks
    share = reply.json()["leadline"]["reading"]["share"]
    assert "eleven years" in ask.prompt and 0 < share < ask.tokens / 2500
    assert codes(reply) == ["document_excerpted"]
    assert f"about {share:.0%}" in message(reply)["reasoning_content"]


@pytest.mark.parametrize("question", [LOOKUP, "What are the main rules?"])
@pytest.mark.parametrize("route", ["/api/chat", "/api/generate"])
def test_sources_in_the_system_text_are_read(desk, question, route):
    system = f"Cite your sources.\n<source>\n{LEASE}\n</source>"
    fields = {"system": system, "prompt": question} if route == "/api/generate" else {}
    reply = desk.chat([{"role": "system", "content": system}, user(question)], route, **fields)
    assert "sources_moved" in codes(reply) and (len(desk.asks) == 1) == (question == LOOKUP)
    assert any("eleven years" in ask.prompt for ask in desk.asks)
    assert {ask.body["messages"][0]["content"] for ask in desk.asks} == {"Cite your sources."}


def test_a_later_question_gets_its_section_whole_and_the_users_rules(desk):
    done = {"role": "assistant", "content": "Done."}
    history = [user("Always answer in Dutch."), done, *pasted("Summarise this."), done]
    desk.chat([*history, user("Translate section 4.")])
    [ask] = desk.asks
    assert LEASE[LEASE.index("4. Patents") : LEASE.index("5. Keys")].strip() in ask.prompt
    assert "in Dutch" in ask.prompt


@pytest.mark.parametrize(("documents", "status"), [("excerpt", 200), ("refuse", 400)])
def test_the_setting_chooses_one_call_or_a_refusal(documents, status):
    with desk_with(documents=documents) as desk:
        reply = desk.chat(pasted("Summarise this."))
    assert reply.status_code == status and len(desk.asks) == (status == 200)
    assert codes(reply) == ["document_excerpted"] * (status == 200)


def test_a_safe_depth_holds_and_a_strict_request_is_still_refused():
    with desk_with(safe_depth=400) as desk:
        assert message(desk.chat(pasted("Summarise this.")))["content"].split() == RULES
        assert max(ask.tokens for ask in desk.asks) <= 400
        assert desk.chat(pasted("Summarise this."), "/api/chat", truncate=False).status_code == 400


def test_calls_run_side_by_side_and_answer_in_order():
    running, most = set(), []

    async def ask(n):
        running.add(n)
        most.append(len(running))
        await asyncio.sleep(0.001 * (5 - n))
        running.remove(n)
        return n

    async def all_of_them():
        return [n async for n in answered([lambda n=n: ask(n) for n in range(5)], 3)]

    assert asyncio.run(all_of_them()) == list(range(5)) and max(most) == 3


@pytest.mark.parametrize("route", CHATS)
def test_progress_is_in_the_reasoning_and_is_taken_out_of_the_history(desk, route):
    asks_for = {"/v1/messages": {"thinking": {"type": "enabled"}}}
    asks_for["/v1/responses"] = {"reasoning": {"summary": "auto"}}
    reply = desk.chat(pasted("Summarise this."), route, stream=True, **asks_for.get(route, {}))
    parts = len(desk.asks) - 1
    assert all(f"Reading part {n + 1} of {parts}." in reply.text for n in range(parts))

    body = desk.chat(pasted(LOOKUP), route, **asks_for.get(route, {})).json()
    back = body.get("output") or [
        body.get("message") or (body["choices"][0]["message"] if "choices" in body else body)
    ]
    assert "[Leadline: " in json.dumps(back)
    desk.chat([user("Hello."), *back, user("Thanks.")], route)
    assert "Leadline" not in json.dumps(desk.asks[-1].body)


@pytest.mark.parametrize("instruction", [LOOKUP, "Summarise this."])
def test_the_official_sdks_give_the_models_text_alone(desk, instruction):
    desk.use(lambda ask: "The answer.")
    messages, texts = pasted(instruction), []
    with openai.OpenAI(base_url=f"{desk.url}/v1", api_key="k") as sdk:
        texts.append(sdk.chat.completions.create(model="sim", messages=messages).choices[0].message)
        with sdk.chat.completions.stream(model="sim", messages=messages) as stream:
            assert len({event.chunk.id for event in stream if event.type == "chunk"}) == 1
            texts.append(stream.get_final_completion().choices[0].message)
        assert [said.role for said in texts] == ["assistant"] * 2
        texts = [said.content for said in texts]
        texts.append(sdk.responses.create(model="sim", input=messages).output[0].content[0].text)
        with sdk.responses.stream(
            model="sim", input=messages, reasoning={"effort": "low"}
        ) as stream:
            texts.append(stream.get_final_response().output_text)
    with anthropic.Anthropic(base_url=desk.url, api_key="k") as sdk:
        asked = {"model": "sim", "messages": messages, "max_tokens": 500}
        texts.append(sdk.messages.create(**asked).content[0].text)
        with sdk.messages.stream(**asked, thinking={"type": "adaptive"}) as stream:
            texts.append(stream.get_final_text())
    sdk = ollama.Client(desk.url)
    texts.append(sdk.chat("sim", messages).message.content)
    texts.append(
        "".join(p.response for p in sdk.generate("sim", messages[0]["content"], stream=True))
    )
    assert texts == ["The answer."] * 8


def test_the_library_says_that_only_a_part_is_there(desk):
    receipt = fit_messages(pasted("Summarise this."), "sim", desk.server.url).receipt
    assert [flag.code for flag in receipt.flags] == ["document_excerpted"]
    assert receipt.reading.share < 0.5 and not desk.asks


def test_tools_go_to_the_last_call_alone(desk):
    desk.use(lambda ask: rules_in(ask) if part_of(ask) else [("save", {"text": "Done"})])
    tools = [{"type": "function", "function": {"name": "save", "parameters": {}}}]
    reply = desk.chat(pasted("Summarise this, and save the summary."), tools=tools)
    assert ["tools" in ask.body for ask in desk.asks] == [False] * (len(desk.asks) - 1) + [True]
    assert message(reply)["tool_calls"][0]["function"]["name"] == "save"
