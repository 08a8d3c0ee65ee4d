"""Plans and todo lists: lists of things to do, which an agent rewrites whole as it goes."""

import re
from typing import Any

from leadline.conversation import Json

_CHECKLIST = re.compile(r"(?:^[ \t]*(?:[-*]|\d+\.) \[[ xX~>-]\] .*\n?){2,}", re.MULTILINE)
_STATES = re.compile(r"(?i)pending|todo|not.started|in.progress|doing|completed?|done")
_DONE = re.compile(r"(?i)\s*(?:[-*]|\d+\.) \[(?:x|done|completed?|cancell?ed)\]")
_PLAN_WORDS = frozenset({"todo", "todos", "todowrite", "plan", "checklist", "tasks", "steps"})
_LEAST_PLAN_CHARACTERS = 60


def in_arguments(tool_words: frozenset[str], arguments: Json, has_subject: bool) -> str:
    """The plan that a call writes, as text. It is empty if the call writes none."""
    if has_subject:
        return ""
    lists = [value for value in arguments.values() if isinstance(value, list) and value]
    texts = [value for value in arguments.values() if isinstance(value, str)]
    named = bool(tool_words & _PLAN_WORDS or _PLAN_WORDS.intersection(arguments))
    prose = any(len(text) > _LEAST_PLAN_CHARACTERS for text in texts) and "plan" in tool_words
    if any(_state(items[0]) for items in lists) or (named and (lists or prose)):
        return "\n".join([*texts, *(_line(item) for items in lists for item in items)]).strip()
    return in_text("\n".join(texts)) if named else ""


def in_text(text: str) -> str:
    """The last checklist in a text."""
    found = _CHECKLIST.findall(text) if "] " in text else []
    return str(found[-1]).strip("\n") if found else ""


def _state(item: Any) -> str:
    for name, value in item.items() if isinstance(item, dict) else ():
        if isinstance(value, bool) and _STATES.fullmatch(name):
            return "done" if value else "pending"
        if isinstance(value, str) and _STATES.fullmatch(value):
            return value
    return ""


def _line(item: Any) -> str:
    if not isinstance(item, dict):
        return f"- {item}"
    state = _state(item)
    fields = [(name, value) for name, value in item.items() if value != state]
    text = next((v for name, v in fields if isinstance(v, str) and name != "id"), "")
    others = ", ".join(f"{name}: {value}" for name, value in fields if value != text)
    return " ".join(filter(None, ["-", state and f"[{state}]", text, others and f"({others})"]))


def open_items(plan: str) -> str:
    """The plan without the items that are done."""
    return "\n".join(line for line in plan.split("\n") if not _DONE.match(line))
