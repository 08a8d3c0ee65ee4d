"""Shrinking a call's arguments so that they are still JSON of the same shape."""

import json
from itertools import islice
from typing import Any

from leadline.fit import wording
from leadline.fit.lines import mended
from leadline.fit.shrink.cuts import Count
from leadline.fit.shrink.text import Shrunk, shrink

_DEEPEST, _LEAST_DEPTH = 12, 3
_SHORT_STRING, _LONGEST_PATH, _START_CHARACTERS = 120, 300, 60
_LEAST_STRING_TOKENS = 40


def shrink_arguments(arguments: str, tokens: int, count: Count) -> Shrunk:
    """Long strings keep their ends and long lists their first items.

    What identifies the call stays in any case, so the result may be over `tokens`.
    """
    if count(arguments) <= tokens:
        return Shrunk(arguments)
    try:
        value = json.loads(arguments)
    except (ValueError, RecursionError):
        return shrink(arguments, max(tokens, _LEAST_STRING_TOKENS), count)
    each = tokens
    while each:
        each = each * 2 // 3
        notes: list[int] = []
        text = _dumped(_cut(value, each, _DEEPEST, count, notes))
        size = count(text)
        if size <= tokens:
            return Shrunk(text, words=sum(notes))
        each = min(each, 2 * each * tokens // size + 8)
    return Shrunk(least_arguments(arguments), words=count(wording.more(1)))


def least_arguments(arguments: str) -> str:
    """The arguments with their short values whole, and only the start of each long one."""
    try:
        least = _dumped(_cut(json.loads(arguments), 0, _LEAST_DEPTH, len, []))
    except (ValueError, RecursionError):
        least = _start(arguments)
    return min(arguments, least, key=len)


def _dumped(value: Any) -> str:
    return mended(json.dumps(value, ensure_ascii=False))


def _start(text: str) -> str:
    start = text[:_START_CHARACTERS]
    return f"{start}\n{wording.gap(1 + start.count(chr(10)), 1 + text.count(chr(10)))}"


def _identifies(text: str) -> bool:
    """Whether a string may be a name, a path or a command, which is of no use in part."""
    return len(text) <= _SHORT_STRING or (len(text) <= _LONGEST_PATH and len(text.split()) == 1)


def _cut(value: Any, tokens: int, depth: int, count: Count, notes: list[int]) -> Any:
    if isinstance(value, str) and not _identifies(value):
        if tokens < _LEAST_STRING_TOKENS:
            return _start(value)
        shrunk = shrink(mended(value), tokens, count)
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
