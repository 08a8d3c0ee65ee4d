"""Calls that a model writes in its text, for clients that use no native tool calls."""

import json
import re

from leadline.conversation import Json
from leadline.fit.history.actions import CONTENT, Action, action

_CLOSING_TAG = re.compile(r"</([\w-]+)>$")
_PARAMETER = re.compile(r"<(?:parameter[= ](?:name=)?\"?)?([\w-]+)\"?>")
_FUNCTION = re.compile(r"<(?:function=|invoke name=\")([\w.-]+)\"?>")
_SHELL_FENCE = re.compile(r"^```(?:bash|sh|shell|zsh|console|\w*_command)\n", re.MULTILINE)
_REACT = re.compile(r"^Action: *([\w.-]+)\s*\nAction Input: *", re.MULTILINE)
_NAMES, _ARGUMENTS = ("name", "tool", "action"), ("arguments", "parameters", "args", "action_input")


def written_action(text: str) -> Action | None:
    """The action that a reply ends in. Only what follows the reply shows if it was carried out."""
    text = text.rstrip()
    if closing := _CLOSING_TAG.search(text[-80:]):
        return _tagged(text, closing[1])
    if "Action Input:" in text and (found := _REACT.search(text)):
        given = text[found.end() :]
        return action(found[1], _object(given) or {"input": given}, found.start())
    if "```" in text and (fences := list(_SHELL_FENCE.finditer(text))):
        start, stop = fences[-1].end(), text.rfind("\n```")
        return action("bash", {"command": text[start:stop]}, fences[-1].start())
    if text.endswith("\n```") and (start := text.rfind("```", 0, -3)) >= 0:
        body = text[start:-3].partition("\n")[2]
        return _from_json(body, start) or action("run", {"command": body}, start)
    return _from_json(text, 0) if text.endswith("}") else None


def _tagged(text: str, tag: str) -> Action | None:
    start = text.rfind(f"<{tag}>")
    if function := _FUNCTION.search(text, max(start, 0)):
        fields = _parameters(text[function.end() :])
        return action(function[1], fields, function.start() if start < 0 else start)
    if start < 0 or tag in ("think", "thinking"):
        return None
    body = text[start + len(tag) + 2 : -len(tag) - 3]
    return _from_json(body, start) or action(tag, _parameters(body) or {"command": body}, start)


def _parameters(body: str) -> Json:
    fields, at = Json(), 0
    while found := _PARAMETER.search(body, at):
        closing = "</parameter>" if found[0].startswith("<parameter") else f"</{found[1]}>"
        at = body.find(closing, found.end())
        if at < 0:
            break
        value = body[found.end() : at].strip("\n")
        fields[found[1]] = (
            _object(f'{{"items": {value}}}').get("items", value)
            if value.startswith("[{") and found[1] not in CONTENT
            else value
        )
    return fields


def _from_json(text: str, start: int) -> Action | None:
    fields = _object(text)
    name = next(filter(None, map(fields.get, _NAMES)), None)
    if not isinstance(name, str):
        return None
    given = next((fields[key] for key in _ARGUMENTS if isinstance(fields.get(key), dict)), None)
    rest = {key: value for key, value in fields.items() if value != name}
    return action(name, rest if given is None else given, start)


def _object(text: str) -> Json:
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
