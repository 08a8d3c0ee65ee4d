"""Reads a server's JSON into structs that name only the fields that Leadline uses.

A struct's fields with defaults are optional: one whose type has changed gets its default. Where
that would give a wrong result, the struct lists the field in a class variable, `needed`.
"""

from contextlib import suppress
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin

import msgspec

from leadline.conversation import UpstreamError

T = TypeVar("T")


def decode(data: bytes, shape: type[T]) -> T:
    try:
        try:
            return msgspec.json.decode(data, type=shape)
        except msgspec.ValidationError:
            return convert(msgspec.json.decode(data), shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise _unreadable(error) from error


def convert(value: object, shape: type[T]) -> T:
    """As `decode`, for a part of a reply that is already parsed."""
    try:
        return cast(T, _readable(value, shape))
    except msgspec.ValidationError as error:
        raise _unreadable(error) from error


def _readable(value: object, shape: Any) -> object:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(value, shape)
    for kind in get_args(shape) if isinstance(shape, UnionType) else [shape]:
        if get_origin(kind) is list and isinstance(value, list):
            return [_readable(item, get_args(kind)[0]) for item in value]
        if isinstance(kind, msgspec.StructMeta) and isinstance(value, dict):
            value = _readable_fields(value, kind)
    return msgspec.convert(value, shape)


def _readable_fields(value: dict[str, object], struct: Any) -> dict[str, object]:
    kept = {}
    for field in msgspec.structs.fields(struct):
        if (item := value.get(field.encode_name)) is not None:
            try:
                kept[field.encode_name] = _readable(item, field.type)
            except msgspec.ValidationError as error:
                if field.required or field.name in getattr(struct, "needed", ()):
                    raise msgspec.ValidationError(f"`{field.encode_name}`: {error}") from error
    return kept


def _unreadable(error: Exception) -> UpstreamError:
    return UpstreamError(f"The server's reply can't be read: {error}")
