"""What a model can read in a list of messages."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache

from benchmarks.standin import Json

Count = Callable[[str], int]

_MARKUP_TOKENS = 5
_CALL_TOKENS = 25
"""About what a chat template puts around one message, and around one call."""
_ESCAPED_BREAK = re.compile(r"\\+[nr]")
_LINE_NUMBER = re.compile(r"^[ \t]*\d+(?:[\t:|→]|[ \t]*$)", re.MULTILINE)
_LAYOUT = re.compile(r"\\+t?|\s+")


def strings(value: object) -> Iterator[str]:
    """Every string among the values of some JSON."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


@lru_cache(1 << 12)
def _decoded(arguments: str) -> str:
    try:
        return "\n".join(strings(json.loads(arguments)))
    except ValueError:
        return arguments


def texts(message: Json) -> list[str]:
    """A message's words, and the values in each of its calls."""
    content = message.get("content") or ""
    parts = [content] if isinstance(content, str) else [part.get("text", "") for part in content]
    calls = message.get("tool_calls") or ()
    return parts + [_decoded(call["function"]["arguments"]) for call in calls]


def size(messages: Sequence[Json], count: Count) -> int:
    """About how many tokens the messages take. Give it a `count` that caches."""
    calls = sum(len(message.get("tool_calls") or ()) for message in messages)
    words = sum(count(text) for message in messages for text in texts(message))
    return words + _MARKUP_TOKENS * len(messages) + _CALL_TOKENS * calls


@lru_cache(1 << 12)
def squeeze(text: str) -> str:
    """The text without white space, line numbers and JSON's escapes."""
    return _LAYOUT.sub("", _LINE_NUMBER.sub("", _ESCAPED_BREAK.sub("\n", text)))


class View:
    def __init__(self, messages: Sequence[Json]) -> None:
        self._texts = [text for message in messages for text in texts(message)]

    def names(self, name: str) -> bool:
        return any(name in text for text in self._texts)

    def shows(self, text: str) -> bool:
        """Whether the text is there in one piece, however it is laid out."""
        return squeeze(text) in self._squeezed

    @cached_property
    def _squeezed(self) -> str:
        return "\0".join(map(squeeze, self._texts))
