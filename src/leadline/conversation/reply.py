"""What a model answers. A stream is a series of pieces of the same type as a whole reply."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from leadline.conversation.request import Json, ToolCall

Finish = Literal["stop", "length"]

NOTICE_START = "[Leadline: "


def notice(text: str) -> str:
    """A line for the person, marked so that it is known again in a client's history."""
    return f"{NOTICE_START}{text}]\n\n"


class Usage(Struct, frozen=True):
    """The server's own figures. None is a figure that it didn't give."""

    prompt_tokens: int
    """The whole prompt, cached part included."""
    reply_tokens: int
    cached_tokens: int | None = None
    load_seconds: float | None = None
    prefill_seconds: float | None = None
    decode_seconds: float | None = None


class Reply(Struct, frozen=True, kw_only=True):
    text: str = ""
    thinking: str = ""
    notice: str = ""
    """Leadline's own lines for the person. They go in the reasoning channel, if there is one."""
    calls: tuple[ToolCall, ...] = ()
    """Always whole calls, even where the server streams them in fragments."""
    logprobs: Sequence[Json] = ()
    finish: Finish | None = None
    usage: Usage | None = None
    route: str = ""
    """The upstream route that `wire` came from."""
    wire: bytes = b""
    """The upstream's own JSON for this piece, relayed to a client of the same route."""
    usage_edited: bool = False
    """`usage` no longer matches `wire`."""

    @classmethod
    def join(cls, pieces: Sequence["Reply"]) -> "Reply":
        if len(pieces) == 1:
            return pieces[0]
        return cls(
            text="".join(piece.text for piece in pieces),
            thinking="".join(piece.thinking for piece in pieces),
            notice="".join(piece.notice for piece in pieces),
            calls=tuple(call for piece in pieces for call in piece.calls),
            logprobs=[entry for piece in pieces for entry in piece.logprobs],
            finish=next((piece.finish for piece in reversed(pieces) if piece.finish), None),
            usage=next((piece.usage for piece in reversed(pieces) if piece.usage), None),
        )
