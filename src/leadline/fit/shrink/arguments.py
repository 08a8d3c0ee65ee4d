"""Shrinking a call's arguments so that they are still JSON of the same shape."""

import json
from itertools import islice
from typing import Any

from leadline.fit import wording
from leadline.fit.shrink.cuts import Count
from leadline.fit.shrink.text import Shrunk, shrink

_DEEPEST = 12
_SHORT_STRING = 80


def shrink_arguments(arguments: str, tokens: int, count: Count) -> Shrunk:
    """Long strings keep their ends and long lists their first items. The last resort is `{}`."""
    if count(arguments) <= tokens:
        return Shrunk(arguments)
    try:
        value = json.loads(arguments)
    except (ValueError, RecursionError):
        return shrink(arguments, tokens, count)
    each = tokens
    while each:
        each = each * 2 // 3
        notes: list[int] = []
        text = json.dumps(_cut(value, each, _DEEPEST, count, notes), ensure_ascii=False)
        size = count(text)
        if size <= tokens:
            return Shrunk(text, words=sum(notes))
        each = min(each, 2 * each * tokens // size + 8)
    return Shrunk("{}")


def _cut(value: Any, tokens: int, depth: int, count: Count, notes: list[int]) -> Any:
    if isinstance(value, str) and len(value) > _SHORT_STRING:
        shrunk = shrink(value, tokens, count)
        notes.append(shrunk.words)
        return shrunk.text
    if not isinstance(value, list | dict):
        return value
    most = 0 if not depth else max(tokens // 8, 1 if isinstance(value, list) else 8)
    note = wording.more(len(value) - most) if len(value) > most else ""
    if note:
        notes.append(count(note))
    if isinstance(value, list):
        items = [_cut(item, tokens, depth - 1, count, notes) for item in value[:most]]
        return [*items, note] if note else items
    fields = {k: _cut(v, tokens, depth - 1, count, notes) for k, v in islice(value.items(), most)}
    return {**fields, "...": note} if note else fields
