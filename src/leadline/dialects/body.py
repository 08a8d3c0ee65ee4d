"""A request's JSON, read within stated limits and checked against a dialect's types."""

import gc
import re
from typing import Any, TypeVar

import msgspec

from leadline.conversation import BadRequest, Json, TooBig, Unsupported

MAX_BYTES = 64 * 2**20
MAX_VALUES = 2_000_000
MAX_NESTING = 128
MAX_MESSAGES = 100_000

T = TypeVar("T")

# An escaped backslash or a whole surrogate pair is kept; any other surrogate is half a character.
_ESCAPES = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)
_UNKNOWN_TYPE = re.compile("Invalid (?:enum )?value '(.*)'")


def parse(data: bytes) -> Json:
    if len(data) > MAX_VALUES and sum(map(data.count, b",[{")) > MAX_VALUES:
        raise TooBig(f"The body has more than {MAX_VALUES:,} commas and opening brackets.")
    too_deep = f"The body is nested more than {MAX_NESTING} levels deep."
    try:
        body = _decode(data)
    except msgspec.DecodeError as error:
        raise BadRequest(f"The body is not a JSON object: {error}") from error
    except RecursionError as error:
        raise TooBig(too_deep) from error
    if _too_deep(body):
        raise TooBig(too_deep)
    for name in ("messages", "input"):
        if isinstance(body.get(name), list) and len(body[name]) > MAX_MESSAGES:
            raise TooBig(f"`{name}` has more than {MAX_MESSAGES:,} items.")
    return body


def read(value: object, shape: type[T], where: str = "$") -> T:
    """Check `value` against a type. `where` is its place in the body, for the error."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).partition(" - at `$")
        place = where + path.removesuffix("`")
        if place.endswith(".type") and (unknown := _UNKNOWN_TYPE.match(cause)):
            raise untranslatable(f"`{unknown[1]:.80}` at `{place}`") from error
        raise BadRequest(f"Invalid request: {cause:.200} - at `{place}`") from error


def untranslatable(what: str, advice: str = "") -> Unsupported:
    return Unsupported(f"{what} can't be translated for a local model. {advice}".rstrip())


def unmodelled(body: Json, shape: type[msgspec.Struct]) -> Json:
    return {name: value for name, value in body.items() if name not in shape.__struct_fields__}


def _decode(data: bytes) -> Json:
    try:
        return msgspec.json.decode(data, type=Json)
    except (msgspec.DecodeError, UnicodeDecodeError):
        # Clients that slice strings send half an emoji, which becomes U+FFFD.
        text = _ESCAPES.sub(lambda match: match[1] or "\ufffd", data.decode("utf-8-sig", "replace"))
        return msgspec.json.decode(text, type=Json)


def _too_deep(body: Json) -> bool:
    level: list[Any] = [body]
    for _ in range(MAX_NESTING):
        if not (level := gc.get_referents(*level)):  # What the lists and objects hold, at C speed.
            return False
    return any(isinstance(value, dict | list) for value in level)
