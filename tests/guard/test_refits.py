"""Servers that read less, or count more, than Leadline expects. The fake stands in for faults."""

import base64
import io
import json
from contextlib import asynccontextmanager, contextmanager

import pytest
from aiohttp import web
from PIL import Image

from tests.proxy.stack import CHATS, chat_body, client, codes, events, user
from tests.support.proxy import on_a_thread, proxy_for

WINDOW = 8192


def words_of(body):
    parts = [m["content"] for m in body["messages"]]
    texts = [p if isinstance(p, str) else " ".join(q.get("text", "") for q in p) for p in parts]
    return sum(len(text.split()) for text in texts)


def images_of(body):
    parts = [p for m in body["messages"] if isinstance(m["content"], list) for p in m["content"]]
    return [part["image_url"]["url"] for part in parts if "image_url" in part]


@contextmanager
def compatible(reads):
    """A server with no tokenizer. `reads(body)` gives its count, or the error to refuse with."""
    bodies = []

    async def models(request):
        return web.json_response({"data": [{"id": "m", "context_length": WINDOW}]})

    async def chat(request):
        bodies.append(body := await request.json())
        if isinstance(read := reads(body), dict):
            return web.json_response({"error": read}, status=400)
        message = {"content": "Whole." if read >= words_of(body) else "From a part."}
        usage = {"prompt_tokens": read, "completion_tokens": 2}
        if not body.get("stream"):
            choice = {"message": message, "finish_reason": "stop"}
            return web.json_response({"choices": [choice], "usage": usage})
        chunks = [{"choices": [{"delta": message}]}, {"choices": [{"finish_reason": "stop"}]}]
        chunks.append({"choices": [], "usage": usage})
        text = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
        return web.Response(text=text, content_type="text/event-stream")

    @asynccontextmanager
    async def running():
        app = web.Application()
        app.add_routes([web.get("/v1/models", models), web.post("/v1/chat/completions", chat)])
        runner = web.AppRunner(app)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        await runner.cleanup()

    with on_a_thread(running()) as upstream, proxy_for(upstream) as url, client(url) as http:

        def ask(messages, route="/v1/chat/completions", **fields):
            return http.post(route, json=chat_body(route, "m", messages, **fields))

        yield ask, bodies


def chat(words):
    turn = [user("a " * 50), {"role": "assistant", "content": "b " * 50}]
    return [*turn * (words // 100), user("And now?")]


def halves_past_2048(body):
    return words_of(body) if words_of(body) <= 2048 else 1024


def drops_messages_past_1500(body):
    while words_of(body) > 1500:
        body = {"messages": body["messages"][1:]}
    return words_of(body)


@pytest.mark.parametrize("reads", [halves_past_2048, drops_messages_past_1500])
@pytest.mark.parametrize("stream", [False, True])
def test_a_prompt_that_the_server_cuts_is_refitted(reads, stream):
    with compatible(reads) as (ask, _):
        response = ask(chat(2500), stream=stream)
    assert "Whole." in response.text
    assert "From a part" not in response.text
    assert '"refitted"' in response.text


@pytest.mark.parametrize("route", CHATS)
def test_a_stream_whose_cut_shows_too_late_ends_in_an_error_and_the_next_is_whole(route):
    with compatible(halves_past_2048) as (ask, _):
        assert "Whole." in ask(chat(2000), route, stream=True).text
        cut = ask(chat(2100), route, stream=True)
        again = ask(chat(2100), route, stream=True)
    assert "can't be trusted" in json.dumps(events(cut)[-1])
    for ending in ('"stop"', "end_turn", "response.completed"):
        assert ending not in cut.text
    assert "Whole." in again.text


def test_a_cut_of_text_with_no_spaces_is_known_by_its_round_count():
    def reads(body):
        tokens = sum(len(message["content"]) for message in body["messages"])
        return tokens if tokens <= 1024 else 1024

    turn = [user("水深" * 25), {"role": "assistant", "content": "測定" * 25}]
    with compatible(reads) as (ask, bodies):
        response = ask([*turn * 15, user("何?")])
    assert codes(response) == ["refitted"]
    assert reads(bodies[-1]) < 1024


def test_an_honest_count_that_happens_to_be_round_is_believed():
    with compatible(words_of) as (ask, _):
        assert "leadline" not in ask([user("a " * 1024)]).json()


def test_a_count_that_leaves_out_the_cache_is_not_taken_for_a_cut():
    cached = [0]

    def reads(body):
        cached.append(words_of(body))
        return cached[-1] - cached[-2]

    with compatible(reads) as (ask, _):
        ask(chat(1000))
        response = ask(chat(1300))
    assert response.headers["X-Leadline-Compacted"] == "false"
    assert "refitted" not in codes(response)


def test_a_server_that_takes_no_low_cap_still_streams():
    def reads(body):
        return {"message": "Too few tokens."} if body["max_tokens"] < 16 else words_of(body)

    with compatible(reads) as (ask, _):
        assert "Whole." in ask(chat(1500), stream=True).text


def refusing(count, *, tells=True):
    def reads(body):
        if count(body) < WINDOW:
            return count(body)
        return {"type": "exceed_context_size_error"} | (
            {"n_prompt_tokens": count(body)} if tells else {}
        )

    return reads


@pytest.mark.parametrize("tells", [True, False])
def test_what_the_server_adds_is_made_room_for(tells):
    with compatible(refusing(lambda body: words_of(body) + 7500, tells=tells)) as (ask, _):
        assert codes(ask(chat(5000))) == ["refitted"]


def picture(side, shade=0):
    file = io.BytesIO()
    Image.new("L", (side, side), shade).save(file, "PNG")
    url = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def album(sides):
    turns = [
        user([picture(side, n), {"type": "text", "text": "Look."}]) for n, side in enumerate(sides)
    ]
    return [m for turn in turns for m in (turn, {"role": "assistant", "content": "Seen."})][:-1]


def with_images(body):
    """An image costs a token for each pixel of its side."""
    files = [io.BytesIO(base64.b64decode(url.partition(",")[2])) for url in images_of(body)]
    return words_of(body) + sum(Image.open(file).width for file in files)


def test_a_chat_with_any_number_of_dear_images_is_served():
    with compatible(refusing(with_images)) as (ask, bodies):
        for count in (1, 3, 4, 5, 12):
            assert ask(album([2000] * count)).status_code == 200
            assert len(images_of(bodies[-1])) >= min(count, 2)
    assert max(map(with_images, bodies)) < WINDOW - 1024


def test_small_images_that_fit_all_stay_and_each_size_is_measured_once():
    with compatible(refusing(with_images)) as (ask, bodies):
        response = ask(album([2000] + [20] * 30))
    assert response.headers["X-Leadline-Compacted"] == "false"
    assert [len(images_of(body)) for body in bodies] == [1, 1, 31]
