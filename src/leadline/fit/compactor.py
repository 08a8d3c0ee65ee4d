"""Compacting one model's chats, with the caches that make a repeated history quick."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from leadline.conversation import Message
from leadline.fit import wording
from leadline.fit.cache import Cache
from leadline.fit.compaction import lay_out
from leadline.fit.history import History, Scale, leading
from leadline.fit.history.notes import Notes
from leadline.fit.history.weights import Weight
from leadline.fit.layout import Block, Held, Layout
from leadline.fit.policy import Policy
from leadline.fit.recall import references
from leadline.fit.recall.corpus import Corpus
from leadline.fit.recall.excerpts import Excerpts
from leadline.fit.recall.quoter import through
from leadline.fit.recall.ranking import questions_of
from leadline.fit.render import MARKER, Rendered, render
from leadline.fit.replay import State, replay
from leadline.fit.scene import Scene
from leadline.fit.search.queries import Likeness
from leadline.fit.shrink.cuts import opening
from leadline.fit.shrink.message import Cut
from leadline.fit.tail import Compaction, Tail

_LAYOUT_BYTES, _CUT_BYTES, _QUOTE_BYTES = 12 << 20, 3 << 20, 2 << 20
_NOTE_BYTES, _STATE_BYTES = 4 << 20, 1 << 18
_RETRY_SHARE = 16
"""Texts can cost more joined than apart. The room is then made smaller by one part in this many."""


class Aids(Struct, frozen=True):
    """What models have added."""

    likeness: Likeness | None = None
    summary: str = ""


class Needs(Struct, frozen=True):
    """What a compaction could use from models."""

    to_embed: list[str] = []
    to_summarise: list[str] = []
    """Each message that goes or is shrunk, after its source."""


class Compactor:
    def __init__(self, scale: Scale) -> None:
        self.scale = scale
        self._layouts: Cache[tuple[Layout, Corpus]] = Cache(_LAYOUT_BYTES)
        self._notes: Cache[Notes] = Cache(_NOTE_BYTES)
        self._states: Cache[State] = Cache(_STATE_BYTES)
        self._cuts: Cache[Cut] = Cache(_CUT_BYTES)
        self._quotes: Cache[list[Block]] = Cache(_QUOTE_BYTES)

    def compact(
        self,
        messages: Sequence[Message],
        weights: list[Weight],
        tokens: int,
        policy: Policy,
        aids: Aids,
        *,
        answered: bool = False,
    ) -> Rendered | None:
        """The messages in `tokens`, or None if even the least won't fit.

        Once they are `answered` they end with a reply, and the result is the next prompt's start.
        """
        for compaction in self._attempts(messages, weights, tokens, policy):
            rendered = self._render(compaction, aids, answered)
            if sum(rendered.sizes) <= tokens:
                return rendered
        return None

    def needs(
        self, messages: Sequence[Message], weights: list[Weight], tokens: int, policy: Policy
    ) -> Needs | None:
        compaction = next(self._attempts(messages, weights, tokens, policy), None)
        if compaction is None:
            return None
        history, held = compaction.scene.history, self._held(compaction)
        excerpts = Excerpts(history, self._cuts, policy.recall)
        askers = [
            asker for unit in compaction.units if (asker := compaction.asker(unit)) is not None
        ]
        to_embed = (
            through(compaction.scene, compaction.corpus, askers[-1]).passage_texts(history)
            if askers
            else []
        )
        to_embed += [question for asker in askers for question in questions_of(history, asker)]
        for index, _ in compaction.state.caps:
            to_embed += [*excerpts.questions(index)[:1], *excerpts.passages(index)]
        capped = dict(compaction.state.caps)
        lost = [i for i in range(len(messages)) if i not in held or held[i].cut or i in capped]
        texts = [
            f"{history.source_of(index)}: {messages[index].text_and_calls()}" for index in lost
        ]
        return Needs(to_embed, texts if history.opening else [])

    def _attempts(
        self, messages: Sequence[Message], weights: list[Weight], tokens: int, policy: Policy
    ) -> Iterator[Compaction]:
        """The compaction for the whole room, and then for less and less of it."""
        head = sum(weights[index].size for index in range(leading(messages)))
        room = tokens - head
        # At first a run of one speaker's messages is one turn. If need be it may go in part.
        for longest_turn in (room, 0):
            history = History(messages, weights, self.scale, longest_turn, self._notes)
            while room > 0 and history.units:
                compaction = self._compaction(
                    Scene(history, policy, room, history.units[-1]), longest_turn
                )
                if compaction is None:
                    break
                yield compaction
                room -= max(1, room // _RETRY_SHARE)

    def _compaction(self, whole: Scene, longest_turn: int) -> Compaction | None:
        history, policy, room = whole.history, whole.policy, whole.room
        askers = [index for index in history.orders[-1:] if index >= whole.newest.middle]
        most = int(room * policy.referred)
        referred = (
            references.references(history, askers[0], most) if askers and policy.recall else []
        )
        state = replay(whole, self._states)
        if referred and referred[0].index < state.cut:
            state = replay(whole, self._states, references.cost(history, referred))
        if state.size > room:
            return None
        scene = replace(whole, newest=state.compacted or history.units[0])
        frozen = state.frozen if state.compacted else room
        key = hash((*history.keys[: scene.cut], scene.newest, room, longest_turn, frozen, policy))
        if (known := self._layouts.get(key)) is None:
            known = lay_out(scene, frozen, Excerpts(history, self._cuts, policy.recall))
            texts = sum(2 * len(block.text) for block in known[0].blocks)
            self._layouts.put(key, known, min(_LAYOUT_BYTES, known[1].bytes + texts))
        return Compaction(scene, state, *known, key, referred)

    def _held(self, compaction: Compaction) -> dict[int, Held]:
        """Every message that is forwarded, before the newest are shrunk."""
        history, dropped = (
            compaction.scene.history,
            {i for i, cap in compaction.state.caps if not cap},
        )
        held = {index: Held("head", 0) for index in range(history.first)} | compaction.layout.held
        newest = history.orders[-1] if history.orders else None
        recent, instruction = Held("recent", 0), Held("instruction", 0)
        for index in range(compaction.scene.cut, len(history.messages)):
            if index not in dropped:
                held[index] = instruction if index == newest else recent
        return held

    def _render(self, compaction: Compaction, aids: Aids, answered: bool) -> Rendered:
        scene, layout, state = compaction.scene, compaction.layout, compaction.state
        history, held = scene.history, self._held(compaction)
        excerpts = Excerpts(history, self._cuts, scene.policy.recall, aids.likeness)
        hidden = layout.hidden or sum(history.size(index) - cap for index, cap in state.caps)
        marker = (
            self._marker(hidden, aids.summary, scene.policy) if hidden and history.opening else ""
        )
        anchor = layout.anchor
        if anchor is None and history.opening:
            anchor = history.users(history.opening.indexes)[-1]
        for index, cap in state.caps:
            if cap:
                # The marker goes in the first gap, so that the question stays last.
                cut = excerpts.cut(index, cap, fresh=True, marker=marker if index == anchor else "")
                marker = (
                    "" if marker and index == anchor and marker in cut.parts[0].text else marker
                )
                held[index] = Held(held[index].section, cut.size, cut)
        blocks = list(layout.blocks)
        if marker and anchor is not None:
            before = anchor >= scene.cut and anchor in history.units[-1].incoming
            blocks.append(
                Block(
                    section=MARKER,
                    anchor=anchor,
                    before=before,
                    text=marker,
                    tokens=0,
                    quoted=0,
                    quotes=(),
                )
            )
        spare = scene.room - state.size + sum(tokens for _, tokens in state.restored)
        blocks += Tail(compaction, self._quotes, excerpts, aids.likeness).blocks(
            spare, newest=not answered
        )
        return render(history, held, blocks, scene.cut)

    def _marker(self, hidden: int, summary: str, policy: Policy) -> str:
        """With as much of the summary as there is room for."""
        count, tokens = self.scale.count, policy.summary_tokens
        while (
            summary
            and count(wording.marker(wording.LARGEST, summary))
            > self.scale.marker + policy.summary_tokens
        ):
            tokens = tokens * 7 // 8
            summary = summary[: opening(summary, tokens, count)]
        return wording.marker(hidden, summary)
