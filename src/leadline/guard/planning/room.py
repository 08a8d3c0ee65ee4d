"""How a window is shared between the prompt and the reply."""

from msgspec import Struct

from leadline.backends import SHORTEST_REPLY, Model
from leadline.fit import Room


class Correction(Struct, frozen=True):
    """What a server's refusal has shown about a prompt that was counted as fitting."""

    window: int | None = None
    """The window, if it is smaller than the server had said."""
    unseen: int = 0
    """Tokens that the server adds and Leadline can't see. They are counted with the tools."""
    share: float = 1
    """The part of the room to use, where the count may be low throughout."""


def reply_reserve(model: Model, chosen: int | None) -> int:
    """It doesn't depend on the request, so cuts don't move with `max_tokens`."""
    if chosen and chosen < model.window:  # One setting serves models of many sizes.
        return chosen
    share = model.window // (4 if model.thinks else 8)
    return min(max(share, 256), model.window // 2)


def prompt_room(
    window: int,
    reserve: int,
    *,
    max_tokens: int | None,
    safe_depth: int | None,
    tool_tokens: int,
    share: float,
) -> Room:
    limit = window - reserve
    ceiling = window - min(max_tokens or reserve, reserve)
    depth = safe_depth or window
    return Room(
        window=window,
        budget=int(min(limit, depth) * share),
        ceiling=int(min(ceiling, depth) * share),
        tool_tokens=tool_tokens,
        hard_limit=int(limit * share),
    )


def reply_cap(left: int, prompt_tokens: int) -> int:
    """The cap for a reply that could run past the window, allowing for a slight miscount."""
    return max(left - min(left // 8, 4 + prompt_tokens // 100), SHORTEST_REPLY)
