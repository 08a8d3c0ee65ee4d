"""Lines of tool output: their own numbers, their wrappers, and the one that gives the verdict."""

import re

NUMBERED = re.compile(r"[ \t]*(\d{1,7})(?:\t|→|: ?| ?\| ?|[ \t]*$)")
"""The number that a tool puts before a line of a file."""

_WRAPPER_LINE = re.compile(r"\s*(?:</?[\w-]+>|<([\w-]+)>[^<]{0,80}</\1>|\[.{1,200}\] \w+:)?\s*")
_HEADER = re.compile(r"(?:[A-Z][\w ]{2,30}[: ][^\n]{1,40}\n){1,8}Output:\n")
"""Lines about a command's run, which stand before its output."""
_NOTE_END = re.compile(r"</(\w+[_-][\w-]+|notice|note|reminder)>\s*$", re.IGNORECASE)
_EXIT_CODE = re.compile(r"(?i)(?:return ?code|exit(?:ed with)?[ _](?:code|status))\W{1,3}(-?\d+)")
_FAILURE = re.compile(
    r"(?i)\W*(?:tool_use_)?(?:error|fatal|failed|exception|traceback|could ?n[o']t|cannot|unable"
    r"|invalid|denied)\b|.{0,200}?(?:no such file|not found|does not exist|permission denied"
    r"|was (?:denied|rejected)|user (?:denied|rejected)|no replacement|did not (?:match|appear))"
)
_VERDICT = re.compile(
    r"\b\d+ (?:passed|failed|errors?|tests?)\b|^(?:OK|FAIL|PASS|ERROR|E  )"
    r"|(?:Error|Exception)(?::|$)"
    r"|\b(?:error|fatal|panic)\b[^\s:]{0,8}:|\b(?:FAILED|SUCCESS)"
)
_END_CHARACTERS = 2000
_END_LINES, _CODE_CHARACTERS = 12, 150


def unwrapped(text: str) -> str:
    """A result without the lines that its client puts around every result."""
    if header := _HEADER.match(text):
        text = text[header.end() :]
    lines = without_last_note(text).replace("\r\n", "\n").split("\n")
    start, stop = 0, len(lines)
    while start < stop and _WRAPPER_LINE.fullmatch(lines[start]):
        start += 1
    if start and lines[0].strip():  # With no wrapper at the start, closing tags are the text's own.
        while start < stop and _WRAPPER_LINE.fullmatch(lines[stop - 1]):
            stop -= 1
        return "\n".join(lines[start:stop])
    return "\n".join(lines).rstrip()


def without_last_note(text: str) -> str:
    """Clients append notes in tags, mostly with compound names such as `<environment_details>`."""
    closing = _NOTE_END.search(text[-80:])
    start = text.rfind(f"\n<{closing[1]}>") if closing else -1
    return text[:start] if start > 0 else text


def exit_code(text: str) -> int:
    found = _EXIT_CODE.search(text[:_CODE_CHARACTERS]) or _EXIT_CODE.search(
        text[-_CODE_CHARACTERS:]
    )
    return int(found[1]) if found else 0


def tells_of_failure(text: str) -> bool:
    return bool(exit_code(text) or _FAILURE.match(unwrapped(text[:_END_CHARACTERS]).lstrip()))


def verdict(text: str) -> str:
    """The line near the end that says how a command ended, if one does."""
    last = [line.strip() for line in text[-_END_CHARACTERS:].splitlines() if line.strip()]
    found = (line for line in reversed(last[-_END_LINES:]) if not NUMBERED.match(line))
    return next((line for line in found if _VERDICT.search(line)), "")


def clipped(text: str, characters: int) -> str:
    """The text's start, on one line."""
    line = " ".join(text[: 4 * characters].split())
    return line if len(line) <= characters else f"{line[:characters].rstrip()}…"


def mended(text: str) -> str:
    """JSON can spell half an emoji, which can't be sent on. It becomes U+FFFD."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
