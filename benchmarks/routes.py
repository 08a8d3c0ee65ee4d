"""The time that Leadline adds for each dialect on each kind of server.

The figures leave out what the upstream takes over the same chat in its own protocol.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import median

from msgspec import json

from benchmarks import histories
from benchmarks.speed import WINDOW, Bench, run_bench
from benchmarks.standin import CHAT, Json
from benchmarks.timing import cpu_seconds, listener, timed
from leadline.engine.smollm import TEMPLATES
from tests.backends.fakes import FakeLmStudio, FakeVllm, serving
from tests.support.servers import run_server
from tests.support.toy import toy_gguf

COLUMNS = (
    "Small, ms",
    "Small, streamed",
    "100,000 tokens, ms",
    "100,000 tokens, streamed",
    "CPU µs a piece",
)
_PIECES = 500


def _openai(messages: Sequence[Json], cap: int) -> Json:
    return {"messages": messages, "tools": histories.tools_for(messages), "max_tokens": cap}


def _completion(messages: Sequence[Json], cap: int) -> Json:
    return {"prompt": "\n".join(message["content"] for message in messages), "max_tokens": cap}


def _ollama(messages: Sequence[Json], cap: int) -> Json:
    def turn(message: Json) -> Json:
        calls = [
            {"function": {"name": name, "arguments": json.decode(arguments)}}
            for _, name, arguments in _calls(message)
        ]
        return message | {"tool_calls": calls} if calls else message

    turns, options = list(map(turn, messages)), {"num_predict": cap, "seed": 1}
    return {"messages": turns, "tools": histories.tools_for(messages), "options": options}


def _generate(messages: Sequence[Json], cap: int) -> Json:
    options = {"num_predict": cap, "seed": 1}
    return {"prompt": _completion(messages, cap)["prompt"], "options": options}


def _anthropic(messages: Sequence[Json], cap: int) -> Json:
    def turn(message: Json) -> Json:
        if message["role"] == "tool":
            result = {"tool_use_id": message["tool_call_id"], "content": message["content"]}
            return {"role": "user", "content": [{"type": "tool_result"} | result]}
        uses = [
            {"type": "tool_use", "id": id, "name": name, "input": json.decode(arguments)}
            for id, name, arguments in _calls(message)
        ]
        return {"role": message["role"], "content": uses or message["content"]}

    functions = [tool["function"] for tool in histories.tools_for(messages)]
    return {
        "system": messages[0]["content"],
        "messages": list(map(turn, messages[1:])),
        "tools": [{"name": f["name"], "input_schema": f["parameters"]} for f in functions],
        "max_tokens": cap,
    }


def _responses(messages: Sequence[Json], cap: int) -> Json:
    def items(message: Json) -> list[Json]:
        if message["role"] == "tool":
            result = {"call_id": message["tool_call_id"], "output": message["content"]}
            return [{"type": "function_call_output"} | result]
        return [
            {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}
            for id, name, arguments in _calls(message)
        ] or [message]

    return {
        "input": [item for message in messages for item in items(message)],
        "tools": [{"type": "function"} | t["function"] for t in histories.tools_for(messages)],
        "max_output_tokens": cap,
    }


def _calls(message: Json) -> list[tuple[str, str, str]]:
    calls = message.get("tool_calls", ())
    return [(c["id"], c["function"]["name"], c["function"]["arguments"]) for c in calls]


_SPELLINGS: dict[str, Callable[[Sequence[Json], int], Json]] = {
    CHAT: _openai,
    "/v1/responses": _responses,
    "/v1/messages": _anthropic,
    "/api/chat": _ollama,
    "/v1/completions": _completion,
    "/api/generate": _generate,
}


def run(data: Path, seed: int) -> Iterator[list[object]]:
    """Rows of the server, the route and `COLUMNS`."""
    with run_bench(data, "llama") as bench:
        yield from _rows("llama-server", CHAT, bench, seed)
    toy, template = toy_gguf(data, "llama-bpe"), TEMPLATES["ollama"]
    with run_server("ollama", toy, window=WINDOW, template=template) as engine:
        yield from _rows("Ollama", "/api/chat", Bench(engine.url, engine.model, bench.count), seed)
    fakes = {
        "vLLM's fake": FakeVllm(window=WINDOW),
        "LM Studio's fake": FakeLmStudio(loaded={FakeLmStudio.MODEL: WINDOW}),
    }
    for name, fake in fakes.items():
        with serving(fake) as server:
            yield from _rows(name, CHAT, Bench(server.url, server.MODEL, bench.count), seed)


def _rows(server: str, own_route: str, bench: Bench, seed: int) -> Iterator[list[object]]:
    def times(url: str, route: str, chats: Sequence[list[Json]], cap: int, stream: bool) -> float:
        asked = {"model": bench.model, "stream": stream, "seed": 1}
        bodies = [json.encode(asked | _SPELLINGS[route](chat, cap)) for chat in chats]
        return median(timed(url, bodies, route))

    one_call = "--documents excerpt"  # Otherwise a long raw prompt may be read in parts.
    with bench.serve(options=one_call) as (url, upstream), bench.serve(pause=0.001) as (paced, _):
        process = listener(paced)
        for route in _SPELLINGS:
            row: list[object] = [server, f"`{route}`"]
            for large, stream in ((False, False), (False, True), (True, False), (True, True)):
                fresh = f"{seed} {route} {stream}"
                if large:
                    chats = list(islice(histories.growing("agent", 98_000, fresh, bench.count), 9))
                else:
                    chats = list(islice(histories.small(fresh, bench.count), 200))
                through = times(url, route, chats, 1, stream)
                row.append(round(through - times(upstream, own_route, chats, 1, stream), 2))
            times(paced, route, [chats[0][:2]], 1, True)
            before = cpu_seconds(process)
            times(paced, route, [chats[0][:2]], _PIECES, True)
            yield [*row, round(1e6 * (cpu_seconds(process) - before) / _PIECES)]
