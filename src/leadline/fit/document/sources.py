"""Finds the sources that a client put in the system text. Its rules are never cut."""

import re

from msgspec.structs import replace

from leadline.conversation import Request
from leadline.fit.document import cues
from leadline.fit.document.agents import acts_in_text
from leadline.fit.document.instruction import Split

_REACH = 6000
"""The sources begin within this many characters of the start, and end as near the end."""
_TAG = re.compile(r"^[ \t]*(?:<([\w:-]+)[^<>\n]*>|\[([^\W\d][\w ]{0,30})\])", re.MULTILINE)
_INTRODUCTION = re.compile(
    r"^(?:.{0,300}[:：]|#+ .{0,40}|.{1,300}(?=\r?\n\s*(?:-{3}|={3}|```|\"\"\"|\[1\])))[ \t\r]*\n"
    r"|\A.{1,300}\n(?=\r?\n)",
    re.MULTILINE,
)
_LAST_RULE = re.compile(r"(?s:.*)\n(?:-{3,}|={3,}|```|\"\"\")[ \t\r]*$", re.MULTILINE)


def with_sources_in_turn(request: Request) -> Request | None:
    """The request with its sources moved to the start of the newest turn, if it has any."""
    messages = list(request.messages)
    if request.tools or request.kind != "chat" or messages[-1].role != "user":
        return None
    index = max(range(len(messages)), key=lambda at: len(messages[at].text))
    system = messages[index]
    if system.role != "system" or system.pinned or not (found := _sources(system.text)):
        return None
    messages[index] = system.with_text(found.instruction)
    if acts_in_text(messages[index]):
        return None
    question = messages[-1]
    messages[-1] = question.with_text(f"<sources>\n{found.material}\n</sources>\n\n{question.text}")
    return replace(request, messages=messages)


def _sources(text: str) -> Split | None:
    """Sources are named as such, by their tags or by the line that introduces them."""
    tried = set()
    for tag in _TAG.finditer(text, 0, _REACH):
        name = tag[1] or tag[2].rstrip(" 0123456789")
        if name not in tried and cues.SOURCES.search(name.replace("_", " ")):
            tried.add(name)
            closers = re.finditer(rf"</{re.escape(name)}>|\[END [^\]\n]{{1,40}}\]", text)
            end = max((closer.end() for closer in closers), default=len(text))
            if end - tag.start() > len(text) // 2:
                return Split(text[: tag.start()], text[tag.start() : end].strip(), text[end:])
    lines = [
        line for line in _INTRODUCTION.finditer(text, 0, _REACH) if cues.SOURCES.search(line[0])
    ]
    if not lines:
        return None
    # A line that ends in a colon, or stands above a rule, is a surer sign than the first one.
    start = (lines[1] if lines[1:] and not lines[0].start() else lines[0]).end()
    rule = _LAST_RULE.match(text, max(start + len(text) // 2, len(text) - _REACH))
    end = rule.end() if rule else len(text)
    return Split(text[:start], text[start:end].strip(), text[end:])
