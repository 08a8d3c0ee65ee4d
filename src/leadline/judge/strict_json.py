"""JSON as a model writes it, read strictly."""

import json
from typing import Any

from leadline.conversation import Json

MAX_DEPTH = 64


def _object(pairs: list[tuple[str, Any]]) -> Json:
    found: Json = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key[:40]!r} is repeated")
        found[key] = value
    return found


def _constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_constant=_constant)


def depth(value: Any) -> int:
    """How many lists and objects lie around the innermost value."""
    found, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        found += 1
        level = [x for item in level for x in (item.values() if isinstance(item, dict) else item)]
    return found


def parse_at(text: str, start: int) -> tuple[Any, int]:
    """The value that begins at `start`, and where it ends. Raises ValueError."""
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    brackets = text.count("{", start, end) + text.count("[", start, end)
    if brackets > MAX_DEPTH and depth(value) > MAX_DEPTH:
        raise ValueError("it is nested too deeply")
    return value, end


def parse(text: str) -> Any:
    """The one value that `text` holds. A repeated key, which loses data, is a ValueError too."""
    text = text.strip()
    value, end = parse_at(text, 0)
    if end < len(text):
        raise ValueError("there is text after the JSON")
    return value


def unfenced(text: str) -> str:
    """The text inside a plain or JSON code fence, closed or not, that is the whole reply."""
    text = text.strip()
    opening, _, rest = text.partition("\n")
    if opening.strip().lower() in ("```", "```json"):
        return rest.removesuffix("```").strip()
    return text
