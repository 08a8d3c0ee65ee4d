"""What a call does, told from the shape of its arguments and the verb in its name.

A call's subject is the path, address or id that it is about. No client's tools are listed here.
"""

import json
import re
from typing import Any, Literal

from msgspec import Struct

from leadline.conversation import Json, ToolCall
from leadline.fit.history import plans
from leadline.fit.history.effects import Effect, patch_effects
from leadline.fit.history.shell import PATH, command_effects, headline
from leadline.fit.lines import clipped, mended

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PLACES = frozenset({"path", "file", "filename", "filepath", "url", "uri"})
_COMMANDS = ("command", "cmd", "script", "code")
_VERB_FIELDS = ("command", "action", "operation", "mode")
_OLD = frozenset({"old", "search", "find", "before", "original"})
_NEW = frozenset({"new", "replace", "replacement", "after"})
CONTENT = frozenset({"content", "contents", "text", "body", "data"})
_NO_SUBJECTS = _OLD | _NEW | CONTENT | {*_COMMANDS, "pattern", "query", "workdir", "cwd"}
_RANGE = frozenset({"offset", "limit", "range", "start", "end", "line", "lines", "head", "tail"})
_READS = frozenset({"read", "view", "open", "cat", "get", "fetch", "show", "load", "display"})
_SEARCHES = frozenset({"grep", "search", "find", "glob", "list", "ls", "tree", "query"})
_WRITES = frozenset({"write", "create", "save", "put", "overwrite"})
_CHANGES = frozenset(
    {"edit", "replace", "update", "set", "patch", "insert", "append", "modify", "apply", "change"}
)
_REMOVES = frozenset({"delete", "remove", "move", "rename", "undo", "revert", "cancel", "close"})
_RULE_FILE = re.compile(
    r"(?:^|/)(?:(?:SKILL|AGENTS?|CLAUDE|GEMINI|QWEN|CONVENTIONS|CONTRIBUTING|RULES|GUIDELINES)"
    r"[\w.]*\.md|\.\w*rules(?:/.+)?|rules/.+\.mdc?|[\w.-]*instructions\.md)$",
    re.IGNORECASE,
)
_VALUE_CHARACTERS, _LABEL_CHARACTERS = 70, 200


class Action(Struct, frozen=True, gc=False):
    """One call, whether the model made it natively or wrote it in its text."""

    tool: str
    label: str
    """One line that names the tool and what it was given."""
    key: int
    """Equal for calls of one tool with equal arguments."""
    effects: tuple[Effect, ...] = ()
    purpose: Literal["work", "command", "plan", "rules", "asking"] = "work"
    """`rules` loads a skill or a rule file. `asking` speaks to the user, who answers."""
    plan: str = ""
    """The plan that it writes, whole."""
    start: int = 0
    """Where it begins in its message's text, if it was written there."""


def action_of(call: ToolCall) -> Action:
    try:
        arguments = json.loads(call.arguments, strict=False)
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        arguments = {"input": call.arguments}
    return action(call.name, arguments)


def action(tool: str, arguments: Json, start: int = 0) -> Action:
    words = _words(tool)
    verbs = [arguments.get(field) for field in _VERB_FIELDS]
    subject = _subject(arguments)
    if subject:  # A tool with many uses names the verb in an argument.
        words = next((_words(v) for v in verbs if isinstance(v, str) and v.isidentifier()), words)
    key = hash((tool, repr(arguments)))
    if plan := plans.in_arguments(words, arguments, bool(subject)):
        return Action(tool, tool, key, purpose="plan", plan=plan, start=start)
    if not subject and (command := _command(arguments)):
        label, effects = f"{tool}: {headline(command)}", command_effects(command)
        purpose: Literal["rules", "command"] = "rules" if _reads_rules(effects) else "command"
        return Action(tool, mended(label), key, effects, purpose, start=start)
    effects = _effects(words, subject, arguments)
    label = mended(_label(tool, subject, arguments, effects))
    if words & {"skill", "skills", "rules"} or _reads_rules(effects):
        return Action(tool, label, key, effects, "rules", start=start)
    asking = not subject and words & {"ask", "question", "completion", "finish", "respond"}
    return Action(tool, label, key, effects, "asking" if asking else "work", start=start)


def _words(name: str) -> frozenset[str]:
    return frozenset(map(str.lower, _WORD.findall(name)))


def _subject(arguments: Json) -> str:
    identity = ""
    for name, value in arguments.items():
        words = _words(name)
        if isinstance(value, str | int) and 0 < len(str(value)) < 500 and "\n" not in str(value):
            if words & _PLACES and not words & (CONTENT | {"pattern"}):
                return str(value)
            if "id" in words:
                identity = identity or f"{name}={value}"
            elif not words & _NO_SUBJECTS and PATH.fullmatch(str(value)):
                return str(value)
    return identity


def _command(arguments: Json) -> str:
    value = next(filter(None, map(arguments.get, _COMMANDS)), "")
    if isinstance(value, list):  # As in ["bash", "-lc", "ls"].
        parts = list(map(str, value))
        return parts[-1] if len(parts) == 3 and parts[1].endswith("c") else " ".join(parts)
    return value if isinstance(value, str) else ""


def _effects(verbs: frozenset[str], subject: str, arguments: Json) -> tuple[Effect, ...]:
    texts = {name: mended(value) for name, value in arguments.items() if isinstance(value, str)}
    if patched := [effect for text in texts.values() for effect in patch_effects(text, subject)]:
        return tuple(patched)
    if not subject:
        return ()
    subject = mended(subject)
    nested = [item for value in arguments.values() if isinstance(value, list) for item in value]
    pairs = [_replacement(each) for each in (arguments, *nested) if isinstance(each, dict)]
    if edits := [Effect("edit", subject, *pair) for pair in pairs if pair]:
        return tuple(edits)
    ranged = [value for name, value in arguments.items() if _words(name) & _RANGE and value]
    content = next((text for name, text in texts.items() if _words(name) & CONTENT), None)
    if verbs & _SEARCHES:
        return (Effect("search", subject),)
    if verbs & _READS:
        return (Effect("read", subject, whole=not ranged, first_line=_first_line(arguments)),)
    if verbs & _REMOVES:
        return (Effect("replace", subject),)
    if content is not None and not ranged and (verbs & _WRITES or not verbs & _CHANGES):
        return (Effect("write", subject, new=content, whole=True),)
    if verbs & (_CHANGES | _WRITES):
        return (Effect("change", subject),)
    return (Effect("read" if len(arguments) == 1 else "search", subject),)


def _replacement(fields: Json) -> tuple[str, str] | None:
    texts = [(_words(name), value) for name, value in fields.items() if isinstance(value, str)]
    old = next((text for words, text in texts if words & _OLD and not words & _PLACES), None)
    new = next((text for words, text in texts if words & _NEW and not words & _PLACES), None)
    return (mended(old), mended(new)) if old and new is not None else None


def _first_line(arguments: Json) -> int:
    starts = [v for name, v in arguments.items() if _words(name) & {"offset", "start", "range"}]
    start: Any = starts[0] if starts else 1
    start = start[0] if isinstance(start, list) and start else start
    return max(1, start) if isinstance(start, int) else 1


def _reads_rules(effects: tuple[Effect, ...]) -> bool:
    return any(e.kind == "read" and _RULE_FILE.search(e.subject) for e in effects)


def _label(tool: str, subject: str, arguments: Json, effects: tuple[Effect, ...]) -> str:
    if effects and effects[0].kind == "edit":
        old, new = (json.dumps(text, ensure_ascii=False) for text in effects[0].difference())
        return f"{tool} {effects[0].subject}: {old} became {new}"
    if effects and (effects[0].kind == "write" or not subject):
        return f"{tool} {' '.join(dict.fromkeys(effect.subject for effect in effects))}"
    others = [
        f"{name}={clipped(value if isinstance(value, str) else repr(value), _VALUE_CHARACTERS)}"
        for name, value in arguments.items()
        if str(value) != subject and f"{name}={value}" != subject
    ]
    return " ".join(filter(None, [tool, subject, clipped(" ".join(others), _LABEL_CHARACTERS)]))
