"""Stand-ins for the servers that need a GPU or a desktop.

vLLM's is held to a real one's recorded answers, and has the limit of 0.36's `renderers/params.py`.
LM Studio's follows its REST documentation for 0.4, and its bug tracker for overflow and thinking.
"""

import json
import re
from contextlib import asynccontextmanager, contextmanager

from aiohttp import web

from tests.support.proxy import on_a_thread

CHAT = "/v1/chat/completions"
SAID = "All is well."

_TOKEN = re.compile(r"<\|\w+\|>|</?think>| ?[a-z]{1,6}|.", re.DOTALL)


def split(text):
    return _TOKEN.findall(text)


def render(body):
    turns = [("system", json.dumps(body["tools"]))] if body.get("tools") else []
    for message in body["messages"]:
        calls = [call["function"] for call in message.get("tool_calls") or ()]
        said = "".join(f"<|call|>{call['name']}\n{call['arguments']}<|end|>" for call in calls)
        thought = f"<think>{message['reasoning']}</think>" if message.get("reasoning") else ""
        turns.append((message["role"], thought + (message.get("content") or "") + said))
    prompt = "".join(f"<|start|>{role}\n{text}<|end|>\n" for role, text in turns)
    thinks = body.get("chat_template_kwargs", {}).get("enable_thinking", True)
    return f"<|bos|>{prompt}<|start|>assistant\n" + ("" if thinks else "<think></think>")


def error(status, message):
    return web.json_response({"error": {"message": message, "code": status}}, status=status)


def events(*chunks, name=""):
    lines = [f"{name}data: {json.dumps(chunk)}\n\n" for chunk in chunks]
    ending = "" if name else "data: [DONE]\n\n"
    return web.Response(text="".join(lines) + ending, content_type="text/event-stream")


def reply(body, prompt_tokens, text=SAID):
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": len(split(text))}
    if not body.get("stream"):
        said = {"message": {"role": "assistant", "content": text}} if "messages" in body else {}
        choice = (said or {"text": text}) | {"index": 0, "finish_reason": "stop"}
        return web.json_response({"model": body["model"], "choices": [choice], "usage": usage})
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in split(text))]
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
    if body.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    return events(*chunks)


def vectors(read, tokens):
    """The first number of each vector is how many tokens were read."""
    data = [{"index": i, "embedding": [float(size), 1.0]} for i, size in enumerate(read)]
    return web.json_response({"data": data, "usage": {"prompt_tokens": tokens}})


class Fake:
    """A server that says only its models and its window, under the name `window_field`."""

    window_field = "context_length"

    def __init__(self, window=1024, **changes):
        self.url, self.window, self.key, self.calls = "", window, None, []
        self.routes = {"/v1/models": self.models, CHAT: self.chat}
        self.surprises = 0
        """How many of the next prompts turn out longer than the window."""
        vars(self).update(changes)

    def bodies(self, path):
        return [body for called, body in self.calls if called == path]

    async def handle(self, request):
        body = await request.json() if request.can_read_body else {}
        self.calls.append((request.path, body))
        has_key = request.headers.get("Authorization") == f"Bearer {self.key}"
        if self.key and self.guards(request.path) and not has_key:
            return web.json_response({"error": "Unauthorized"}, status=401)
        if request.path not in self.routes:
            return self.no_route(request)
        answer = self.routes[request.path](body | dict(request.query))
        return web.json_response(answer) if isinstance(answer, dict) else answer

    def count(self, tokens):
        self.surprises, surprise = max(self.surprises - 1, 0), self.surprises
        return len(tokens) + (self.window if surprise else 0)

    def guards(self, path):
        return True

    def no_route(self, request):
        return web.json_response({"detail": "Not Found"}, status=404)

    def models(self, _):
        return {"data": [{"id": "sized", self.window_field: self.window}, {"id": "unsized"}]}

    def chat(self, body):
        return reply(body, len(split(render(body))))


class FakeVllm(Fake):
    MODEL = "acme/Chat-7B"

    def __init__(self, *, dev_mode=False, **changes):
        self.asleep, self.hides_special_tokens = False, False
        self.pieces, self.most_tokenized = {}, 131072
        super().__init__(**changes)
        self.routes |= {
            "/tokenize": self.tokenize,
            "/detokenize": self.detokenize,
            "/v1/completions": self.chat,
            "/v1/embeddings": self.embed,
            "/metrics": lambda _: web.Response(
                text="# TYPE vllm:cache_config_info gauge\n"
                'vllm:cache_config_info{block_size="16",cache_dtype="fp8",'
                'mamba_cache_dtype="auto"} 1.0\n'
            ),
        }
        if dev_mode:
            self.routes |= {
                "/sleep": lambda _: self.sleep(True),
                "/wake_up": lambda _: self.sleep(False),
                "/is_sleeping": lambda _: {"is_sleeping": self.asleep},
            }

    def guards(self, path):
        return path.startswith("/v1")

    def sleep(self, asleep):
        self.asleep = asleep
        return {"status": "sleeping" if asleep else "awake"}

    def models(self, _):
        base = {"id": self.MODEL, "root": self.MODEL, "parent": None, "max_model_len": self.window}
        lora = {"id": "tuned", "root": "/loras/a", "parent": self.MODEL, "max_model_len": None}
        return {"object": "list", "data": [card | {"owned_by": "vllm"} for card in (base, lora)]}

    def read(self, body):
        return split(render(body) if "messages" in body else "<|bos|>" + body["prompt"])

    def tokenize(self, body):
        if body["model"] not in (self.MODEL, "tuned"):
            return error(404, f"The model `{body['model']}` does not exist.")
        tokens = [self.pieces.setdefault(piece, len(self.pieces)) for piece in self.read(body)]
        if len(tokens) > self.most_tokenized:
            return self.refusal()
        return {"tokens": tokens, "count": len(tokens), "max_model_len": self.window}

    def detokenize(self, body):
        pieces = list(self.pieces)
        text = "".join(pieces[token] for token in body["tokens"])
        return {"prompt": re.sub(r"<\|\w+\|>", "", text) if self.hides_special_tokens else text}

    def chat(self, body):
        assert not self.asleep, "a real one would never answer"
        if "messages" in body:  # Only this route takes past thinking under its older name too.
            turns = [{"reasoning": m.get("reasoning_content")} | m for m in body["messages"]]
            body = body | {"messages": turns}
        size = self.count(self.read(body))
        return self.refusal() if size > self.window else reply(body, size)

    def embed(self, body):
        assert not self.asleep, "a real one would never answer"
        sizes = [len(self.read({"prompt": text})) for text in body["input"]]
        if max(sizes) > self.window and body.get("truncate_prompt_tokens") != -1:
            return self.refusal()
        read = [min(size, self.window) for size in sizes]
        return vectors(read, sum(read))

    def refusal(self):
        return error(
            400,
            f"This model's maximum context length is {self.window} tokens. However, your prompt "
            f"contains at least {self.window + 1} input tokens",
        )


class FakeLmStudio(Fake):
    """`overflow` is an error's text, `truncate` for a silent cut, or `empty` for no reply."""

    MODEL, EMBEDDER = "acme/chat-7b", "text-embedding-small"

    def __init__(self, **changes):
        self.loaded, self.jit, self.cuts = {}, True, 0
        self.overflow = "truncate"
        super().__init__(**changes)
        self.routes |= {
            "/api/v1/models": self.catalog,
            "/api/v1/models/unload": self.unload,
            "/v1/embeddings": self.embed,
        }

    def no_route(self, request):
        said = f"Unexpected endpoint or method. ({request.method} {request.path})"
        return web.json_response({"error": said})

    def models(self, _):
        return {"data": [{"id": self.MODEL, "owned_by": "organization_owner"}]}

    def catalog(self, _):
        reasoning = {"allowed_options": ["off", "on"], "default": "on"}
        able = {"vision": False, "trained_for_tool_use": True, "reasoning": reasoning}
        models = [
            {"type": "llm", "key": self.MODEL, "max_context_length": 131072, "capabilities": able},
            {"type": "embedding", "key": self.EMBEDDER, "max_context_length": 2048},
        ]
        for model in models:
            model["loaded_instances"] = [
                {"id": name, "config": {"context_length": window}}
                for name, window in self.loaded.items()
                if name.startswith(model["key"])
            ]
        return {"models": models}

    def unload(self, body):
        del self.loaded[body["instance_id"]]
        return body

    def chat(self, body):
        if body["model"] not in self.loaded and not self.jit:
            return error(400, "No models loaded. Please load a model in the developer page.")
        if body.get("response_format", {}).get("type") == "json_object":
            return error(400, "'response_format.type' must be 'json_schema' or 'text'")
        window = self.loaded.setdefault(body["model"], self.window)
        size = self.count(split(render(body)))
        if size < window:
            return reply(body, size)
        self.cuts += 1
        if self.overflow in ("truncate", "empty"):
            return reply(body, size, SAID if self.overflow == "truncate" else "")
        refusal = {"error": {"message": self.overflow}}
        return events(refusal, name="event: error\n") if body.get("stream") else refusal

    def embed(self, body):
        window = self.loaded.setdefault(body["model"], self.window)
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        self.cuts += sum(len(split(text)) > window for text in texts)
        return vectors([min(len(split(text)), window) for text in texts], 0)


@contextmanager
def serving(fake):
    @asynccontextmanager
    async def running():
        app = web.Application(client_max_size=2**27)
        app.router.add_route("*", "/{path:.*}", fake.handle)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        fake.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield fake
        await runner.cleanup()

    with on_a_thread(running()):
        yield fake
