"""A request's JSON, read within stated limits and checked against a dialect's types."""

import codecs
import gc
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import msgspec

from leadline.conversation import BadRequest, Json, TooBig, Unsupported

MAX_BYTES = 64 * 2**20
MAX_VALUES = 2_000_000
MAX_NESTING = 128
MAX_MESSAGES = 100_000

T = TypeVar("T")

_SLICE_BYTES = 2**20
_MOST_NULL_FIELDS = 24
"""More than any dialect has of optional fields that are not declared as nullable."""
_NOT_CHARSETS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape"}
"""Python decodes these too, and some of them in quadratic time."""

# An escaped backslash or a whole surrogate pair is kept; any other surrogate is half a character.
_ESCAPES = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)
# These are a UTF-8 character whose last bytes were cut off, and a surrogate written as UTF-8.
_CUT_CHARACTER = re.compile(
    rb"(?:[\xe0-\xef][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{1,2}|(?<=[\x80-\xbf])[\xc2-\xf4])"
    rb"(?![\x80-\xbf])|\xed[\xa0-\xbf][\x80-\xbf]"
)
_UNKNOWN_TYPE = re.compile("Invalid (?:enum )?value '(.*)'")
_PATH_STEP = re.compile(r"\w+|\[\d+\]")


def parse(data: bytes, charset: str | None = None) -> Json:
    """`charset` is the declared one. Valid UTF-8 is read as UTF-8 anyway, as servers read it."""
    too_deep = f"The body is nested more than {MAX_NESTING} levels deep."
    try:
        try:
            body = _decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            # Clients that slice strings send half an emoji, which becomes U+FFFD.
            text = _ESCAPES.sub(lambda match: match[1] or "\ufffd", _text(data, charset))
            body = _decode(text.removeprefix("\ufeff").encode(errors="replace"))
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
    """Check `value` against a type. `where` is its place in the body, for the error.

    A field that is null counts as left out: many clients write every field that they know.
    """
    tries = _MOST_NULL_FIELDS
    while True:
        try:
            return msgspec.convert(value, shape)
        except msgspec.ValidationError as error:
            cause, _, path = str(error).partition(" - at `$")
            if tries and cause.endswith("got `null`") and path[-2:-1].isalpha():
                value, tries = _without_null(value, _PATH_STEP.findall(path)), tries - 1
                continue
            place = where + path.removesuffix("`")
            if place.endswith(".type") and (unknown := _UNKNOWN_TYPE.match(cause)):
                raise untranslatable(f"`{unknown[1]:.80}` at `{place}`") from error
            raise BadRequest(f"Invalid request: {cause:.200} - at `{place}`") from error


def untranslatable(what: str, advice: str = "") -> Unsupported:
    return Unsupported(f"{what} can't be translated for a local model. {advice}".rstrip())


def unmodelled(body: Json, shape: type[msgspec.Struct]) -> Json:
    return {name: value for name, value in body.items() if name not in shape.__struct_fields__}


def _without_null(value: object, path: list[str]) -> object:
    """A copy without the null field at the end of `path`, in every item of each list on the way."""
    step, *rest = path
    if isinstance(value, list) and step.startswith("["):
        return [_without_null(item, rest) for item in value]
    if not isinstance(value, dict) or step not in value:
        return value
    if rest:
        return value | {step: _without_null(value[step], rest)}
    return {name: field for name, field in value.items() if name != step or field is not None}


def _text(data: bytes, charset: str | None) -> str:
    try:
        name = codecs.lookup(charset or "utf-8").name
        if name in _NOT_CHARSETS:
            raise LookupError(name)
        if name == "utf-8":
            data = _CUT_CHARACTER.sub("\ufffd".encode(), data)
        return data.decode(name)
    except UnicodeDecodeError as error:
        raise BadRequest(
            f"The body is not valid {charset or 'UTF-8':.40}, near byte {error.start:,}. "
            "Send it as UTF-8, or name its charset in the Content-Type header."
        ) from error
    except (LookupError, ValueError) as error:
        raise BadRequest(f"The charset `{charset:.40}` is unknown. Send UTF-8.") from error


def _decode(data: bytes) -> Json:
    if len(data) <= MAX_VALUES or _marks(data) <= MAX_VALUES:
        return msgspec.json.decode(data, type=Json)
    _limit_values([data])
    body = msgspec.json.decode(data, type=Json)
    _limit_values(_call_arguments(body))
    return body


def _marks(data: bytes) -> int:
    return sum(map(data.count, b",[{"))


def _limit_values(texts: Iterable[bytes]) -> None:
    """Refuse JSON that has too many values, without building them. Strings are skipped."""
    values = 0
    for text in texts:
        inside, backslash = False, b""
        for start in range(0, len(text), _SLICE_BYTES):
            piece = backslash + text[start : start + _SLICE_BYTES]
            piece = piece.replace(b"\\\\", b"").replace(b'\\"', b"")
            backslash = b"\\" * piece.endswith(b"\\")
            stretches = piece.split(b'"')
            values += _marks(b"".join(stretches[inside::2]))
            inside ^= len(stretches) % 2 == 0
            if values > MAX_VALUES:
                raise TooBig(f"The body has more than {MAX_VALUES:,} JSON values.")


def _call_arguments(body: Json) -> Iterator[bytes]:
    """The arguments of calls are JSON inside strings, and are parsed later."""
    waiting: list[Any] = [body]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict) and isinstance(value.get("arguments"), str):
            yield value["arguments"].encode()
        waiting += gc.get_referents(value)


def _too_deep(body: Json) -> bool:
    level: list[Any] = [body]
    for _ in range(MAX_NESTING):
        if not (level := gc.get_referents(*level)):  # What the lists and objects hold, at C speed.
            return False
    return any(isinstance(value, dict | list) for value in level)
