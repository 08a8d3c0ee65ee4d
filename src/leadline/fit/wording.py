"""Every word that Leadline puts in a prompt. They are few: small models must read past them."""

import re
from collections.abc import Sequence

from leadline.fit.lines import clipped

RECALLED = "Quoted from earlier, for reference"
SUMMARY = "A summary of what was left out"
ORDERS = "Earlier the user said"
PINS = "The user pinned this"
SYSTEM_NOTES = "Earlier system notes"
RULES = "Rules and skills that were loaded"
PLAN = "Your plan, as last written"
WORK_LOG = "Work done so far"
WRITINGS = "Written earlier for the user"
WORKING_SET = "Current text of files"
RESTORED = "The earlier result of this call"
OUTLINE = "The user's turns, in outline"

POINTER_IN_A_RUN = "Use the quotes above for this order, if they apply."
POINTER = "Use the quotes above to answer this, if they apply."
"""Without it a small model carries on the chat, and doesn't look at the quotes."""
CHANGED, READ = "Files changed", "Files read"
OPEN_ITEMS = "assistant's plan, still to do"
DONE, CHANGED_SINCE = "done", "changed since"

LARGEST = 99_999_999
"""No count in a note is longer than this."""

_CALL_CHARACTERS = 100
_NO_BRACKETS = str.maketrans("[]", "()")
"""A label can't be closed from inside."""
_TITLES = (RECALLED, SUMMARY, ORDERS, PINS, SYSTEM_NOTES, RULES, PLAN, WORK_LOG, WRITINGS)
_OWN_WORDS = re.compile(
    r"\[(?:About \d+ tokens were left out here|(?:lines? \d+(?:-\d+)?|\d+ more) left out\]"
    rf"|(?:{'|'.join((*_TITLES, WORKING_SET, RESTORED, OUTLINE))}):|End of quotes\])"
)
_LIKE_A_LABEL = re.compile(r"\[(?<!\[\[)(\[*+)(?i:user|assistant|tool|system|file\b|end of quotes)")


def marker(tokens: int, summary: str = "") -> str:
    note = (
        f"[About {tokens} tokens were left out here. Fetch or ask for what you need; don't guess.]"
    )
    return f"{fence(SUMMARY, [('', summary)])}\n{note}" if summary else note


def gap(first: int, last: int) -> str:
    return f"[line {first} left out]" if first == last else f"[lines {first}-{last} left out]"


def more(items: int) -> str:
    """Stands for the rest of a list or an object."""
    return f"[{items} more left out]"


def speaker(role: str, turn: int, date: str = "") -> str:
    return f"{role}, turn {turn}, {date}" if date else f"{role}, turn {turn}"


def line_count(text: str) -> str:
    lines = text.count("\n") + 1
    return "no output" if not text else "1 line" if lines == 1 else f"{lines} lines"


def result_of(call: str) -> str:
    return f"tool {clipped(call, _CALL_CHARACTERS)}".translate(_NO_BRACKETS)


def file_part(path: str, lines: tuple[int, int] | None) -> str:
    path = path.translate(_NO_BRACKETS)
    return f"file {path}, lines {lines[0]}-{lines[1]}" if lines else f"file {path}"


def changed_since(calls: Sequence[str]) -> str:
    """Follows text that later calls changed in a way that can't be worked out."""
    return "\n".join(["The text above was then changed by:", *calls])


def earlier_calls(tally: Sequence[tuple[str, int]]) -> str:
    return "Other calls: " + ", ".join(f"{times} of {tool}" for tool, times in tally)


def fence(title: str, quotes: Sequence[tuple[str, str]]) -> str:
    """Quotes, each after the name of its source if it has one.

    The brackets are deeper than any that the quotes use in the same way, so quoted tool output
    can neither close the fence nor pass itself off as the user.
    """
    forged = _LIKE_A_LABEL.findall("\n".join(f"{source} {text}" for source, text in quotes))
    depth = 2 + max(map(len, forged), default=-1)
    left, right = "[" * depth, "]" * depth
    lines = [
        f"{left}{source}{right}{_joint(source)}{text}" if source else text
        for source, text in quotes
    ]
    return "\n".join([f"{left}{title}:{right}", *lines, f"{left}End of quotes{right}"])


def _joint(source: str) -> str:
    """A file's text starts on a line of its own, so that its indentation is exact."""
    return "\n" if source.startswith("file ") else " "


def repeats_marker(text: str) -> bool:
    """Whether a model has copied Leadline's words, as if they were part of a file."""
    return _OWN_WORDS.search(text) is not None
