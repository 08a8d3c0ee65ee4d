"""When to compact, decided from sizes alone.

The history is replayed from its start, a unit at a time. Each step depends only on what came
before it, so a longer history repeats the same steps, and the prompt only grows at its end until
the next compaction. A compaction falls at the end of a reply. Most are decided there too, before
the next message is known, so a server can read the new prompt while it is idle.
"""

from msgspec import Struct
from msgspec.structs import replace

from leadline.conversation.abandon import checkpoint
from leadline.fit.cache import Cache
from leadline.fit.compaction import Demand, demand
from leadline.fit.history import Unit
from leadline.fit.layout import FENCE_TOKENS
from leadline.fit.scene import Scene
from leadline.fit.shrink.message import level

Allowances = tuple[tuple[int, int], ...]
"""Messages' indexes, each with a number of tokens."""


class QuoteRoom(Struct, frozen=True, gc=False):
    newest: int = 0
    """The most that one turn's or step's quotes take."""
    lasting: int = 0
    """The room for an agent's earlier quotes, which stay so that the prompt cache holds."""


class State(Struct, frozen=True, gc=False):
    compacted: Unit | None = None
    """The unit at whose reply the last compaction fell."""
    frozen: int = 0
    """The room of that compaction's layout."""
    quotes: QuoteRoom = QuoteRoom()
    size: int = 0
    """The most that the prompt takes, besides the head and the quotes."""
    thinking: int = 0
    """The part of `size` that the next user message takes away."""
    expected: float = 0
    """How large the next incoming messages are likely to be."""
    restored: Allowances = ()
    """Results since the cut that stand for an evicted one, and the room to bring that back."""
    caps: Allowances = ()
    """The newest unit's messages that must be shrunk, and to what. A cap of 0 leaves one out."""

    @property
    def cut(self) -> int:
        return self.compacted.middle if self.compacted else 0


def replay(scene: Scene, known: Cache[State], referred: int = 0) -> State:
    """The state after the last unit, whose turn needs `referred` tokens more.

    It starts where the replay of an earlier request ended, if that is `known`.
    """
    units = scene.history.units
    prefixes = [(done, (key, scene.room, scene.policy)) for done, key in scene.history.prefixes()]
    found = ((done, state) for done, key in prefixes if (state := known.get(key)))
    done, state = next(found, (0, State()))
    for unit in units[done:-1]:
        checkpoint()
        state = advance(state, unit, scene)
    if prefixes and done < prefixes[0][0]:
        known.put(prefixes[0][1], state, 0)
    return advance(state, units[-1], scene, referred)


def advance(state: State, unit: Unit, scene: Scene, referred: int = 0) -> State:
    history, policy, room = scene.history, scene.policy, scene.room
    sums, thoughts = history.sums, history.thoughts
    thought = thoughts[unit.middle] - thoughts[unit.start]
    size = state.size + sums[unit.middle] - sums[unit.start] + thought
    thinking = state.thinking + thought
    headroom = _headroom(state, scene)
    full = size + headroom > room - state.quotes.lasting and size - state.frozen > headroom
    # What was cut from a message can be quoted only after a compaction.
    if full or state.caps:
        state = _compacted(state, replace(scene, newest=unit))
        size, thinking = state.size, 0

    incoming = sums[unit.stop] - sums[unit.middle] + thoughts[unit.stop] - thoughts[unit.middle]
    expected = max(incoming, state.expected * policy.headroom_decay)
    if thinking and history.users(unit.incoming):
        size, thinking = size - thinking, 0
    restored = _restored(state, unit, scene) if history.repeats else ()
    size += incoming + _total(restored)
    if size + _passing(state, unit, scene) + referred > room - state.quotes.lasting:
        return _squeezed(replace(state, expected=expected), replace(scene, newest=unit), referred)
    restored = state.restored + restored
    return State(state.compacted, state.frozen, state.quotes, size, thinking, expected, restored)


def _headroom(state: State, scene: Scene) -> float:
    """The room that the next messages and their quotes are likely to need."""
    if state.compacted is None:
        return 0
    most = scene.room * scene.policy.most_headroom - state.quotes.newest
    return state.quotes.newest + min(
        state.expected, max(most, scene.room * scene.policy.least_headroom)
    )


def _passing(state: State, unit: Unit, scene: Scene) -> int:
    """A turn is sure of room for its quotes. A step's take what is free."""
    return state.quotes.newest if state.compacted and scene.history.orders_in(unit.incoming) else 0


def _total(allowances: Allowances) -> int:
    return sum(tokens for _, tokens in allowances) if allowances else 0


def _compacted(state: State, scene: Scene, wanted: Demand | None = None) -> State:
    frozen = (wanted or demand(scene)).usual
    return State(scene.newest, frozen, _quote_room(scene), frozen, 0, state.expected)


def _quote_room(scene: Scene) -> QuoteRoom:
    policy, room = scene.policy, scene.room
    if not policy.recall or scene.opening is None:
        return QuoteRoom()
    share = policy.step_quote_share if scene.is_agent else policy.quote_share
    usual = max(int(room * share), policy.least_quote_tokens)
    usual = min(usual, policy.most_quote_tokens, int(room * policy.most_quote_share))
    newest = min(policy.recall_tokens, room // 2) if policy.recall_tokens else usual
    return QuoteRoom(newest, int(room * policy.lasting_quotes) if scene.is_agent else 0)


def _restored(state: State, unit: Unit, scene: Scene) -> Allowances:
    history = scene.history
    evicted = [i for i in unit.incoming if history.repeats.get(i, state.cut) < state.cut]
    most = int(scene.room * scene.policy.restored) // max(1, len(evicted))
    return tuple((i, min(history.size(history.repeats[i]) + FENCE_TOKENS, most)) for i in evicted)


def _squeezed(state: State, scene: Scene, referred: int) -> State:
    """The incoming messages don't fit. The layout gives way first, and then they are shrunk."""
    history, unit, room = scene.history, scene.newest, scene.room
    wanted = demand(scene)
    state = _compacted(state, scene, wanted)
    capacity = room - state.quotes.lasting - _passing(state, unit, scene)
    incoming = sum(map(history.size, unit.incoming))
    # A person's own words come before all else. A result comes after what is promised.
    least = wanted.least if history.orders_in(unit.incoming) else wanted.promised
    for extra, restored in ((referred, _restored(state, unit, scene)), (0, ())):
        size = incoming + _total(restored)
        if least + size + extra <= room:
            promised = min(wanted.promised, room - size - extra)
            frozen = min(wanted.usual, max(promised, capacity - size - extra))
            return replace(state, frozen=frozen, size=frozen + size, restored=restored)
    return _shrunk(state, scene, wanted, capacity)


def _shrunk(state: State, scene: Scene, wanted: Demand, capacity: int) -> State:
    history, room, messages = scene.history, scene.room, scene.history.messages
    sizes = {index: history.size(index) for index in scene.newest.incoming}
    floors = {index: history.floor(index) for index in sizes}
    if wanted.least + sum(floors.values()) > room:
        for index in sizes:
            if messages[index].role == "system" and not messages[index].pinned:
                floors[index] = sizes[index] = 0
    # The user's words are cut last. A shrunk result leaves the layout as a server may have read it.
    with_words = floors | {index: sizes[index] for index in sizes if history.is_order(index)}
    if wanted.least + sum(with_words.values()) <= room:
        floors, frozen = with_words, wanted.usual
    else:
        frozen = min(wanted.usual, int(room * scene.policy.beside_giant))
    frozen = max(wanted.least, min(frozen, room - sum(floors.values())))
    total = max(capacity - frozen, int((room - frozen) * scene.policy.least_for_giant))
    caps = dict(zip(sizes, level(list(sizes.values()), list(floors.values()), total), strict=True))
    shrunk = tuple((index, cap) for index, cap in caps.items() if cap < history.size(index))
    return replace(state, frozen=frozen, size=frozen + sum(caps.values()), caps=shrunk)
