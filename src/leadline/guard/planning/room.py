"""How a window is shared between the prompt and the reply."""

from leadline.backends import SHORTEST_REPLY, Model
from leadline.fit import Room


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
    """`share` is below 1 after the server has refused a prompt that was counted as fitting."""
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
