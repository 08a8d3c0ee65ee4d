"""A simulated model behind a stand-in for llama-server, for curves that no small model has.

    with simulate(lambda ask: "Paris" if ask.tokens < 2000 else "No idea.") as server: ...

A model is a function of an `Ask`. It gives text, a list of `(name, arguments)` calls, or an
aiohttp response. A token is a word or a punctuation mark.
"""

import asyncio
import inspect
import json
import os
import re
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from aiohttp import web

from leadline.probe.checking import reference
from tests.support.proxy import on_a_thread

_TOKEN = re.compile(r"<\|\w+\|>|\w+|[^\w\s]")


@dataclass
class Ask:
    body: dict
    prompt: str
    tokens: int
    read: int
    """What the server will say that it read. A model may lower it."""
    finish: str = "stop"

    @property
    def question(self):
        return next(m["content"] for m in reversed(self.body["messages"]) if m["role"] == "user")


@dataclass
class Server:
    model: object
    name: str
    window: int
    url: str = ""
    asks: list = field(default_factory=list)


@contextmanager
def simulate(model, *, name="sim", window=8192, key=None):
    """The `Server`, whose `model` and `window` may be changed while it runs."""
    with on_a_thread(_serve(Server(model, name, window), key)) as server:
        yield server


def oracle(suite):
    """A model that gives each case of a suite its reference answer, in either mode."""
    cases = {case.prompt: case for case in suite.cases}

    def answer(ask):
        messages = ask.body["messages"]
        start = max(i for i, message in enumerate(messages) if message["content"] in cases)
        taken = sum(message["role"] == "assistant" for message in messages[start:])
        step = reference(cases[messages[start]["content"]])[taken]
        calls = [(call.name, call.argument_object()) for call in step.calls]
        if calls and "tools" not in ask.body:
            return "\n".join(json.dumps({"name": n, "arguments": a}) for n, a in calls)
        return calls or step.text

    return answer


def reader(cliff):
    """Answers `recall` from the prompt's own text, and is lost past `cliff` tokens."""

    def answer(ask):
        asked = re.findall(r"In which city is (.+?)\?", ask.question)
        found = asked and re.findall(rf"{asked[-1]} is in (\w+)", ask.prompt)
        return found[-1] if found and ask.tokens <= cliff else "I don't know."

    return answer


def _render(body):
    parts = [f"<|tools|>{json.dumps(body['tools'])}<|end|>"] if body.get("tools") else []
    for message in body["messages"]:
        calls = "".join(
            f"<|call|>{call['function']['name']} {call['function']['arguments']}"
            for call in message.get("tool_calls") or ()
        )
        parts.append(f"<|{message['role']}|>\n{message.get('content') or ''}{calls}<|end|>\n")
    return "".join(parts) + "<|assistant|>\n"


def _completion(ask, answer, cached):
    message = {"role": "assistant", "content": answer if isinstance(answer, str) else ""}
    if not isinstance(answer, str):
        message["tool_calls"] = [
            {"id": f"call{i}", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for i, (name, arguments) in enumerate(answer)
        ]
    written, cached = len(_TOKEN.findall(str(answer))), min(cached, ask.read)
    return {
        "choices": [{"index": 0, "message": message, "finish_reason": ask.finish}],
        "usage": {"prompt_tokens": ask.read, "completion_tokens": written},
        "timings": {"cache_n": cached, "prompt_n": ask.read - cached, "predicted_n": written},
    }


@asynccontextmanager
async def _serve(server, key):
    slot, last = asyncio.Lock(), []

    async def chat(body):
        prompt = _render(body)
        tokens = _TOKEN.findall(prompt)
        if len(tokens) >= server.window:
            error = {"type": "exceed_context_size_error", "message": "The request is too long."}
            return web.json_response({"error": error}, status=400)
        async with slot:
            server.asks.append(ask := Ask(body, prompt, len(tokens), len(tokens)))
            cached, last[:] = len(os.path.commonprefix([last, tokens])), tokens  # noqa: RUF071
            answer = server.model(ask)
            answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, web.Response):
            return answer
        return web.json_response(_completion(ask, answer, cached))

    async def handle(request):
        if key and request.headers.get("Authorization") != f"Bearer {key}":
            return web.json_response({"error": "Invalid API Key"}, status=401)
        body = await request.json() if request.method == "POST" else {}
        match request.path:
            case "/v1/chat/completions":
                return await chat(body)
            case "/v1/models":
                return web.json_response({"data": [{"id": server.name, "owned_by": "llamacpp"}]})
            case "/props":
                settings = {"default_generation_settings": {"n_ctx": server.window}}
                return web.json_response(settings | {"model_path": f"{server.name}.gguf"})
            case "/apply-template":
                return web.json_response({"prompt": _render(body)})
            case "/tokenize":
                return web.json_response({"tokens": [0] * len(_TOKEN.findall(body["content"]))})
        return web.json_response({"error": "Not found"}, status=404)

    app = web.Application(client_max_size=2**26)
    app.router.add_route("*", "/{path:.*}", handle)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    server.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    try:
        yield server
    finally:
        await runner.cleanup()
