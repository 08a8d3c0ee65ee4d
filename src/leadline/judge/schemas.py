"""JSON Schemas and patterns from strangers: nothing is fetched, and the work is bounded."""

import json
import math
import re
from functools import lru_cache
from typing import Any

import jsonschema_rs
import msgspec

from leadline.conversation import Json
from leadline.judge.strict_json import MAX_DEPTH, depth
from leadline.judge.verdict import OK, Kind, Verdict, quote

MAX_CHARACTERS = 500_000
MAX_PATTERNS = 100
MAX_WORK = 200_000_000
"""A schema's weight times a reply's length. The worst case takes about a second."""
MAX_VISITS = 200_000

_DEFINITIONS = ("$defs", "definitions")
_INTO_VALUE = ("items", "prefixItems", "additionalProperties", "patternProperties", "contains")


class UnusableSchema(ValueError):
    pass


class Schema:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise UnusableSchema(f"it is longer than {MAX_CHARACTERS} characters")
        self._root = json.loads(text)
        if depth(self._root) > MAX_DEPTH:
            raise UnusableSchema(f"it is nested more than {MAX_DEPTH} deep")
        patterns = _patterns(self._root)
        if len(set(patterns)) > MAX_PATTERNS:
            raise UnusableSchema(f"it has more than {MAX_PATTERNS} patterns")
        self._weight = len(text) // 20 + sum(map(_pattern_weight, patterns))
        if '"unevaluated' in text and _visits(self._root, MAX_DEPTH) > MAX_VISITS:
            raise UnusableSchema("its unevaluated keywords would take too long to check")
        linear = jsonschema_rs.RegexOptions(size_limit=1 << 20)
        try:
            self._validator = jsonschema_rs.validator_for(
                self._root, offline=True, pattern_options=linear
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            cause = str(error).partition("\n")[0][:200]
            if '"regex"' in cause:
                cause += " (look-around, back-references and huge repeats are not supported)"
            raise UnusableSchema(cause) from None

    def check(self, value: Any, length: int, kind: Kind) -> Verdict:
        """`length` is that of the text which `value` was read from."""
        if self._weight * length > MAX_WORK:
            return Verdict("unchecked", "the reply is too long for so large a schema or pattern")
        try:
            if self._validator.is_valid(value):
                return OK
        except ValueError as error:  # Half a surrogate pair, or a number past a float's range.
            return Verdict("unchecked", f"the reply can't be validated: {error}")
        # The validator remembers its work for a yes or no, but not when it lists errors.
        if _visits(self._root, depth(value)) * (1 + length // 100) > MAX_VISITS:
            return Verdict(kind, "the value doesn't match its schema")
        found = next(self._validator.iter_errors(value))
        place = "/".join(map(str, found.instance_path))
        message = found.message if len(found.message) < 200 else "..." + found.message[-200:]
        return Verdict(kind, f"at {quote(place)}: {message}" if place else message)


@lru_cache(maxsize=256)
def _compiled(text: str) -> Schema | str:
    try:
        return Schema(text)
    except UnusableSchema as error:
        return str(error)


def compile_schema(schema: Json) -> Schema:
    """Raises UnusableSchema with the cause."""
    try:
        # This encoder is far quicker, so it finds a huge schema. A character has up to 4 bytes.
        huge = len(msgspec.json.encode(schema)) > 4 * MAX_CHARACTERS
        text = "" if huge else json.dumps(schema)
    except (RecursionError, TypeError, ValueError):
        raise UnusableSchema("it is not JSON, or is nested too deeply") from None
    if huge:
        raise UnusableSchema(f"it is longer than {MAX_CHARACTERS} characters")
    found = _compiled(text) if len(text) <= MAX_CHARACTERS else Schema(text)
    if isinstance(found, str):
        raise UnusableSchema(found)
    return found


def check_schema(schema: Json, value: Any, length: int, kind: Kind) -> Verdict:
    try:
        return compile_schema(schema).check(value, length, kind)
    except UnusableSchema as error:
        return Verdict("unchecked", f"the schema can't be used: {error}")


def _patterns(node: Any) -> list[str]:
    if isinstance(node, list):
        return [pattern for item in node for pattern in _patterns(item)]
    if not isinstance(node, dict):
        return []
    own = [node["pattern"]] if isinstance(node.get("pattern"), str) else []
    if isinstance(node.get("patternProperties"), dict):
        own += node["patternProperties"]
    return own + _patterns(list(node.values()))


def _pattern_weight(pattern: str) -> int:
    """About how many states the pattern has once its counted repeats are written out."""
    counts = [int(count) + 1 for count in re.findall(r"(\d{1,6}),?\}", pattern)]
    weight = len(pattern) * math.prod(counts[:20]) if "){" in pattern else sum(counts)
    return len(pattern) + min(weight, 30_000)


def _visits(root: Json, levels: int) -> float:
    """At most how many subschemas apply to one part of a value that is `levels` deep."""
    known: dict[tuple[int, int], float] = {}

    def count(node: Any, levels: int) -> float:
        if levels < 0 or not isinstance(node, dict | list):
            return 0
        key = id(node), levels
        if key not in known:
            known[key] = math.inf  # What a reference back to here finds.
            if isinstance(node, list):
                known[key] = sum(count(item, levels) for item in node)
            else:
                again = 4 if "unevaluatedProperties" in node or "unevaluatedItems" in node else 1
                known[key] = again * (1 + sum(keyword(node, name, levels) for name in node))
        return known[key]

    def keyword(node: Json, name: str, levels: int) -> float:
        value = node[name]
        if name == "$ref":
            return count(_target(root, value), levels)
        if name in ("$dynamicRef", "$recursiveRef") or (name in ("$id", "id") and node is not root):
            return math.inf
        if name == "properties" and isinstance(value, dict):
            return max((count(child, levels - 1) for child in value.values()), default=0)
        if name in ("patternProperties", "dependentSchemas", "dependencies"):
            return sum(count(child, levels - (name in _INTO_VALUE)) for child in value.values())
        return 0 if name in _DEFINITIONS else count(value, levels - (name in _INTO_VALUE))

    try:
        return count(root, levels)
    except (AttributeError, LookupError, RecursionError, TypeError):
        return math.inf


def _target(root: Json, reference: str) -> Any:
    start, *steps = reference.split("/")
    if start != "#":
        raise LookupError(reference)
    node = root
    for step in steps:
        node = node[step]
    return node
