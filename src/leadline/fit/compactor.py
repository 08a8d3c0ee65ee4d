"""Compacting one model's chats, with the caches that make a repeated history quick."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from leadline.conversation import Message
from leadline.fit import wording
from leadline.fit.cache import Cache
from leadline.fit.compaction import lay_out, marker_room
from leadline.fit.history import History, Scale, leading
from leadline.fit.history.notes import Notes
from leadline.fit.history.weights import Weight
from leadline.fit.layout import RECENT, Block, Held, Layout, Quote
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
_SUMMARY_STEP = 7 / 8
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
        scene, capped = compaction.scene, dict(compaction.state.caps)
        history, held = scene.history, _held(compaction)
        excerpts = Excerpts(history, self._cuts, policy.recall)
        to_embed: list[str] = []
        if askers := [i for i in map(compaction.asker, compaction.units) if i is not None]:
            to_embed += through(scene, compaction.corpus, askers[-1]).passage_texts(history)
            to_embed += [question for asker in askers for question in questions_of(history, asker)]
        for index in capped:
            to_embed += [*excerpts.questions(index)[:1], *excerpts.passages(index)]
        lost = [i for i in range(len(messages)) if i not in held or held[i].cut or i in capped]
        texts = [f"{history.source_of(i)}: {messages[i].text_and_calls()}" for i in lost]
        return Needs(to_embed, texts if history.opening else [])  # A summary needs a user turn.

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
                whole = Scene(history, policy, room, history.units[-1])
                if (compaction := self._compaction(whole, longest_turn)) is None:
                    break
                yield compaction
                room -= max(1, room // _RETRY_SHARE)

    def _compaction(self, whole: Scene, longest_turn: int) -> Compaction | None:
        history, policy, room = whole.history, whole.policy, whole.room
        referred: list[Quote] = []
        if policy.recall and (askers := history.orders_in(whole.newest.incoming)):
            referred = references.references(history, askers[-1], int(room * policy.referred))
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

    def _render(self, compaction: Compaction, aids: Aids, answered: bool) -> Rendered:
        scene, history, held = compaction.scene, compaction.scene.history, _held(compaction)
        excerpts = Excerpts(history, self._cuts, scene.policy.recall, aids.likeness)
        blocks, marker = list(compaction.layout.blocks), _marker(compaction, aids.summary)
        for index, cap in compaction.state.caps:
            if cap:
                # In a shrunk turn the marker goes in the first gap, so the question stays last.
                inside = marker.text if marker and marker.anchor == index else ""
                cut = excerpts.cut(index, cap, fresh=True, marker=inside)
                held[index] = Held(held[index].section, cut.size, cut)
                marker = None if inside and inside in cut.parts[0].text else marker
        blocks += [marker] if marker else []
        blocks += Tail(compaction, self._quotes, excerpts, aids.likeness).blocks(answered=answered)
        return render(history, held, blocks, scene.cut)


def _held(compaction: Compaction) -> dict[int, Held]:
    """Every message that is forwarded, before the newest are shrunk."""
    history, cut = compaction.scene.history, compaction.scene.cut
    dropped = {index for index, cap in compaction.state.caps if not cap}
    held = dict.fromkeys(range(history.first), Held("head", 0)) | compaction.layout.held
    held |= {index: RECENT for index in range(cut, len(history.messages)) if index not in dropped}
    return held | {index: Held("instruction", 0) for index in history.orders[-1:] if index >= cut}


def _marker(compaction: Compaction, summary: str) -> Block | None:
    """The note that says how much is missing, with as much of the summary as there is room for."""
    scene, history, layout = compaction.scene, compaction.scene.history, compaction.layout
    hidden = layout.hidden or sum(history.size(i) - cap for i, cap in compaction.state.caps)
    if not hidden or history.opening is None:
        return None
    count, tokens = history.scale.count, scene.policy.summary_tokens
    while summary and count(wording.marker(wording.LARGEST, summary)) > marker_room(scene):
        tokens = int(tokens * _SUMMARY_STEP)
        summary = summary[: opening(summary, tokens, count)]
    anchor = history.users(history.opening.indexes)[-1] if layout.anchor is None else layout.anchor
    before = anchor in history.units[-1].incoming
    text = wording.marker(hidden, summary)
    return Block(section=MARKER, anchor=anchor, before=before, text=text)
