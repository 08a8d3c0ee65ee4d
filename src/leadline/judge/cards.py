"""Adaptive Cards: whether a reply is one, and whether it is the one that was called for."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from leadline.conversation import Json
from leadline.judge import strict_json
from leadline.judge.expect import ExpectedCard
from leadline.judge.verdict import OK, Verdict

NEEDS: dict[str, tuple[str, ...]] = {
    "Input.ChoiceSet": ("choices", "choices.data"),
    "Input.Toggle": ("title",),
    "Badge": ("text", "icon"),
    "Carousel": ("pages",),
    "Chart.Donut": ("data",),
    "Chart.Gauge": ("value", "segments"),
    "Chart.HorizontalBar": ("data",),
    "Chart.Line": ("data",),
    "Chart.Pie": ("data",),
    "Chart.VerticalBar": ("data",),
    "CodeBlock": ("codeSnippet",),
    "ColumnSet": ("columns",),
    "FactSet": ("facts",),
    "Image": ("url",),
    "ImageSet": ("images",),
    "Media": ("sources",),
    "Rating": ("value",),
    "Table": ("rows",),
    "TextBlock": ("text",),
}
"""An element shows nothing without one of these properties. An input also needs its `id`."""

_FURNITURE = {
    *("AdaptiveCard", "Container", "ColumnSet", "Column", "TableRow", "TableCell", "CarouselPage"),
    *("TextBlock", "RichTextBlock", "TextRun", "Image", "Icon", "ActionSet", "Input.Choice"),
}
_CARD_IN_FENCE = re.compile(r'```(?:json)?\s*[\[{][^`]{0,400}?"type"\s*:', re.IGNORECASE)


class CardParse(Struct, frozen=True):
    """A card's body, or why the reply is a broken card. With neither, the reply is prose."""

    body: list[Json] | None = None
    fault: str = ""


def parse_card(text: str) -> CardParse:
    """A card is an AdaptiveCard with a body, a list of elements, or one element."""
    inner = strict_json.unfenced(text)
    if not inner:
        return CardParse(fault="the reply is empty")
    if not re.match(r'\{|\[\s*(?:[\[\]{"]|$)', inner):
        fenced = _CARD_IN_FENCE.search(text)
        return CardParse(fault="the card has text around it" if fenced else "")
    try:
        value = strict_json.parse(inner)
    except ValueError as error:
        try:
            value = strict_json.parse(f"[{inner}]")
        except ValueError:
            return CardParse(fault=f"the card is not valid JSON: {error}")
    if isinstance(value, dict):
        whole = value.get("type") == "AdaptiveCard"
        value = value.get("body") if whole else [value] if "type" in value else None
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        return CardParse(value)
    return CardParse(fault="the JSON is not a card with elements in its body")


def judge_card(text: str, wanted: ExpectedCard | None) -> Verdict:
    """With no card wanted, the reply must be prose."""
    card = parse_card(text)
    if card.fault:
        return Verdict("broken", card.fault)
    if wanted is None:
        return Verdict("unwanted-card", "a card came where prose was wanted") if card.body else OK
    if card.body is None:
        return Verdict("prose", "the reply is prose, not a card")

    elements = list(_elements(card.body))
    if not elements:
        return Verdict("broken", "nothing in the card has a type")
    kinds = {element["type"] for element in elements}
    needs_input = wanted.input or bool(wanted.types and all(map(_is_input, wanted.types)))
    if needs_input and not any(map(_is_input, kinds)):
        return Verdict("no-input", "the card has no input to answer with")
    if not wanted.types:
        return OK

    matches = [element for element in elements if element["type"] in wanted.types]
    if not matches:
        return Verdict("wrong-shape", f"the card has no {' or '.join(wanted.types)}")
    if all(map(_lacks, matches)):
        return Verdict("wrong-shape", f"the {matches[0]['type']} has no {_lacks(matches[0])}")
    others = kinds - _FURNITURE - set(wanted.types)
    count = sum(not kind.startswith("Action.") for kind in others)
    if count > wanted.max_others:
        return Verdict("wrong-shape", f"the card has {count} kinds of element that weren't wanted")
    return OK


def _is_input(kind: str) -> bool:
    return kind.startswith("Input.") and kind != "Input.Choice"


def _lacks(element: Json) -> str:
    if _is_input(element["type"]) and not element.get("id"):
        return "id"
    needs = NEEDS.get(element["type"], ())
    met = not needs or any(element.get(name) not in (None, "", [], {}) for name in needs)
    return "" if met else needs[0]


def _elements(node: Any) -> Iterator[Json]:
    if isinstance(node, dict):
        if isinstance(node.get("type"), str):
            yield node
        node = list(node.values())
    if isinstance(node, list):
        for item in node:
            yield from _elements(item)
