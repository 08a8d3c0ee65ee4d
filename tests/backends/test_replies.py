"""Streams as servers really write them, read into one reply."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from leadline.backends.openai import replies
from leadline.backends.refusals import refusal
from leadline.conversation import Overflow, UpstreamError

READ, BASH = ("read", '{"path":"a"}'), ("bash", '{"run":"ls"}')


def chunk(*calls, finish=None, text=None, **fields):
    delta = {"content": text, "tool_calls": list(calls)}
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]} | fields


def part(name=None, arguments=None, **labels):
    return {"function": {"name": name, "arguments": arguments}} | labels


def read(*chunks):
    async def lines(*_):
        for each in chunks:
            yield b"data: " + json.dumps(each).encode()

    async def run():
        pieces = replies.generate(SimpleNamespace(lines=lines), "/", {"stream": True}, None)
        return [piece async for piece in pieces]

    return asyncio.run(run())


END = chunk(finish="tool_calls")
USAGE = {"prompt_tokens": 7, "completion_tokens": 3}
TWO_CALLS = {
    "interleaved": [
        chunk(part("read", '{"path"', index=0, id="a"), part("bash", "", index=1, id="b")),
        chunk(part(None, BASH[1], index=1), part(None, ':"a"}', index=0)),
        END,
    ],
    "finish again with the usage": [
        chunk(part(*READ, index=0), part(*BASH, index=1)),
        END,
        END | {"usage": USAGE},
    ],
    "a finish after each call": [
        chunk(part(*READ, index=0)),
        END,
        chunk(part(*BASH, index=1)),
        END,
    ],
    "no index": [chunk(part(*READ, id="a")), chunk(part(*BASH, id="b")), END],
    "no index or id, in pieces": [
        *(chunk(p) for name, text in (READ, BASH) for p in (part(name), part(None, text))),
        END,
    ],
    "no index, interleaved by id": [
        chunk(part("read", id="a"), part("bash", id="b")),
        chunk(part(None, READ[1], id="a"), part(None, BASH[1], id="b")),
        END,
    ],
    "one index and one id": [*(chunk(part(*call, index=0, id="a")) for call in (READ, BASH)), END],
    "the name in each fragment": [
        *(chunk(part("read", text, index=0, id="a")) for text in ('{"path"', ':"a"}', "")),
        chunk(part(*BASH, index=1, id="b"), finish="tool_calls"),
    ],
    "a name in pieces": [
        *(chunk(p | {"index": 0}) for p in (part("re"), part("ad"), part(None, READ[1]))),
        chunk(part(*BASH, index=1), finish="stop"),
    ],
    "sent whole again at the end": [
        chunk(part(*READ, index=0, id="a"), part(*BASH, index=1, id="b")),
        chunk(part(*READ, index=0, id="a"), part(*BASH, index=1, id="b"), finish="tool_calls"),
    ],
    "arguments as objects": [
        chunk(part("read", {"path": "a"}), part("bash", {"run": "ls"}), finish="tool_calls")
    ],
}


@pytest.mark.parametrize("stream", TWO_CALLS)
def test_two_calls_come_once_each_with_the_one_finish(stream):
    pieces = read(*TWO_CALLS[stream])
    [last] = [piece for piece in pieces if piece.finish or piece.calls]
    assert [(call.name, call.arguments) for call in last.calls] == [READ, BASH]
    assert len({call.id for call in last.calls}) == 2
    assert len(pieces) == len(TWO_CALLS[stream])  # Each chunk can still be relayed.


@pytest.mark.parametrize("labels", [{}, {"index": 0}, {"index": 0, "id": "a"}])
def test_two_calls_of_one_tool_stay_apart(labels):
    texts = ['{"path":"a"}', '{"path":"b"}']
    *_, last = read(*(chunk(part("read", text, **labels)) for text in texts), END)
    assert [call.arguments for call in last.calls] == texts


@pytest.mark.parametrize(
    "ending",
    [
        [chunk(finish="abort")],
        [chunk(finish="error")],
        [chunk(finish="stop"), {"error": {"message": "The engine died."}}],
        [],
    ],
)
def test_a_failure_is_never_a_normal_ending(ending):
    with pytest.raises(UpstreamError):
        read(chunk(text="Half"), *ending)


def test_text_that_has_another_type_is_an_error_and_not_an_empty_reply():
    with pytest.raises(UpstreamError, match="`content`"):
        read(chunk(text=[{"text": "Hi"}], finish="stop"))


@pytest.mark.parametrize(
    ("message", "tokens", "window"),
    [
        ('{"error":{"type":"exceed_context_size_error","n_prompt_tokens":90,"n_ctx":64}}', 90, 64),
        ("request (90 tokens) exceeds the available context size (64 tokens)", 90, 64),
        ("input length (90 tokens) exceeds the model's maximum context length (64 tokens)", 90, 64),
        ("maximum context length is 64 tokens. However, your request has 90 input tokens", 90, 64),
        ("maximum context length is 64 tokens. It contains at least 65 input tokens", None, 64),
        ("The prompt (length 90) is longer than the maximum model length of 64.", 90, 64),
        ("Input length (90 tokens) exceeds the maximum allowed length (64 tokens).", 90, 64),
        ("Cannot truncate prompt with n_keep (80) >= n_ctx (64)", None, 64),
        ("the prompt is longer than the context length currently available", None, None),
    ],
)
def test_an_overflow_has_the_servers_figures(message, tokens, window):
    error = refusal(message, 400)
    assert (type(error), error.prompt_tokens, error.window) == (Overflow, tokens, window)
