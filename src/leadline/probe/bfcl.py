"""Single-turn files of the Berkeley Function Calling Leaderboard, respelled as cases."""

import re
from pathlib import Path
from typing import Any

from msgspec import Struct, ValidationError
from msgspec import convert as to_type

from leadline.conversation import Json

_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


class _Message(Struct):
    role: str
    content: str


class _Entry(Struct):
    id: str
    question: list[list[_Message]]
    function: list[Json]


class _Answer(Struct):
    id: str
    ground_truth: list[dict[str, dict[str, list[Any]]]]


def recognises(entries: list[Any]) -> bool:
    first = entries[0] if entries else None
    return isinstance(first, dict) and isinstance(first.get("question"), list)


def answers_path(path: Path) -> Path | None:
    """BFCL keeps a file's answers under the same name, in a folder beside it."""
    answers = path.parent / "possible_answer" / path.name
    return answers if answers.is_file() else None


def convert(entries: list[Any], answers: list[Any] | None) -> list[Json]:
    try:
        questions = to_type(entries, list[_Entry])
        truths = {a.id: a.ground_truth for a in to_type(answers or [], list[_Answer])}
    except ValidationError as error:
        raise ValueError(f"only BFCL's single-turn files can be read: {error}") from None
    cases = []
    for entry in questions:
        if entry.id not in truths and "irrelevance" not in entry.id:
            raise ValueError(f"case {entry.id!r}: it has no answer in the folder possible_answer")
        if len(entry.question) != 1 or not entry.question[0]:
            raise ValueError(f"case {entry.id!r}: question: it must have one turn")
        *earlier, last = entry.question[0]
        calls = [
            {"name": _name(name), "arguments": _arguments(arguments)}
            for call in truths.get(entry.id, ())
            for name, arguments in call.items()
        ]
        cases.append(
            {
                "id": entry.id,
                "system": "\n\n".join(m.content for m in earlier if m.role == "system"),
                "history": [
                    {"role": m.role, "content": m.content} for m in earlier if m.role != "system"
                ],
                "prompt": last.content,
                "tools": [_tool(function) for function in entry.function],
                "expect": {"calls": calls},
            }
        )
    return cases


def _name(name: object) -> str:
    """Servers take no dots in a tool's name."""
    return re.sub(r"[^\w-]", "_", str(name))


def _tool(function: Json) -> Json:
    return {
        "name": _name(function.get("name")),
        "description": function.get("description", ""),
        "parameters": _schema(function.get("parameters", {})),
    }


def _schema(node: Any) -> Any:
    """BFCL names types as Python does."""
    if not isinstance(node, dict):
        return node
    schema = {key: _schema(value) for key, value in node.items()}
    if isinstance(kind := schema.get("type"), str):
        schema["type"] = _TYPES.get(kind, kind)
    return schema


def _arguments(choices: Json) -> Json:
    """Each argument has a list of right values, in which "" means that it may be left out."""
    rules = {}
    for name, values in choices.items():
        values = values if isinstance(values, list) else [values]
        rule: Json = {"$one_of": [_value(value) for value in values if value != ""]}
        if "" in values or None in values or not values:
            rule["$optional"] = True
        rules[name] = rule
    return rules


def _value(value: Any) -> Any:
    if isinstance(value, list):
        return [_value(item) for item in value]
    return _arguments(value) if isinstance(value, dict) else value
