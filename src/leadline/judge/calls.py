"""Tool calls: reading them from text, and holding them against definitions and expectations."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

from leadline.conversation import Json, ToolCall
from leadline.judge import strict_json
from leadline.judge.expect import ExpectedCall, is_rule
from leadline.judge.schemas import check_schema
from leadline.judge.verdict import OK, Verdict, quote

_CALL_START = re.compile(r'\{\s*"(?:name|arguments|parameters)"\s*:')
_CALL_LIKE = re.compile(
    r"""<tool_call>|<function=|\[TOOL_CALLS\]|["'](?:arguments|parameters)["']\s*:"""
)
_IGNORED_IN_VALUES = re.compile(r"[\s,_*^]|(?<!\d)[./]|[./](?!\d)|-(?!\d)|(?<=\w)-")


def calls_in_text(text: str) -> tuple[ToolCall, ...]:
    """The `{"name", "arguments"}` objects in a reply. Empty if any of them doesn't parse."""
    calls, at = [], 0
    while start := _CALL_START.search(text, at):
        try:
            value, at = strict_json.parse_at(text, start.start())
        except ValueError:
            return ()
        arguments = value.get("arguments", value.get("parameters"))
        if isinstance(value.get("name"), str) and arguments is not None:
            if not isinstance(arguments, str):
                arguments = json.dumps(arguments)
            calls.append(ToolCall(value["name"], arguments))
    return tuple(calls)


def no_call(text: str) -> Verdict:
    """What is wrong with a reply that should have held a call."""
    if not text.strip():
        return Verdict("empty", "the reply is empty")
    if _CALL_LIKE.search(text):
        return Verdict("malformed-call", "the reply holds a tool call that couldn't be read as one")
    return Verdict("prose", "the reply is prose where a tool call was needed")


def arguments_of(call: ToolCall) -> Json | Verdict:
    try:
        value = strict_json.parse(call.arguments.strip() or "{}")
    except ValueError as error:
        return Verdict("malformed-call", f"the arguments of {quote(call.name)} are broken: {error}")
    if not isinstance(value, dict):
        return Verdict("malformed-call", f"the arguments of {quote(call.name)} are not an object")
    return value


def judge_definition(call: ToolCall, tools: Sequence[Json]) -> Verdict:
    """Whether the call names one of the tools and meets its parameter schema."""
    functions = (tool.get("function") for tool in tools)
    found = next((f for f in functions if isinstance(f, dict) and f.get("name") == call.name), None)
    if found is None:
        return Verdict("wrong-tool", f"there is no tool named {quote(call.name)}")
    arguments = arguments_of(call)
    if isinstance(arguments, Verdict):
        return arguments
    if not isinstance(found.get("parameters"), dict):
        return OK
    verdict = check_schema(found["parameters"], arguments, len(call.arguments), "wrong-arguments")
    return verdict if verdict.ok else Verdict(verdict.kind, f"{call.name}: {verdict.reason}")


def judge_calls(calls: Sequence[ToolCall], text: str, wanted: Sequence[ExpectedCall]) -> Verdict:
    if not calls:
        verdict = no_call(text)
        return OK if not wanted and verdict.kind == "prose" else verdict
    if not wanted:
        return Verdict("unwanted-call", f"{quote(calls[0].name)} was called where no tool fits")

    made, due = Counter(call.name for call in calls), Counter(call.name for call in wanted)
    extra, missing = list(made - due), list(due - made)
    if extra and missing:
        return Verdict("wrong-tool", f"{quote(extra[0])} was called in place of {missing[0]}")
    if extra:
        return Verdict("unwanted-call", f"a call to {quote(extra[0])} wasn't wanted")
    if missing:
        return Verdict("missing-call", f"a call to {missing[0]} is missing")

    parsed = []
    for call in calls:
        arguments = arguments_of(call)
        if isinstance(arguments, Verdict):
            return arguments
        parsed.append((call.name, arguments))
    faults = [
        {
            i: _fault(want, arguments)
            for i, (name, arguments) in enumerate(parsed)
            if name == want.name
        }
        for want in wanted
    ]
    owners: dict[int, int] = {}
    for index, row in enumerate(faults):
        if not _pair(index, faults, owners, set()):
            fault = next(fault for i, fault in row.items() if i not in owners)
            return Verdict("wrong-arguments", f"{wanted[index].name}: {fault}")
    return OK


def _pair(want: int, faults: list[dict[int, str]], owners: dict[int, int], seen: set[int]) -> bool:
    """Give an expectation a call of its own, moving earlier ones to other calls if need be."""
    for call, fault in faults[want].items():
        if not fault and call not in seen:
            seen.add(call)
            if call not in owners or _pair(owners[call], faults, owners, seen):
                owners[call] = want
                return True
    return False


def _fault(want: ExpectedCall, arguments: Json) -> str:
    return "" if want.arguments is None else _object_fault(want.arguments, arguments)


def _object_fault(wanted: Json, given: Json) -> str:
    for name, want in wanted.items():
        optional = is_rule(want) and want.get("$optional")
        if optional and given.get(name) is None:
            continue
        if name not in given:
            return f"{quote(name)} is missing"
        if not matches(want, given[name]):
            return f"{quote(name)} is {quote(given[name])}, not {quote(want)}"
    return next((f"{quote(name)} wasn't wanted" for name in given if name not in wanted), "")


def matches(want: Any, given: Any) -> bool:
    """Text ignores case, spaces and light punctuation. 5 equals 5.0, but not "5" or true."""
    if is_rule(want):
        if "$contains" in want and not (
            isinstance(given, str) and _bare(want["$contains"]) in _bare(given)
        ):
            return False
        return "$one_of" not in want or any(matches(one, given) for one in want["$one_of"])
    if isinstance(want, dict):
        return isinstance(given, dict) and not _object_fault(want, given)
    if isinstance(want, list):
        same_length = isinstance(given, list) and len(given) == len(want)
        return same_length and all(map(matches, want, given))
    if isinstance(want, str):
        return isinstance(given, str) and _bare(want) == _bare(given)
    return isinstance(want, bool) == isinstance(given, bool) and bool(want == given)


def _bare(text: str) -> str:
    """A decimal point and a minus sign stay, as does text that is all punctuation."""
    text = unicodedata.normalize("NFC", text)
    return _IGNORED_IN_VALUES.sub("", text).casefold().replace("'", '"') or text.strip()
