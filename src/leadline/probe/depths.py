"""The depths that a run will try."""

import re
from collections.abc import Sequence

from leadline.conversation import BadRequest
from leadline.probe.records import ProbeSettings

MAX_DEPTHS = 32
_DEPTH = re.compile(r"(\d{1,9}(?:\.\d{1,6})?) ?([k%])|(\d{1,9})", re.IGNORECASE)


def split_depths(text: str) -> tuple[str, ...]:
    """The items of a list such as `2000,8k,75%`."""
    items = tuple(filter(None, (item.strip() for item in text.split(","))))
    if not 0 < len(items) <= MAX_DEPTHS:
        raise BadRequest(f"Give 1 to {MAX_DEPTHS} depths, such as 2000,8k,75%.")
    for item in items:
        if re.fullmatch(r"0\d\d", item):
            raise BadRequest(
                f"Commas separate depths, so write {text!r} with none inside a number."
            )
        tokens_of(item, 0)
    return items


def tokens_of(depth: str, window: int) -> int:
    found = _DEPTH.fullmatch(depth)
    if not found or (found[2] == "%" and float(found[1]) > 100):
        raise BadRequest(
            f"{depth!r} is not a depth. Give tokens (2000, 8k) or a share of the window (75%)."
        )
    if found[3]:
        return int(found[3])
    return int(float(found[1]) * (window / 100 if found[2] == "%" else 1000))


def choose_depths(
    settings: ProbeSettings, window: int, bare: int, deepest: int, window_advice: str
) -> tuple[list[int], list[str]]:
    """The padded depths, and a note for each that isn't as asked.

    `bare` is the size of an unpadded prompt, and `deepest` the most that leaves room for a reply.
    """
    if deepest <= bare:
        raise BadRequest(
            f"The window of {window:,} tokens has no room for filler: this suite's prompts take "
            f"{bare:,}, and {window - deepest:,} are kept for the reply. {window_advice}, "
            "or lower --max-tokens."
        )
    asked = [tokens_of(depth, window) for depth in settings.depths]
    asked += [settings.require_depth] if settings.require_depth else []
    asked = asked or _ladder(bare, deepest)
    if max(asked) > window:
        raise BadRequest(
            f"A depth of {max(asked):,} tokens is past the window of {window:,}. {window_advice}."
        )
    depths = sorted({min(depth, deepest) for depth in asked if depth > bare})
    if not depths:
        raise BadRequest(f"This suite's prompts take {bare:,} tokens unpadded. Give deeper depths.")
    return depths, _changes(asked, bare, deepest)


def _ladder(bare: int, deepest: int) -> list[int]:
    """Doubling steps, then the deepest."""
    steps = (1000 << power for power in range(MAX_DEPTHS))
    return [*(depth for depth in steps if 1.25 * bare <= depth <= 0.8 * deepest), deepest]


def _changes(asked: Sequence[int], bare: int, deepest: int) -> list[str]:
    return [
        f"The depth {depth:,} was lowered to {deepest:,}, to leave room for the reply."
        if depth > deepest
        else f"The depth {depth:,} was left out: the prompts take {bare:,} tokens unpadded."
        for depth in sorted(set(asked))
        if depth and not bare < depth <= deepest
    ]
