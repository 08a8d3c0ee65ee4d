"""What a reply must be. Suites and clients spell it the same way."""

from typing import Any

import msgspec
from msgspec import Struct

from leadline.conversation import BadRequest, Json
from leadline.judge.schemas import UnusableSchema, compile_schema
from leadline.judge.strict_json import MAX_DEPTH, depth

MAX_ITEMS = 100
OPERATORS = ("$one_of", "$contains", "$optional")

Phrase = str | int | float


class BadExpectation(BadRequest):
    """The message names the field."""


class _Strict(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class ExpectedCall(_Strict, frozen=True):
    name: str
    arguments: Json | None = None
    """Every argument, each a value or an object of `OPERATORS`. None accepts any arguments."""


class ExpectedCard(_Strict, frozen=True):
    types: list[str] = []
    """The card holds at least one of these elements."""
    input: bool = False
    """The card holds an input. That is implied when every one of `types` is an input."""
    max_others: int = 5
    """How many other kinds of input, chart or display may stand beside `types`."""


class Expect(_Strict, frozen=True):
    """Every field that is set must be met."""

    contains: Phrase | list[Phrase] = []
    excludes: Phrase | list[Phrase] = []
    equals: Phrase | None = None
    pattern: str | None = None
    schema: Json | None = None
    calls: list[ExpectedCall] | None = None
    """Exactly these calls, in any order. An empty list asks for an answer with no call."""
    card: bool | str | list[str] | ExpectedCard | None = None
    """True for any card, False for prose, or the element wanted."""

    @property
    def wanted_card(self) -> ExpectedCard | None:
        if isinstance(self.card, str):
            return ExpectedCard([self.card])
        if isinstance(self.card, list):
            return ExpectedCard(self.card)
        return ExpectedCard() if self.card is True else self.card or None


def phrases(value: Phrase | list[Phrase]) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value])]


def expectation(spelling: object) -> Expect:
    """Read an expectation from parsed JSON or YAML. Raises BadExpectation."""
    if depth(spelling) > MAX_DEPTH:
        raise BadExpectation(f"expect: nested more than {MAX_DEPTH} deep")
    try:
        expect = msgspec.convert(spelling, Expect)
    except (msgspec.ValidationError, UnicodeError) as error:
        cause, _, place = str(error).partition(" - at `$")
        raise BadExpectation(f"expect{place.rstrip('`')}: {cause}") from None
    if expect == Expect():
        fields = ", ".join(Expect.__struct_fields__)
        raise BadExpectation(f"expect: it checks nothing; give one of {fields}")
    for name in ("contains", "excludes", "calls"):
        value = getattr(expect, name)
        if isinstance(value, list) and len(value) > MAX_ITEMS:
            raise BadExpectation(f"expect.{name}: more than {MAX_ITEMS} items")
        if name != "calls" and not all(phrase.strip() for phrase in phrases(value)):
            raise BadExpectation(f"expect.{name}: empty text would match every reply")
    if expect.pattern is not None:
        _check_usable("pattern", {"pattern": expect.pattern})
    if expect.schema is not None:
        _check_usable("schema", expect.schema)
    for index, call in enumerate(expect.calls or ()):
        _check_operators(call.arguments, f"expect.calls[{index}].arguments")
    return expect


def is_rule(value: Any) -> bool:
    return isinstance(value, dict) and any(name in value for name in OPERATORS)


def _check_usable(field: str, schema: Json) -> None:
    try:
        compile_schema(schema)
    except UnusableSchema as error:
        raise BadExpectation(f"expect.{field}: {error}") from None


def _check_operators(value: Any, place: str) -> None:
    if is_rule(value):
        for name, operand in value.items():
            kinds = {"$one_of": list, "$contains": str, "$optional": bool}
            if not isinstance(operand, kinds.get(name, ())):
                raise BadExpectation(
                    f"{place}.{name}: a rule takes only $one_of (a list), "
                    "$contains (text) and $optional (true or false)"
                )
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            _check_operators(item, f"{place}.{name}")
