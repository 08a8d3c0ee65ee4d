"""The messages since the last compaction, and the quotes that they get."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from sys import getsizeof

from msgspec import Struct
from msgspec.structs import astuple, replace

from leadline.fit import wording
from leadline.fit.cache import Cache
from leadline.fit.history import Unit
from leadline.fit.layout import FENCE_TOKENS, Block, Layout, Quote, fenced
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
        """The units with messages after the cut."""
        history = self.scene.history
        return [
            u for u in history.units[history.units_before(self.scene.newest.start) :] if u.incoming
        ]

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
        self._compaction, self._scene, self._history = (
            compaction,
            compaction.scene,
            compaction.scene.history,
        )
        self._known, self._excerpts, self._likeness = known, excerpts, likeness

    def blocks(self, spare: int, *, newest: bool) -> list[Block]:
        """`spare` is the free room. With `newest`, the last unit still waits for its reply."""
        history = self._history
        blocks = list(self._restored())
        most, lasting = astuple(self._compaction.state.quotes)
        if not most or not self._compaction.layout.hidden:
            return blocks
        key, units = self._compaction.key, self._compaction.units
        for number, unit in enumerate(units):
            key = hash((key, *history.keys[unit.start : unit.stop]))
            if newest and unit is units[-1]:
                blocks += self._referred(unit, spare - sum(block.tokens for block in blocks))
                tokens = min(most, spare - sum(block.tokens for block in blocks))
                blocks += self._quotes(key, unit, tokens, blocks)
            elif lasting > FENCE_TOKENS and self._may_last(unit, number):
                for block in self._quotes(key, unit, most, blocks):
                    if block.tokens <= min(lasting, spare - sum(each.tokens for each in blocks)):
                        blocks.append(replace(block, lifetime="compaction"))
                        lasting -= block.tokens
        return blocks

    def _may_last(self, unit: Unit, number: int) -> bool:
        """Quotes stay if the work went on after them. A chat's go at its next turn."""
        went_on = self._history.is_step(self._history.unit_of(unit.stop))
        return went_on and number < self._scene.policy.lasting_steps

    def _restored(self) -> Iterator[Block]:
        history = self._history
        for index, tokens in self._compaction.state.restored:
            earlier = history.repeats[index]
            if (held := self._compaction.layout.held.get(earlier)) and held.cut is None:
                continue
            text, room = history.messages[earlier].text, tokens - FENCE_TOKENS
            if history.size(earlier) > room:
                text = self._excerpts.cut(earlier, room, fresh=True).parts[0].text
            quotes = [[Quote(earlier, 0, "", text)]]
            if block := fenced(
                RESTORED, index, wording.RESTORED, quotes, tokens, history.scale.count
            ):
                yield block

    def _referred(self, unit: Unit, tokens: int) -> list[Block]:
        asker, quotes = self._compaction.asker(unit), self._compaction.referred
        if (
            asker is None
            or not quotes
            or self._in_view(unit, []).shows("\n".join(q.text for q in quotes))
        ):
            return []
        title = wording.OUTLINE if len(quotes) > 1 else wording.RECALLED
        block = fenced(
            REFERRED, asker, title, [[q] for q in quotes], tokens, self._history.scale.count
        )
        return [replace(block, before=True, lifetime="turn")] if block else []

    def _quotes(self, key: int, unit: Unit, tokens: int, earlier: list[Block]) -> list[Block]:
        # A section or a draft that was asked for by name is the whole answer.
        if any(block.section == REFERRED and len(block.quotes) == 1 for block in earlier):
            return []
        texts = tuple(block.text for block in earlier)
        full_key = key, tokens, hash(texts), self._likeness.name if self._likeness else ""
        if (blocks := self._known.get(full_key)) is None:
            blocks = self._written(unit, tokens, earlier)
            self._known.put(full_key, blocks, 2 * sum(getsizeof(block.text) for block in blocks))
        return blocks

    def _written(self, unit: Unit, tokens: int, earlier: list[Block]) -> list[Block]:
        asker, in_view = self._compaction.asker(unit), partial(self._in_view, unit, earlier)
        results = [index for index in unit.incoming if index in self._history.results]
        if asker is None and not results:
            return []
        quoter = Quoter(self._scene, self._compaction.corpus, unit, in_view)
        count, asks = (
            self._history.scale.count,
            asker is not None and self._history.signs(asker).asks,
        )
        ending = f"\n\n{wording.POINTER}" if asks else ""
        if asker is None:
            anchor, (title, bundles) = results[-1], quoter.for_step(tokens)
        else:
            anchor, title, bundles = (
                asker,
                wording.RECALLED,
                quoter.for_turn(asker, tokens - count(ending), self._likeness),
            )
        block = fenced(QUOTES, anchor, title, bundles, tokens, count, ending=ending)
        if block is None:
            return []
        return [
            replace(block, before=asker is not None, lifetime="step" if asker is None else "turn")
        ]

    def _in_view(self, unit: Unit, earlier: list[Block], near: bool = False) -> InView:
        """What the prompt shows up to a unit. A small model finds only what is `near` its end."""
        layout, shrunk = self._compaction.layout, dict(self._compaction.state.caps)
        history = self._history
        whole = [index for index, held in layout.held.items() if held.cut is None]
        whole += [i for i in range(self._scene.cut, unit.stop) if i not in shrunk]
        if near:
            start = bisect_left(
                history.sums, history.sums[unit.middle] - self._scene.policy.near_tokens
            )
            texts = [block.text for block in earlier if block.anchor >= start]
            return InView(history, [index for index in whole if index >= start], texts)
        cuts = [part.text for held in layout.held.values() if held.cut for part in held.cut.parts]
        return InView(
            history, whole, [*cuts, *(block.text for block in (*layout.blocks, *earlier))]
        )
