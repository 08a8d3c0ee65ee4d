"""When to compact, decided from sizes alone.

The history is replayed from its start, a unit at a time. Each step depends only on what came
before it, so a longer history repeats the same steps, and the prompt only grows at its end until
the next compaction. A compaction falls at the end of a reply. Most are decided there too, before
the next message is known, so a server can read the new prompt while it is idle.
"""

from msgspec import Struct
from msgspec.structs import replace

from leadline.conversation.abandon import checkpoint
from leadline.fit.compaction import Demand, demand
from leadline.fit.history import Unit
from leadline.fit.layout import FENCE_TOKENS
from leadline.fit.scene import Scene
from leadline.fit.shrink.message import level


class State(Struct, frozen=True, gc=False):
    compacted: Unit | None = None
    """The unit at whose reply the last compaction fell."""
    frozen: int = 0
    """The room of that compaction's layout."""
    capacity: int = 0
    """The room beside the quotes, once there has been a compaction."""
    size: int = 0
    """The most that the prompt takes, besides the head and the quotes."""
    thinking: int = 0
    """The part of `size` that the next user message takes away."""
    expected: float = 0
    """How large the next incoming messages are likely to be."""
    caps: tuple[tuple[int, int], ...] = ()
    """The newest unit's messages that must be shrunk, and to what. A cap of 0 leaves one out."""
    restored: tuple[tuple[int, int], ...] = ()
    """Results since the cut that stand for an evicted one, and the room to bring that back."""
    referred: int = 0
    """The part of `size` that is for what the newest turn refers to."""


def replay(scene: Scene, referred: int = 0) -> State:
    """The state after the scene's unit, which is the last. It needs `referred` tokens more."""
    state = State()
    for unit in scene.history.units:
        checkpoint()
        state = advance(state, unit, scene, referred if unit is scene.newest else 0)
    return state


def advance(state: State, unit: Unit, scene: Scene, referred: int = 0) -> State:
    history, policy = scene.history, scene.policy
    sums, thoughts = history.sums, history.thoughts
    thinking = thoughts[unit.middle] - thoughts[unit.start]
    size = state.size + sums[unit.middle] - sums[unit.start] + thinking
    thinking += state.thinking
    capacity = state.capacity or scene.room
    headroom = min(state.expected, scene.room * policy.most_headroom) if state.compacted else 0
    # What was cut from a message can be quoted only after a compaction.
    if state.caps or (size + headroom > capacity and size - state.frozen > headroom):
        state = _compacted(state, replace(scene, newest=unit))
        size, thinking, capacity = state.size, 0, state.capacity

    incoming = sums[unit.stop] - sums[unit.middle] + thoughts[unit.stop] - thoughts[unit.middle]
    expected = max(incoming, state.expected * policy.headroom_decay)
    if thinking and history.users(unit.incoming):
        size, thinking = size - thinking, 0
    restored = _restored(state, unit, scene) if history.repeats else ()
    size += incoming + referred + sum(tokens for _, tokens in restored)
    if size > capacity:
        return _squeezed(replace(state, expected=expected), replace(scene, newest=unit), referred)
    return State(
        state.compacted,
        state.frozen,
        state.capacity,
        size,
        thinking,
        expected,
        (),
        state.restored + restored,
        referred,
    )


def quote_room(scene: Scene) -> tuple[int, int]:
    """The most that the newest message's quotes take, and the room for quotes that stay."""
    policy, room = scene.policy, scene.room
    if not policy.recall:
        return 0, 0
    share = policy.step_quote_share if scene.is_agent else policy.quote_share
    usual = min(
        max(int(room * share), policy.least_quote_tokens), policy.most_quote_tokens, room // 4
    )
    newest = min(policy.recall_tokens, room // 2) if policy.recall_tokens else usual
    return newest, int(room * policy.lasting_quotes) * scene.is_agent


def _compacted(state: State, scene: Scene, wanted: Demand | None = None) -> State:
    frozen = (wanted or demand(scene)).usual
    capacity = max(1, scene.room - sum(quote_room(scene)) * (scene.opening is not None))
    return State(scene.newest, frozen, capacity, frozen, 0, state.expected)


def _restored(state: State, unit: Unit, scene: Scene) -> tuple[tuple[int, int], ...]:
    history, cut = scene.history, state.compacted.middle if state.compacted else 0
    evicted = [i for i in unit.incoming if history.repeats.get(i, cut) < cut]
    most = int(scene.room * scene.policy.restored) // max(1, len(evicted))
    return tuple((i, min(history.size(history.repeats[i]) + FENCE_TOKENS, most)) for i in evicted)


def _squeezed(state: State, scene: Scene, referred: int) -> State:
    """The incoming messages don't fit. The layout gives way first, and then they are shrunk."""
    history, unit, room = scene.history, scene.newest, scene.room
    wanted = demand(scene)
    state = _compacted(state, scene, wanted)
    restored = _restored(state, unit, scene)
    sizes = {index: history.size(index) for index in unit.incoming}
    incoming = sum(sizes.values())
    words = sum(size for index, size in sizes.items() if history.is_order(index))
    pinned = sum(size for index, size in sizes.items() if history.messages[index].pinned)
    # A person's own words come before all else. A result comes after what is promised.
    least = wanted.least if words else wanted.promised
    for extra, restoring in ((referred, restored), (0, ())):
        total = incoming + extra + sum(tokens for _, tokens in restoring)
        if total + (wanted.least if extra else least) <= room:
            frozen = min(
                wanted.usual, max(state.capacity - total, min(wanted.promised, room - total))
            )
            return replace(
                state, frozen=frozen, size=frozen + total, restored=restoring, referred=extra
            )

    floors = {index: history.floor(index) for index in sizes}
    if wanted.least + sum(floors.values()) > room:
        for index in sizes:
            if history.messages[index].role == "system" and not history.messages[index].pinned:
                floors[index] = sizes[index] = 0
    if words + wanted.least + sum(n for i, n in floors.items() if not history.is_order(i)) <= room:
        floors |= {index: size for index, size in sizes.items() if history.is_order(index)}
    beside = int(room * scene.policy.beside_giant)
    frozen = (
        min(wanted.usual, beside)
        if words > room - wanted.least
        else max(wanted.promised, min(wanted.usual, max(beside, wanted.usual if not pinned else 0)))
    )
    frozen = max(wanted.least, min(frozen, room - sum(floors.values())))
    total = max(state.capacity - frozen, (room - frozen) * 3 // 4)
    caps = level(list(sizes.values()), list(floors.values()), total)
    shrunk = tuple((i, cap) for i, cap in zip(sizes, caps, strict=True) if cap < history.size(i))
    return replace(state, frozen=frozen, size=frozen + sum(caps), caps=shrunk)
