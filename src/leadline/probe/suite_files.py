"""Reads users' suites from YAML, JSON, JSON Lines or CSV. An error names file, case and field."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from leadline.conversation import BadRequest, Json
from leadline.judge import ExpectedCall, expectation, strict_json
from leadline.judge.schemas import check_schema
from leadline.probe import bfcl
from leadline.probe.cases import Case, Suite, Turn, World
from leadline.probe.csv_text import csv_cases
from leadline.probe.files import read_text
from leadline.probe.json_text import json_values, outside_fence
from leadline.probe.real.seeds import check_real, with_seeds
from leadline.probe.suite_fields import tools_from, turns_from
from leadline.probe.turns import check_pairs, split_at_prompt
from leadline.probe.yaml_text import parse_yaml

T = TypeVar("T", bound=msgspec.Struct)

_NOTES = {"comment", "comments", "note", "notes", "remark", "remarks", "tags", "$schema"}
"""Fields for the writer's own use. So is any whose name starts with `_`."""
_HISTORY_FIELDS = {"messages", "input", "chat", "role", "type", "record"}
"""Fields that tell a saved request or a client's history from a case."""


def read_suite(path: Path) -> Suite:
    try:
        entries = _entries(path)
        if bfcl.recognises(entries):
            answers = bfcl.answers_path(path)
            entries = bfcl.convert(entries, _entries(answers) if answers else None)
        return _suite(entries, path.stem, path.parent)
    except ValueError as error:
        raise BadRequest(f"{path}: {error}") from None
    except RecursionError:
        raise BadRequest(f"{path}: it is nested too deeply") from None


def _entries(path: Path) -> list[Any]:
    """The cases, and any object with the suite's own fields."""
    language, text = outside_fence(read_text(path))
    form = language or path.name.lower().removesuffix(".gz").rpartition(".")[2]
    if form in ("csv", "tsv"):
        return csv_cases(text)
    is_json = form in ("json", "jsonl", "ndjson") or (
        form not in ("yaml", "yml") and text.lstrip().startswith(("{", "["))
    )
    values = json_values(text) if is_json else parse_yaml(text)
    entries = [item for value in values for item in (value if type(value) is list else [value])]
    if strict_json.depth(entries) > strict_json.MAX_DEPTH:
        raise ValueError("it is nested too deeply")
    try:
        msgspec.json.encode(entries)
    except UnicodeError:
        raise ValueError("it holds half of a character: a \\u escape with no partner") from None
    return entries


def _suite(entries: list[Any], name: str, folder: Path) -> Suite:
    head: Json = {"name": name}
    if entries and isinstance(entries[0], dict):
        first = _fields(entries[0])
        if first.keys() & _HISTORY_FIELDS and not first.keys() & {"cases", "expect", "world"}:
            raise ValueError(
                "it looks like a request or a history, not a suite. `leadline suite make` builds "
                "a suite from those"
            )
        if (
            "cases" in first
            or first.keys() & {"jsonrpc", "nextcursor"}
            or first.keys() <= set(Suite.__struct_fields__)
        ):
            head, entries = head | first, entries[1:]
    listed = head.pop("cases", [])
    if not isinstance(listed, list):
        raise ValueError("cases: it must be a list")
    if not listed and not entries:
        tools = ". A list of tools goes in a suite's `tools`" * bool(
            head.keys() & {"tools", "result"}
        )
        raise ValueError(f"it has no cases{tools}")
    suite = _convert(_respelled(head, folder) | {"cases": []}, Suite)
    _check_turns(filler=suite.filler)
    cases: dict[str, Case] = {}
    for number, entry in enumerate([*listed, *entries], 1):
        fields = _fields(entry) if isinstance(entry, dict) else {}
        label = repr(fields["id"]) if "id" in fields else number
        try:
            if not fields:
                raise ValueError("it must be an object with `prompt` and `expect`")
            case = _case(fields, number, suite, folder)
            if cases.setdefault(case.id, case) is not case:
                raise ValueError("id: an earlier case has it too")
        except (ValueError, BadRequest) as error:
            raise ValueError(f"case {label}: {error}") from None
    return replace(suite, cases=list(cases.values()))


def _fields(entry: Json) -> Json:
    """Names in any letter case. A null is a field left out."""
    fields = {key.strip().lower(): value for key, value in entry.items() if value is not None}
    if len(fields) < sum(value is not None for value in entry.values()):
        raise ValueError("two fields differ only in their letter case")
    return {k: v for k, v in fields.items() if k not in _NOTES and not k.startswith("_")}


def _respelled(fields: Json, folder: Path) -> Json:
    """With tools, turns and a real world's seeds as a `Suite` holds them."""
    fields = dict(fields)
    if "tools" in fields:
        fields["tools"] = tools_from(fields["tools"], folder)
    for name in fields.keys() & {"history", "progress", "filler"}:
        fields[name] = turns_from(fields[name], name)
    if isinstance(fields.get("world"), dict):
        fields["world"] = with_seeds(fields["world"], folder)
    return fields


def _check_turns(**fields: list[Turn]) -> None:
    for name, turns in fields.items():
        try:
            check_pairs(turns)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None


def _case(fields: Json, number: int, suite: Suite, folder: Path) -> Case:
    if type(fields.setdefault("id", number)) is int:
        fields["id"] = str(fields["id"])
    spelling = fields.pop("expect", None)
    fields.pop("description", None)
    case = _convert({"prompt": ""} | _respelled(fields, folder), Case)
    _check_turns(history=case.history, progress=case.progress)
    if "prompt" not in fields and any(turn.role == "user" for turn in case.history):
        history, prompt, progress = split_at_prompt([*case.history, *case.progress])
        case = replace(case, history=history, prompt=prompt, progress=progress)
    if not case.prompt.strip():
        raise ValueError("prompt: it is missing or empty")
    if case.progress and case.progress[-1].role == "assistant":
        raise ValueError("its turns end with the assistant's, so there is nothing to answer")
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
    if case.world and case.world.real:
        check_real(case.world)
    elif case.world:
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


def _convert(fields: Json, shape: type[T]) -> T:
    known = shape.__struct_fields__
    for name in sorted(fields.keys() - known):
        guess = get_close_matches(name, known, 1)
        cure = f"Did you mean `{guess[0]}`?" if guess else "Start a field of your own with `_`"
        raise ValueError(f"`{name}` is not a field of a {shape.__name__.lower()}. {cure}")
    try:
        return msgspec.convert(fields, shape)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$.")
        raise ValueError(f"{place.rstrip('`')}: {cause}" if place else cause) from None
