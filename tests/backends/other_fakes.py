"""Stand-ins for more servers. Each follows the source or the documentation that it names."""

import asyncio
import json

from aiohttp import web

from tests.backends.fakes import CHAT, SAID, Fake, FakeVllm, error, render, reply, split


def size(body):
    return len(split(render(body)))


def llama_refusal(tokens, window):
    message = f"request ({tokens} tokens) exceeds the available context size ({window} tokens)"
    fields = {"type": "exceed_context_size_error", "n_prompt_tokens": tokens, "n_ctx": window}
    return web.json_response({"error": {"code": 400, "message": message} | fields}, status=400)


class OneModel(Fake):
    """Lists `MODEL` with `entry`'s fields, and refuses a long prompt as llama-server does."""

    MODEL, entry, like_ollama = "chat", {}, False

    def __init__(self, **changes):
        super().__init__(**changes)
        self.routes |= self.own_routes()
        if self.like_ollama:
            self.routes["/api/version"] = lambda _: {"version": "0.16.1"}

    def own_routes(self):
        return {}

    def models(self, _):
        return {"object": "list", "data": [{"id": self.MODEL, "object": "model"} | self.entry]}

    def chat(self, body):
        tokens = size(body)
        return reply(body, tokens) if tokens < self.window else llama_refusal(tokens, self.window)


class FakeLlamaServer(OneModel):
    """Held to a real one's recorded answers."""

    MODEL, entry = "weights.gguf", {"owned_by": "llamacpp"}

    def own_routes(self):
        return {
            "/props": lambda _: {"default_generation_settings": {"n_ctx": self.window}},
            "/apply-template": lambda body: {"prompt": render(body).removeprefix("<|bos|>")},
            "/tokenize": lambda body: {"tokens": [0] * len(self.read(body))},
        }

    def read(self, body):
        return split("<|bos|>" + body["content"]) if "content" in body else []


class FakeLlamaSwap(Fake):
    """`internal/server/api.go`. `behind` has a fake for each model's server."""

    MODEL = "small"

    def __init__(self, **changes):
        self.behind = {"small": FakeLlamaServer(), "team/large": FakeVllm(window=2048)}
        self.started = []
        super().__init__(**changes)
        self.routes |= {
            "/api/version": lambda _: {"version": "v230", "commit": "abc"},
            "/running": lambda _: {"running": [{"model": name} for name in self.started[-1:]]},
        }
        for name, server in self.behind.items():
            self.routes[f"/api/models/unload/{name}"] = lambda _: self.started.clear() or {}
            for path in server.routes:
                self.routes[f"/upstream/{name}{path}"] = lambda b, n=name, p=path: self.on(n, p, b)

    def no_route(self, request):
        if request.path.startswith(tuple(f"/upstream/{name}/" for name in self.behind)):
            return super().no_route(request)
        return error(404, "model not found")

    def models(self, _):
        return {"data": [{"id": name, "owned_by": "llama-swap"} for name in self.behind]}

    def chat(self, body):
        return self.on(body["model"], CHAT, body)

    def on(self, name, path, body):
        if self.started[-1:] != [name]:
            self.started.append(name)
        return self.behind[name].routes[path](body)


class FakeLemonade(OneModel):
    """`docs/api/lemonade.md`, and `model_json.cpp` for the window of a model that isn't loaded."""

    like_ollama, loaded = True, False

    def own_routes(self):
        def set_loaded(loaded):
            self.loaded = loaded
            return {"status": "success"}

        return {
            "/v1/health": lambda _: {
                "all_models_loaded": [{"model_name": self.MODEL}] * self.loaded
            },
            "/v1/load": lambda _: set_loaded(True),
            "/v1/unload": lambda _: set_loaded(False),
        }

    @property
    def entry(self):
        sizes = {
            "max_context_window": 40960,
            "context_length": self.window if self.loaded else 40960,
        }
        return {"owned_by": "lemonade", "labels": ["reasoning"], "size": 0.38} | sizes


class FakeKoboldCpp(OneModel):
    """`koboldcpp.py`. It cuts a prompt until the reply's cap fits too, and takes any name."""

    MODEL, entry, like_ollama = "koboldcpp/chat", {"owned_by": "koboldcpp"}, True

    def own_routes(self):
        def count(body):
            tokens = 1 + len(split(body["prompt"]))
            return {"value": tokens if tokens < 50_000 else 0}

        window = {"value": self.window}
        return {
            "/api/extra/true_max_context_length": lambda _: window,
            "/api/extra/tokencount": count,
        }

    def chat(self, body):
        assert size(body) + body["max_tokens"] <= self.window, "a real one would cut the prompt"
        return reply(body, size(body))


class FakeDocker(OneModel):
    """Its REST reference, and the bug reports in which the listed window isn't the one in use."""

    MODEL = "docker.io/ai/chat:latest"
    entry, like_ollama = {"owned_by": "docker", "dmr": {"context_window": 1024}}, True


class FakeJan(OneModel):
    """`src-tauri/src/core/server/proxy.rs`."""

    MODEL, entry = "Jan-chat", {"owned_by": "llama.cpp"}


class FakeMlxLm(OneModel):
    """`mlx_lm/server.py` of 0.32. It reads a prompt of any length."""

    def own_routes(self):
        return {"/health": lambda _: {"status": "ok"}}

    def chat(self, body):
        return reply(body, size(body))


class FakeLlamaCppPython(OneModel):
    """Held to a real one's recorded answers. `overlaps` counts calls that would end a stream."""

    entry, busy, overlaps = {"owned_by": "me"}, 0, 0

    def own_routes(self):
        return {"/extras/tokenize/count": lambda body: {"count": 1 + len(split(body["input"]))}}

    async def handle(self, request):
        self.overlaps += self.busy
        self.busy += 1
        await asyncio.sleep(0.002)
        answer = await super().handle(request)
        self.busy -= 1
        return answer

    def chat(self, body):
        if (tokens := size(body)) < self.window:
            return reply(body | {"stream_options": {}}, tokens)
        if body.get("stream"):
            return web.Response(content_type="text/event-stream")
        said = (
            f"This model's maximum context length is {self.window} tokens. However, you requested "
            f"{tokens} tokens ({tokens} in the messages, None in the completion)."
        )
        return web.json_response({"error": {"message": said}}, status=400)


class FakeSglang(FakeVllm):
    """`srt/entrypoints/http_server.py` and `openai/serving_tokenize.py` of 1.0.1."""

    def __init__(self, **changes):
        super().__init__(**changes)
        self.routes["/get_server_info"] = lambda _: {"max_req_input_len": self.window}

    def models(self, _):
        return {"data": [{"id": self.MODEL, "owned_by": "sglang", "max_model_len": 32768}]}

    def tokenize(self, body):
        return super().tokenize(body) | {"max_model_len": 131072}

    def detokenize(self, body):
        self.hides_special_tokens = body.get("skip_special_tokens", True)
        return {"text": super().detokenize(body)["prompt"]}


class FakeNewOllama(Fake):
    """`server/sched.go` from 0.30. `loads` has the window and the `shift` of each load."""

    MODEL = "chat:latest"

    def __init__(self, **changes):
        self.format, self.runner, self.loads = "gguf", None, []
        super().__init__(**changes)
        self.routes = {
            "/api/version": lambda _: {"version": "0.33.0"},
            "/api/tags": lambda _: {"models": [{"name": self.MODEL, "digest": "d"}]},
            "/api/ps": self.running,
            "/api/show": self.show,
            "/api/chat": self.chat,
            "/api/generate": self.chat,
        }

    def show(self, _):
        info = {"general.architecture": "gptoss", "gptoss.context_length": 8192}
        return {"details": {"format": self.format}, "model_info": info}

    def running(self, _):
        runners = [self.runner] if self.runner else []
        return {"models": [{"name": self.MODEL, "context_length": w} for w, _ in runners]}

    def chat(self, body):
        if body.get("keep_alive") == 0:
            self.runner = None
            return {"done": True, "done_reason": "unload"}
        if body.get("think") not in (None, True, False, "low", "medium", "high"):
            return web.json_response({"error": "invalid think value"}, status=400)
        wanted = (body.get("options", {}).get("num_ctx", self.window), body.get("shift", True))
        if not self.runner or (self.runner != wanted and self.format == "gguf"):
            self.runner = wanted
            self.loads.append(wanted)
        tokens = size(body) if body.get("messages") else len(split(body.get("prompt", "")))
        if self.count([0] * tokens) >= self.runner[0] and body.get("truncate") is False:
            said = "the prompt is longer than the context length currently available to the model"
            return web.json_response({"error": said}, status=400)
        line = {"message": {"content": SAID}, "done": True, "prompt_eval_count": tokens}
        return web.Response(text=json.dumps(line) + "\n")


TELL_A_WINDOW = {
    "llama-server": FakeLlamaServer,
    "llama-swap": FakeLlamaSwap,
    "Lemonade": FakeLemonade,
    "KoboldCpp": FakeKoboldCpp,
    "Docker Model Runner": FakeDocker,
    "SGLang": FakeSglang,
    "Ollama": FakeNewOllama,
}
TELL_NONE = {"Jan": FakeJan, "mlx-lm": FakeMlxLm, "llama-cpp-python": FakeLlamaCppPython}
