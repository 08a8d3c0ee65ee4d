"""The messages since the last compaction, and the quotes that they get."""

from bisect import bisect_left
from functools import partial
from itertools import starmap
from sys import getsizeof

from msgspec import Struct
from msgspec.structs import replace

from leadline.fit import wording
from leadline.fit.cache import Cache
from leadline.fit.history import Unit
from leadline.fit.layout import FENCE_TOKENS, RECENT, Block, Layout, Quote, fenced
from leadline.fit.recall.corpus import Corpus
from leadline.fit.recall.excerpts import Excerpts
from leadline.fit.recall.quoter import Quoter
from leadline.fit.recall.view import InView
from leadline.fit.replay import State
from leadline.fit.scene import Scene
from leadline.fit.search.queries import Likeness

QUOTES, REFERRED, RESTORED = "quotes", "referred", "restored"
WHY = {
    QUOTES: "it matches the newest turn or step",
    REFERRED: "the newest turn refers to it",
    RESTORED: "a repeated call was answered with no text",
}


class Compaction(Struct, frozen=True):
    """The last compaction of a request, written out."""

    scene: Scene
    state: State
    layout: Layout
    corpus: Corpus
    key: int
    """Stands for all that the layout depends on."""
    referred: list[Quote]
    """What the newest turn asks for by name."""

    @property
    def units(self) -> list[Unit]:
        """The units with incoming messages after the cut."""
        history = self.scene.history
        first = history.units_before(self.scene.newest.start)
        return [unit for unit in history.units[first:] if unit.incoming]

    def asker(self, unit: Unit) -> int | None:
        """The person's turn among a unit's incoming messages."""
        history = self.scene.history
        return next(filter(history.is_order, reversed(history.users(unit.incoming))), None)


class Tail:
    """Writes the blocks after the cut, for one request."""

    def __init__(
        self,
        compaction: Compaction,
        known: Cache[list[Block]],
        excerpts: Excerpts,
        likeness: Likeness | None,
    ) -> None:
        self._compaction, self._scene = compaction, compaction.scene
        self._history, self._count = self._scene.history, self._scene.history.scale.count
        self._known, self._excerpts, self._likeness = known, excerpts, likeness
        self._blocks: list[Block] = []

    def blocks(self, *, answered: bool) -> list[Block]:
        """Once the last unit is `answered`, it has only the quotes that stay."""
        compaction, state = self._compaction, self._compaction.state
        self._blocks = list(filter(None, starmap(self._restored, state.restored)))
        if not state.quotes.newest or not compaction.layout.hidden:
            return self._blocks
        key, units, lasting = compaction.key, compaction.units, state.quotes.lasting
        for number, unit in enumerate(units):
            key = hash((key, *self._history.keys[unit.start : unit.stop]))
            if unit is units[-1] and not answered:
                self._add_newest(key, unit)
            elif lasting > FENCE_TOKENS and self._may_last(unit, number):
                for block in self._quotes(key, unit, state.quotes.newest):
                    if block.tokens <= min(lasting, self._spare()):
                        self._blocks.append(replace(block, lifetime="compaction"))
                        lasting -= block.tokens
        return self._blocks

    def _spare(self) -> int:
        state = self._compaction.state
        set_aside = sum(tokens for _, tokens in state.restored)
        return self._scene.room - state.size + set_aside - sum(b.tokens for b in self._blocks)

    def _may_last(self, unit: Unit, number: int) -> bool:
        """Quotes stay if the work went on after them. A chat's go at its next turn."""
        went_on = self._history.is_step(self._history.unit_of(unit.stop))
        return went_on and number < self._scene.policy.lasting_steps

    def _add_newest(self, key: int, unit: Unit) -> None:
        # One text that was asked for by name is the whole answer. An outline is not.
        named = self._compaction.referred
        if len(named) == 1 and self._in_view(unit, near=False).shows(named[0].text):
            return
        referred = self._referred(unit)
        self._blocks += [referred] if referred else []
        if referred is None or len(referred.quotes) > 1:
            tokens = min(self._compaction.state.quotes.newest, self._spare())
            self._blocks += self._quotes(key, unit, tokens)

    def _restored(self, index: int, tokens: int) -> Block | None:
        history = self._history
        earlier = history.repeats[index]
        if (held := self._compaction.layout.held.get(earlier)) and held.cut is None:
            return None
        text, room = history.messages[earlier].text, tokens - FENCE_TOKENS
        if history.size(earlier) > room:
            text = self._excerpts.cut(earlier, room, fresh=True).parts[0].text
        quotes = [[Quote(earlier, 0, "", text)]]
        return fenced(RESTORED, index, wording.RESTORED, quotes, tokens, self._count)

    def _referred(self, unit: Unit) -> Block | None:
        asker, quotes = self._compaction.asker(unit), self._compaction.referred
        if asker is None or not quotes:
            return None
        title = wording.OUTLINE if len(quotes) > 1 else wording.RECALLED
        block = fenced(REFERRED, asker, title, [[q] for q in quotes], self._spare(), self._count)
        return block and replace(block, before=True, lifetime="turn")

    def _quotes(self, key: int, unit: Unit, tokens: int) -> list[Block]:
        """At most one block, from the cache if it has been written before."""
        earlier = hash(tuple(block.text for block in self._blocks))
        full_key = key, tokens, earlier, self._likeness.name if self._likeness else ""
        if (blocks := self._known.get(full_key)) is None:
            block = self._written(unit, tokens)
            blocks = [block] if block else []
            self._known.put(full_key, blocks, 2 * getsizeof(block.text if block else ""))
        return blocks

    def _written(self, unit: Unit, tokens: int) -> Block | None:
        quoter = Quoter(self._scene, self._compaction.corpus, unit, partial(self._in_view, unit))
        if (asker := self._compaction.asker(unit)) is not None:
            ending = self._pointer(asker)
            bundles = quoter.for_turn(asker, tokens - self._count(ending), self._likeness)
            title = wording.RECALLED
            block = fenced(QUOTES, asker, title, bundles, tokens, self._count, ending=ending)
            return block and replace(block, before=True, lifetime="turn")
        if results := [index for index in unit.incoming if index in self._history.results]:
            block = fenced(QUOTES, results[-1], *quoter.for_step(tokens), tokens, self._count)
            return block and replace(block, lifetime="step")
        return None

    def _pointer(self, asker: int) -> str:
        if self._history.signs(asker).asks:
            return f"\n\n{wording.POINTER}"
        return f"\n\n{wording.POINTER_IN_A_RUN}" if self._scene.is_agent else ""

    def _in_view(self, unit: Unit, near: bool) -> InView:
        """What the prompt shows up to a unit. A small model finds only what is `near` its end."""
        layout, shrunk, sums = (
            self._compaction.layout,
            dict(self._compaction.state.caps),
            self._history.sums,
        )
        start = bisect_left(sums, sums[unit.middle] - self._scene.policy.near_tokens) if near else 0
        tail = range(max(start, self._scene.cut), unit.stop)
        held = {index: each for index, each in layout.held.items() if index >= start}
        held |= {index: RECENT for index in tail if index not in shrunk}
        blocks = self._blocks if near else [*layout.blocks, *self._blocks]
        return InView(self._history, held, [block for block in blocks if block.anchor >= start])
