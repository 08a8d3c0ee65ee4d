"""Replies in the OpenAI protocol, as local servers write them."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from leadline.backends.decoding import decode
from leadline.backends.http import Http
from leadline.backends.openai.calls import Calls, Fragment
from leadline.backends.refusals import finish_of, refusal
from leadline.conversation import Json, Reply, UpstreamError, Usage


class _Delta(Struct):
    needed: ClassVar = ("content", "tool_calls")
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[Fragment] | None = None


class _Logprobs(Struct):
    content: list[Json] | None = None


class _Choice(Struct):
    needed: ClassVar = ("message", "delta", "finish_reason")
    index: int = 0
    message: _Delta | None = None
    delta: _Delta | None = None
    text: str | None = None
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None


class _Details(Struct):
    cached_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int
    completion_tokens: int = 0
    prompt_tokens_details: _Details | None = None


class _Timings(Struct):
    prompt_n: int
    cache_n: int = 0
    predicted_n: int = 0
    prompt_ms: float = 0
    predicted_ms: float = 0


class _Chunk(Struct):
    needed: ClassVar = ("choices",)
    error: object = None
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    timings: _Timings | None = None


async def generate(
    http: Http, route: str, body: Json, authorization: str | None
) -> AsyncGenerator[Reply, None]:
    """The reply's pieces. Exactly one has a finish, and that one has all the calls."""
    reader = _Reader(route)
    if body.get("stream"):
        async with aclosing(http.lines(route, body, authorization)) as lines:
            async for line in lines:
                for piece in reader.read_line(line):
                    yield piece
    else:
        reader.read(await http.read(route, body, authorization))
    for piece in reader.release():
        yield piece
    if not reader.finished:
        raise UpstreamError("The server's reply ended early, with no finish reason.")


class _Reader:
    """Reads the chunks of one reply.

    Pieces from the first finish on are held until the stream ends, since a server may follow a
    finish with another, with more calls, or with an error.
    """

    def __init__(self, route: str) -> None:
        self.finished = False
        self._route = route
        self._calls = Calls()
        self._held: list[Reply] = []

    def read_line(self, line: bytes) -> list[Reply]:
        name, _, data = line.partition(b":")
        if name == b"error":  # Older llama-servers give an error a field of its own.
            raise refusal(decode(data, Json))
        if name == b"data":
            return self.release() if (data := data.lstrip()) == b"[DONE]" else self.read(data)
        if line.startswith(b"{"):  # A stream's place is taken by an error, or by a whole reply.
            self.read(line)
            self._held = [replace(piece, route="", wire=b"") for piece in self._held]
        return []

    def read(self, data: bytes) -> list[Reply]:
        """The pieces that are ready to be passed on."""
        chunk = decode(data, _Chunk)
        if chunk.error:
            raise refusal(chunk.error)
        first = next((choice for choice in chunk.choices or () if choice.index == 0), None)
        choice = first or _Choice()
        delta = choice.delta or choice.message or _Delta(choice.text)
        for fragment in delta.tool_calls or ():
            self._calls.add(fragment, whole=choice.delta is None)
        ends = choice.finish_reason and finish_of(choice.finish_reason)
        piece = Reply(
            text=delta.content or "",
            thinking=delta.reasoning_content or delta.reasoning or "",
            logprobs=(choice.logprobs.content or ()) if choice.logprobs else (),
            finish=ends if ends and not self.finished else None,
            usage=_usage(chunk.usage, chunk.timings),
            route=self._route,
            wire=data,
        )
        if chunk.choices and not first:  # The other replies of `n` go on, and can't be held up.
            return [*self.release(), piece]
        if not (piece.finish or self._held):
            return [piece]
        self._held.append(piece)
        return []

    def release(self) -> list[Reply]:
        """The held pieces, with one finish that comes after the last of the text."""
        held, self._held = self._held, []
        if not held:
            return []
        self.finished = True
        finish = "length" if any(piece.finish == "length" for piece in held) else "stop"
        last = max((at for at, p in enumerate(held) if p.text or p.thinking), default=0)
        pieces = [replace(piece, finish=None) for piece in held]
        pieces[last] = replace(held[last], finish=finish, calls=self._calls.finished())
        return pieces


def _usage(usage: _Usage | None, timings: _Timings | None) -> Usage | None:
    if timings:  # llama-server's, which it sends whether or not usage was asked for.
        prompt = usage.prompt_tokens if usage else timings.cache_n + timings.prompt_n
        prefill, decoding = timings.prompt_ms / 1000, timings.predicted_ms / 1000
        written = usage.completion_tokens if usage else timings.predicted_n
        return Usage(prompt, written, timings.cache_n, None, prefill, decoding)
    if usage:
        cached = (usage.prompt_tokens_details or _Details()).cached_tokens
        return Usage(usage.prompt_tokens, usage.completion_tokens, cached)
    return None
