"""Conversations to time. No two seeds give the same messages, so a new seed is unseen."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count as numbers

from msgspec import json

from benchmarks.standin import Json
from benchmarks.texts import Writer, say, tool

Count = Callable[[str], int]
_TOOLS = [tool(f"tool_{n}", "Read a part of a file, by its path.") for n in range(7)] + [tool()]


def tools_for(messages: Sequence[Json]) -> list[Json]:
    return _TOOLS if any(message["role"] == "tool" for message in messages) else []


def body(model: str, messages: Sequence[Json], **fields: object) -> bytes:
    """An OpenAI chat request."""
    asked = {"model": model, "messages": messages, "max_tokens": 16, "seed": 1}
    tools = tools_for(messages)
    return json.encode(asked | ({"tools": tools} if tools else {}) | fields)


def small(seed: object, count: Count) -> Iterator[list[Json]]:
    """Chats of about 100 tokens."""
    prose = Writer("prose", seed, count)
    for number in numbers():
        yield [say("system", "Answer briefly."), say("user", f"{seed} {number} {prose.text(50)}")]


def growing(shape: str, tokens: int, seed: object, count: Count) -> Iterator[list[Json]]:
    """A `chat` or an `agent` run once it has about this many tokens, then at each later turn.

    Each turn of a chat asks a new question. Each tenth step of an agent does.
    """
    prose, code = Writer("prose", seed, count), Writer("code", seed, count)
    random = prose.random
    messages = [say("system", prose.text(300)), say("user", f"{seed}: {prose.text(40)}")]
    size = 0
    for turn in numbers(1):
        mark = f"({seed}, {turn}) "
        if shape == "chat" or turn % 10 == 0:
            reply, question = prose.text(random.randint(100, 600)), prose.text(20)
            added = [say("assistant", mark + reply), say("user", mark + question)]
        else:
            writer = code if random.random() < 0.7 else prose
            added = writer.step(mark + writer.text(random.randint(100, 900)))
        messages += added
        size += sum(count(message["content"]) for message in added) if size < tokens else 0
        if size >= tokens:
            yield list(messages)
