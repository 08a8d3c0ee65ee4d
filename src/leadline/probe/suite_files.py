"""Reads users' suites from YAML, JSON or JSON Lines. An error names the file, case and field."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from leadline.conversation import BadRequest, Json
from leadline.judge import ExpectedCall, expectation, strict_json
from leadline.judge.schemas import check_schema
from leadline.probe import bfcl
from leadline.probe.cases import Case, Suite, World
from leadline.probe.files import read_text
from leadline.probe.yaml_text import parse_yaml

T = TypeVar("T")

_BETWEEN_VALUES = re.compile(r"(?:[\s,\ufeff]+|(?:#|//).*)*")


def read_suite(path: Path) -> Suite:
    try:
        entries = _entries(path)
        if bfcl.recognises(entries):
            answers = bfcl.answers_path(path)
            entries = bfcl.convert(entries, _entries(answers) if answers else None)
        return _suite(entries, path.stem)
    except ValueError as error:
        raise BadRequest(f"{path}: {error}") from None
    except RecursionError:
        raise BadRequest(f"{path}: it is nested too deeply") from None


def _entries(path: Path) -> list[Any]:
    """The cases, and any object with the suite's own fields."""
    text = read_text(path)
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson") or (
        path.suffix.lower() not in (".yaml", ".yml") and text.lstrip().startswith(("{", "["))
    )
    values = _json_values(text) if is_json else parse_yaml(text)
    entries = [item for value in values for item in (value if type(value) is list else [value])]
    if strict_json.depth(entries) > strict_json.MAX_DEPTH:
        raise ValueError("it is nested too deeply")
    try:
        msgspec.json.encode(entries)
    except UnicodeError:
        raise ValueError("it holds half of a character: a \\u escape with no partner") from None
    return entries


def _json_values(text: str) -> Iterator[Any]:
    at = 0
    while (gap := _BETWEEN_VALUES.match(text, at)) and (start := gap.end()) < len(text):
        try:
            value, at = strict_json.parse_at(text, start)
        except ValueError as error:
            line = getattr(error, "lineno", None) or text.count("\n", 0, start) + 1
            raise ValueError(f"line {line}: {getattr(error, 'msg', error)}") from None
        yield value


def _suite(entries: list[Any], name: str) -> Suite:
    head: Json = {"name": name}
    if entries and isinstance(entries[0], dict):
        first = _fields(entries[0])
        if "cases" in first or first.keys() <= set(Suite.__struct_fields__):
            head, entries = head | first, entries[1:]
    listed = head.pop("cases", [])
    if not isinstance(listed, list):
        raise ValueError("cases: it must be a list")
    suite = _convert(_with_tools(head) | {"cases": []}, Suite)
    cases: dict[str, Case] = {}
    for number, entry in enumerate([*listed, *entries], 1):
        fields = _fields(entry) if isinstance(entry, dict) else {}
        label = repr(fields["id"]) if "id" in fields else number
        try:
            if not fields:
                raise ValueError("it must be an object with `prompt` and `expect`")
            case = _case(fields, number, suite)
            if cases.setdefault(case.id, case) is not case:
                raise ValueError("id: an earlier case has it too")
        except (ValueError, BadRequest) as error:
            raise ValueError(f"case {label}: {error}") from None
    if not cases:
        raise ValueError("it has no cases")
    return replace(suite, cases=list(cases.values()))


def _fields(entry: Json) -> Json:
    """Names in any letter case. A null is a field left out."""
    fields = {key.strip().lower(): value for key, value in entry.items() if value is not None}
    if len(fields) < sum(value is not None for value in entry.values()):
        raise ValueError("two fields differ only in their letter case")
    return fields


def _case(fields: Json, number: int, suite: Suite) -> Case:
    if type(fields.setdefault("id", number)) is int:
        fields["id"] = str(fields["id"])
    spelling = fields.pop("expect", None)
    case = _convert(_with_tools(fields), Case)
    if not case.prompt.strip():
        raise ValueError("prompt: it is empty")
    if (spelling is None) == (case.world is None):
        raise ValueError("expect: a case needs either `expect` or `world`")
    if spelling is not None:
        spelling = _fields(spelling) if isinstance(spelling, dict) else spelling
        case = replace(case, expect=expectation(spelling))
    tools = {tool["function"]["name"]: tool["function"] for tool in suite.tools_of(case)}
    for call in (case.expect and case.expect.calls) or ():
        if call.name not in tools:
            raise ValueError(f"expect.calls: there is no tool named {call.name!r}")
        _check_types(call, tools[call.name].get("parameters"))
    if case.world:
        _check_world(case.world, set(tools))
    return case


def _check_types(call: ExpectedCall, parameters: object) -> None:
    """A case that wants "10" of a tool that takes a number would fail every right reply."""
    properties = parameters.get("properties") if isinstance(parameters, dict) else None
    for name, value in (call.arguments or {}).items():
        schema = properties.get(name) if isinstance(properties, dict) else None
        if isinstance(schema, dict) and "type" in schema and isinstance(value, str | int | float):
            verdict = check_schema({"type": schema["type"]}, value, 1, "wrong-arguments")
            if verdict.failed:
                raise ValueError(f"expect.calls: {name} of {call.name}: {verdict.reason}")


def _check_world(world: World, tools: set[str]) -> None:
    named = {
        "actions": list(world.actions),
        "forbidden": world.forbidden,
        "faults": list(world.faults),
        "solution": [call.name for call in world.solution],
    }
    for field, names in named.items():
        for name in set(names) - tools:
            raise ValueError(f"world.{field}: there is no tool named {name!r}")
    for name in world.goal.keys() - world.state.keys():
        raise ValueError(f"world.goal: the state has no record {name!r}")


def _with_tools(fields: Json) -> Json:
    """A tool may be given bare, or inside OpenAI's `{"type": "function", "function": ...}`."""
    if not isinstance(fields.get("tools"), list):
        return fields
    tools = []
    for index, tool in enumerate(fields["tools"]):
        function = tool.get("function", tool) if isinstance(tool, dict) else None
        if not isinstance(function, dict) or not isinstance(function.get("name"), str):
            raise ValueError(f"tools[{index}]: a tool is an object with a `name`")
        function = {key: value for key, value in function.items() if key != "type"}
        if unknown := function.keys() - {"name", "description", "parameters", "strict"}:
            raise ValueError(f"tools[{index}]: `{min(unknown)}` is not a field of a tool")
        tools.append({"type": "function", "function": function})
    return fields | {"tools": tools}


def _convert(fields: Json, shape: type[T]) -> T:
    try:
        return msgspec.convert(fields, shape)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$.")
        raise ValueError(f"{place.rstrip('`')}: {cause}" if place else cause) from None
