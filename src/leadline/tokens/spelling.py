"""The ways in which chat templates write a tool call's arguments."""

from typing import Any, Literal, get_args

import msgspec

Style = Literal["spaced", "compact", "go", "gemma", "written"]
STYLES: tuple[Style, ...] = get_args(Style)
"""Jinja's JSON, JSON with no spaces, Go's JSON, Gemma 4's notation, and the client's own text."""


def spell(arguments: str, style: Style, tags: tuple[str, str] | None = None) -> str:
    """With `tags`, each argument stands alone: its name, a tag, its value, the other tag."""
    if style == "written":
        return arguments
    try:
        values = msgspec.json.decode(arguments)
        if tags is None or not isinstance(values, dict):
            return _write(values, style)
        return "".join(
            name + tags[0] + (value if isinstance(value, str) else _write(value, style)) + tags[1]
            for name, value in values.items()
        )
    except (ValueError, RecursionError):
        return arguments


def _write(value: Any, style: Style) -> str:
    if style == "gemma":
        return _gemma(value)
    text = msgspec.json.encode(value).decode()
    if style == "go":
        return text.replace("<", r"\u003c").replace(">", r"\u003e").replace("&", r"\u0026")
    return msgspec.json.format(text, indent=0) if style == "spaced" else text


def _gemma(value: Any) -> str:
    if isinstance(value, str):
        return f'<|"|>{value}<|"|>'
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_gemma(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_gemma, value)) + "]"
    return _write(value, "compact")
