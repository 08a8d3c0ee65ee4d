"""JSON as people save it: several values, with comments between them, perhaps in a fence."""

import re
from collections.abc import Iterator
from typing import Any

from leadline.judge import strict_json

_BETWEEN_VALUES = re.compile(r"(?:[\s,\ufeff]+|(?:#|//).*)*")
_FENCED = re.compile(r"^```([\w-]*)[ \t]*\n(.*?)^```[ \t]*$", re.MULTILINE | re.DOTALL)
_CAUSES = {
    r"(?:\.\.\.|…)": "dots stand where something was left out",
    r"//|/\*|#": "a comment stands inside a value, and JSON has none. Remove it, or use YAML",
    r"'": "JSON needs double quotes, not single ones",
    r"[“”„]": "JSON needs straight quotes, not curly ones",
    r"(?:True|False|None)\b": "JSON spells true, false and null in lower case, and has no None",
    r"[\u00a0\u200b\ufeff]": "an invisible character, such as a no-break space, is out of place",
    r"\Z": "the file ends before its brackets are closed, so it may have been cut short",
}
"""By what stands where the parser stopped."""
_MEANINGS = {
    "Invalid control character": "a text holds a raw line break or tab. Write it as \\n or \\t",
    "Invalid \\": "a backslash in a text must be doubled",
    "Unterminated string": "a text has no closing quote",
    "Expecting ',' delimiter": "a comma or a closing bracket is missing, or a quote isn't escaped",
    "Expecting ':' delimiter": "a colon is missing after a name",
    "Expecting property name": "a field's name must be in double quotes",
    "Expecting value": "this is not JSON: a value is missing, or a text has no quotes",
}
"""By how the parser's own message begins."""


def outside_fence(text: str) -> tuple[str, str]:
    """A file that opens with a Markdown fence, as a chat model's answer does, gives the fence's
    language and content. Blank lines take the fence's place, so that line numbers hold."""
    start = len(text) - len(text.lstrip())
    if not (fence := _FENCED.match(text, start)):
        return "", text
    if "```" in text[fence.end() :]:
        raise ValueError("it holds several Markdown fences. Keep the content of one")
    return fence[1].lower(), "\n" * text.count("\n", 0, fence.start(2)) + fence[2]


def json_values(text: str) -> Iterator[Any]:
    """Raises ValueError, with the line and the cause."""
    at = 0
    while (gap := _BETWEEN_VALUES.match(text, at)) and (start := gap.end()) < len(text):
        try:
            value, at = strict_json.parse_at(text, start)
        except ValueError as error:
            place = getattr(error, "pos", start)
            line = text.count("\n", 0, place) + 1
            cause = _cause(text, place, error.msg) if hasattr(error, "msg") else error
            raise ValueError(f"line {line}: {cause}") from None
        yield value


def _cause(text: str, place: int, message: str) -> str:
    if text.startswith("```", place):
        return "a Markdown fence must open the file, with no words before it"
    if "trailing comma" in message or (
        text.startswith(("]", "}"), place) and text[:place].rstrip().endswith(",")
    ):
        return "a trailing comma stands before a closing bracket. Remove it"
    if message.startswith("Expecting"):
        for sign, cause in _CAUSES.items():
            if re.compile(sign).match(text, place):
                return cause
    return next((cause for start, cause in _MEANINGS.items() if message.startswith(start)), message)
