"""Finds out whether a server cut a prompt in silence. That shows only in its count of tokens."""

from msgspec.structs import replace

from leadline.backends import SHORTEST_REPLY, Backend
from leadline.conversation import Overflow, Request, UpstreamError, Usage
from leadline.guard.planning import Plan

_EXACT_SHARE, _SLACK = 0.97, 32
"""How far below an exact count an honest server's count may be."""
_LEAST_CUT = 128
"""No window is so small that a cut would leave less. A lower count means something else."""
_NEAR = 8
"""A server that cuts to a round number of tokens may miss it by this many."""
_PADDING_WORDS = 32


class PromptCut(UpstreamError):
    code = "server_cut"

    def __init__(self, read: int, window: int) -> None:
        super().__init__(
            f"The server cut the prompt to {read} tokens, so this reply can't be trusted. "
            "Send the request again: Leadline now fits it to what the server reads."
        )
        self.window = window
        """The best guess at the window that the server really has."""


def shows_cut(usage: Usage | None, request: Request, counted: int, *, exact: bool) -> bool:
    """Whether the server's count is too low for the request, which Leadline has `counted`."""
    if not usage or not usage.prompt_tokens:
        return False
    # An estimate is off by an unknown amount, but every word takes at least one token.
    return usage.prompt_tokens < (counted * _EXACT_SHARE - _SLACK if exact else _words(request))


async def check_whole(backend: Backend, plan: Plan, usage: Usage | None) -> None:
    """Raise `PromptCut` if the server didn't read the whole of the plan's prompt.

    A count can also be low because the server leaves out what it had cached, or because the
    template dropped something. So a doubtful prompt is sent again with a few more words.
    """
    request, counted, exact = plan.forwarded, plan.receipt.forwarded_tokens, plan.receipt.exact
    if not usage or (read := usage.prompt_tokens) < _LEAST_CUT:
        return
    too_low = shows_cut(usage, request, counted, exact=exact)
    at_an_edge = _is_round(read, plan.model.window)
    if not too_low and (exact or not at_an_edge or not backend.may_cut):
        return
    try:
        padded = await rehearse(backend, _padded(request))
    except Overflow:  # A server that refuses doesn't cut.
        return
    growth = padded.prompt_tokens - read if padded else _PADDING_WORDS
    if growth < -read // 2:  # It counts only what it hadn't cached.
        return
    # A server that drops whole messages counts the new words, and is known only by its low count.
    if growth < _PADDING_WORDS * 3 // 4 or (too_low and backend.may_cut):
        halved = min(counted, plan.model.window) // 2
        raise PromptCut(read, read if at_an_edge else max(read, halved))


async def rehearse(backend: Backend, request: Request) -> Usage | None:
    """The server's count of a prompt, if it gives one. Its cache keeps the work that this takes."""
    wire = {name: value for name, value in request.wire.items() if not name.startswith("stream")}
    short = replace(request, max_tokens=SHORTEST_REPLY, stream=False, wire=wire | {"stream": False})
    try:
        return (await backend.complete(short)).usage
    except UpstreamError:  # It may not take so low a cap, which is no reason to fail the request.
        return None


def _padded(request: Request) -> Request:
    *earlier, last = request.messages
    return replace(request, messages=[*earlier, last.with_text(last.text + " a" * _PADDING_WORDS)])


def _is_round(tokens: int, window: int) -> bool:
    """Whether this is the window, half of it or a power of two, which are what servers cut to."""
    power = 1 << (tokens + _NEAR).bit_length() - 1
    return any(abs(tokens - edge) <= _NEAR for edge in (window, window // 2, power))


def _words(request: Request) -> int:
    """Templates may drop thinking, so it isn't counted."""
    return sum(len(m.text.rpartition("</think>")[2].split()) for m in request.messages)
