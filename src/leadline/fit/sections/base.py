"""What a section is, and the draft that sections write to."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from leadline.fit.layout import Block, Held, Quote, fenced
from leadline.fit.recall.corpus import Corpus
from leadline.fit.recall.excerpts import Excerpts
from leadline.fit.recall.view import InView
from leadline.fit.scene import Scene
from leadline.fit.shrink.message import level


class Claim(Struct, frozen=True, gc=False):
    tokens: int = 0
    least: int = 0
    """With less than this, the request can't be served."""


class Draft:
    """A layout as it is being written."""

    def __init__(self, scene: Scene, excerpts: Excerpts) -> None:
        self.scene, self.history, self.policy = scene, scene.history, scene.policy
        self.held: dict[int, Held] = {}
        self.blocks: list[Block] = []
        self.section = ""
        """The name of the section that is writing."""
        self._excerpts = excerpts
        self._corpus: Corpus | None = None

    @property
    def tokens(self) -> int:
        return sum(held.tokens for held in self.held.values()) + sum(b.tokens for b in self.blocks)

    def is_whole(self, index: int) -> bool:
        return index in self.held and self.held[index].cut is None

    @property
    def corpus(self) -> Corpus:
        if self._corpus is None:
            self._corpus = Corpus.of(self.scene)
        return self._corpus

    def again(self) -> "Draft":
        """An empty draft for the same scene."""
        draft = Draft(self.scene, self._excerpts)
        draft._corpus = self._corpus
        return draft

    def in_view(self) -> InView:
        return InView(self.history, self.held, self.blocks)

    def cost(self, indexes: Iterable[int], size: Callable[[int], int]) -> int:
        """What it would add to hold messages, each at its `size`."""
        return sum(
            max(0, size(i) - self.held[i].tokens) if i in self.held else size(i) for i in indexes
        )

    def hold(self, indexes: Sequence[int], tokens: int, *, fresh: bool = False) -> int:
        """Keep messages in their place, the largest shrunk to fit. Gives the tokens added."""
        history, added = self.history, 0
        had = [self.held[index].tokens if index in self.held else 0 for index in indexes]
        sizes = [history.size(index) for index in indexes]
        caps = sizes
        if sum(sizes) > tokens + sum(had):
            floors = [max(history.floor(i), n) for i, n in zip(indexes, had, strict=True)]
            caps = level(sizes, floors, tokens + sum(had))
        for index, before, size, cap in zip(indexes, had, sizes, caps, strict=True):
            if cap > before or index not in self.held:
                cut = self._excerpts.cut(index, cap, fresh=fresh) if cap < size else None
                section = self.held[index].section if index in self.held else self.section
                self.held[index] = Held(section, cut.size if cut else size, cut)
                added += self.held[index].tokens - before
        return added

    @property
    def opening_anchor(self) -> int | None:
        """The end of the opening turn."""
        opening = self.scene.opening
        return self.history.users(opening.indexes)[-1] if opening else None

    @property
    def anchor(self) -> int | None:
        """The last user message before the newest stretch that was left out."""
        gaps = (i for i in reversed(range(self.scene.cut)) if i not in self.held)
        gap = next((i for i in gaps if self.history.messages[i].role != "system"), 0)
        orders = [i for i in self.held if i < gap and self.history.messages[i].role == "user"]
        later = [i for i in orders if self.history.is_order(i) and i > (self.opening_anchor or 0)]
        return max(later, default=self.opening_anchor)

    def add(
        self,
        title: str,
        bundles: Sequence[Sequence[Quote]],
        tokens: int,
        *,
        anchor: int | None = None,
        verbatim: bool = True,
    ) -> None:
        """Add a block of as many bundles as fit. With no user turn to hold it, there is none."""
        anchor = self.anchor if anchor is None else anchor
        if anchor is not None:
            count = self.history.scale.count
            block = fenced(self.section, anchor, title, bundles, tokens, count, verbatim=verbatim)
            self.blocks += [block] if block else []


class SectionWriter(Struct, frozen=True):
    name: str
    why: str
    claim: Callable[[Scene], Claim]
    """The room that it wants. The replay asks at every compaction, so it must be quick."""
    write: Callable[[Draft, int], None]
    """Fills at most so many tokens. Only the last compaction is written."""
    holds: bool = False
    """It keeps messages in place. These write first, so that the others quote nothing in view."""
    promised: bool = True
    """It keeps its room even where that means shrinking a new result."""
