"""What a compacted prompt is made of: messages that are held, and blocks of added text."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from leadline.fit import wording
from leadline.fit.shrink.cuts import Count
from leadline.fit.shrink.message import Cut

JOINT_TOKENS = 3
"""What joins a block to the text beside it."""
FENCE_TOKENS = 26
LABEL_TOKENS = 9
"""About what a fence and one quote's label take."""

Lifetime = Literal["compaction", "step", "turn"]
"""How long a block stays. Taking one out makes the server read all that follows it again."""


class Quote(Struct, frozen=True, order=True):
    index: int
    """The message that it is from."""
    start: int
    """Orders it among the quotes from that message."""
    source: str
    text: str

    def size(self, count: Count) -> int:
        return count(f"[{self.source}] {self.text}\n")


Bundles = list[list[Quote]]
"""Quotes that go or stay together, best first."""


class Block(Struct, frozen=True, kw_only=True):
    section: str
    anchor: int
    """The message that it is added to."""
    before: bool = False
    """It goes before the message's own text, and not after."""
    text: str
    tokens: int = 0
    quoted: int = 0
    """The tokens that are the history's own words."""
    quotes: Sequence[Quote] = ()
    lifetime: Lifetime = "compaction"


class Held(Struct, frozen=True):
    """A message that stays in its place."""

    section: str
    tokens: int
    cut: Cut | None = None


RECENT = Held("recent", 0)
"""Any message after the cut that is whole."""


class Layout(Struct, frozen=True):
    """What stands for the messages before a compaction's cut, until the next compaction."""

    held: dict[int, Held]
    blocks: list[Block]
    anchor: int | None
    """The user message that takes the marker."""
    hidden: int
    """About how many tokens were left out."""


def fenced(
    section: str,
    anchor: int,
    title: str,
    bundles: Sequence[Sequence[Quote]],
    tokens: int,
    count: Count,
    *,
    verbatim: bool = True,
    ending: str = "",
) -> Block | None:
    """As many bundles as fit, from the first on, written in the history's order."""
    while bundles:
        quotes = sorted({quote for bundle in bundles for quote in bundle})
        text = wording.fence(title, [(quote.source, quote.text) for quote in quotes]) + ending
        size = count(text) + JOINT_TOKENS
        if size <= tokens:
            own = count("\n".join(quote.text for quote in quotes)) if verbatim else 0
            return Block(
                section=section,
                anchor=anchor,
                text=text,
                tokens=size,
                quoted=min(own, size),
                quotes=quotes,
            )
        bundles = bundles[: min(len(bundles) - 1, 1 + len(bundles) * max(tokens, 0) // size)]
    return None
