"""What stays, decided from sizes alone.

The walk replays the history from its start and compacts whenever the running size passes the
budget. Each step depends only on what came before it, so a longer history repeats the same steps
and the prompt only grows at its end until the next compaction. Shrunk items, recall and the
marker each get an allowance here. Their text is written later, and only for those that remain.
"""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, fields
from itertools import accumulate

from msgspec import Struct

from leadline.fit.cache import Cache
from leadline.fit.units import Unit, units
from leadline.fit.weights import History

LEAST_QUOTE_TOKENS = 48
_LOW_MARK, _LOW_MARK_WITHOUT_RECALL = 0.31, 0.17
"""The share of the free room that a compaction keeps. Prefill costs 1 / (1 - this) times its
floor, and the window is on average half way between this and full."""
_GIANT_SHARE = 0.75
"""A shrunk item leaves some room, so that the next step needn't compact again."""
_OLD_CALL_TOKENS = 96
_LEAST_RECALL_TOKENS, _MOST_RECALL_TOKENS = 384, 2560


class Cap(Struct, frozen=True):
    """A message that stays in part."""

    tokens: int
    asker: int = -1
    """The user message whose question chooses the passages to keep, if any does."""


class Plan(Struct, frozen=True):
    kept: list[int]
    caps: dict[int, Cap]
    recalls: dict[int, int]
    """The recall allowance of each user message that has one."""
    task: list[int]
    """The user messages of the opening task. The marker follows them."""
    hidden: int
    """About how many tokens the last compaction left out."""
    standing: int
    """The marker's allowance for quoting short user turns."""
    size: int
    """The most that all this can take."""
    compacted_at: int
    """How many messages the history had at its last compaction."""


class Limits(Struct, frozen=True):
    room: int
    """For all but the leading system messages."""
    marker: int
    recall: bool


class Planner:
    """Takes each walk up where that of an earlier request stopped, if it went the same way."""

    def __init__(self) -> None:
        self._walked: Cache[tuple[list[Unit], list[int], _Progress]] = Cache(4 << 20)

    def plan(self, history: History, limits: Limits, longest_turn: int) -> Plan:
        """The plan's size is over the room if even the least won't fit."""
        walk, first, serials = _Walk(history, limits), history.first, history.serials
        steps = units(history.messages, first, walk.sizes, longest_turn)
        key, done = (limits, *serials[: first + 4]), 0
        if known := self._walked.get(key):
            taken, over, progress = known
            if taken == steps[: len(taken)] and over == serials[: len(over)]:
                walk.take_up(progress)
                done = len(taken)
        if done < len(steps) - 1:  # Not past the newest unit, which a client may yet change.
            walk.run(steps[done:-1])
            done, progress = len(steps) - 1, _Progress()
            progress.take_up(walk)
            self._walked.put(key, (steps[:-1], serials[: steps[-1][0]], progress), 200 * done)
        walk.run(steps[done:])
        kept = [index for start, stop, _ in walk.kept for index in range(start, stop)]
        return Plan(
            kept=sorted([*range(first), *walk.systems, *kept]),
            caps=walk.caps,
            recalls=walk.recalls,
            task=walk.of(walk.task, "user"),
            hidden=walk.hidden,
            standing=walk.standing,
            size=walk.size,
            compacted_at=walk.compacted_at,
        )


def level(sizes: Sequence[int], floors: Sequence[int], total: int) -> list[int]:
    """Cut the largest sizes down to one level, none below its floor, to add up to `total`."""
    if len(sizes) == 1:
        return [min(sizes[0], max(floors[0], total))]
    low, high = 0, max(sizes, default=0)
    while low < high:
        middle = (low + high + 1) // 2
        if sum(min(s, max(f, middle)) for s, f in zip(sizes, floors, strict=True)) <= total:
            low = middle
        else:
            high = middle - 1
    return [min(s, max(f, low)) for s, f in zip(sizes, floors, strict=True)]


_NO_UNIT: Unit = (0, 0, -1)


@dataclass
class _Progress:
    kept: list[Unit] = field(default_factory=list)
    systems: list[int] = field(default_factory=list)
    """Late system messages that have outlasted their units."""
    caps: dict[int, Cap] = field(default_factory=dict)
    recalls: dict[int, int] = field(default_factory=dict)
    task: Unit = _NO_UNIT
    current: Unit = _NO_UNIT
    size: int = 0
    thinking: int = 0
    """The part of `size` that the next user message takes away."""
    hidden: int = 0
    standing: int = 0
    last_turn: int = 0
    free: int = 0
    """The room beside the task and the marker."""
    compacted_at: int = 0

    def take_up(self, other: "_Progress") -> None:
        for each in fields(_Progress):
            setattr(self, each.name, copy(getattr(other, each.name)))


class _Walk(_Progress):
    def __init__(self, history: History, limits: Limits) -> None:
        super().__init__(free=limits.room)
        self.room, self.marker, self.recall = limits.room, limits.marker, limits.recall
        self.first, self.messages = history.first, history.messages
        self.weights = weights = history.weights
        self.sizes = [w.size for w in weights]
        self.sums = [0, *accumulate(self.sizes)]
        self.thoughts = [0, *accumulate([w.thinking for w in weights])]
        self.shorts = [0, *accumulate([w.size if w.short else 0 for w in weights])]

    def run(self, steps: Iterable[Unit]) -> None:
        sums, thoughts = self.sums, self.thoughts
        for unit in steps:
            start, stop, user = unit
            crowded = user >= 0 and self.open_turn(unit)
            thinking = thoughts[stop] - thoughts[start if start > user else user]
            self.thinking += thinking
            self.size += sums[stop] - sums[start] + thinking
            self.kept.append(unit)
            if self.size > self.room or crowded:
                self.compact()

    def open_turn(self, unit: Unit) -> bool:
        """Whether a task that was shrunk for its own question must now make room for this one."""
        before, user = self.current[2], unit[2]
        self.current = unit
        self.size -= self.thinking
        self.thinking = 0
        if before < 0:
            self.task = unit
            return False
        self.last_turn = self.sums[user] - self.sums[before]
        if self.hidden and self.recall:
            # Taking the last recall out means evaluating that turn again: worth it if it's short.
            if self.last_turn <= self.recalls.get(before, 0):
                self.size -= self.recalls.pop(before)
            self.allow_recall(self.wanted_recall())
        return (
            self.recall
            and before == self.task[2]
            and bool(self.caps.keys() & self.of(self.task, "user"))
        )

    def least_recall(self) -> int:
        """Recall that stays is evaluated besides its turn, so it is kept to a share of that."""
        share = min(self.last_turn // 8, self.free // 16) if self.last_turn else self.free // 16
        return min(self.free // 3, max(_LEAST_RECALL_TOKENS, share)) if self.recall else 0

    def wanted_recall(self, so_far: int = 0) -> int:
        """Recall after a short turn will soon be taken out again, so it can be generous. After a
        long one, or `so_far` into one, it is likely to stay, and recent turns need the room."""
        generous = min(self.free * 3 // 5, _MOST_RECALL_TOKENS) - 2 * max(self.last_turn, so_far)
        return max(self.least_recall(), generous) if self.recall else 0

    def allow_recall(self, tokens: int) -> None:
        if tokens >= LEAST_QUOTE_TOKENS and self.current[2] >= 0:
            self.recalls[self.current[2]] = tokens
            self.size += tokens

    def compact(self) -> None:
        """Hand the room out afresh, to what matters most first."""
        newest = self.kept[-1]
        pinned = sorted({self.task, self.current, newest} - {_NO_UNIT})
        older = [unit for unit in self.kept if unit not in pinned]
        self.caps, self.recalls = {}, {}
        self.size, self.thinking, self.compacted_at = self.marker, 0, newest[1]
        # Is there anything for recall to draw on, besides what is being asked about?
        earlier = bool(self.hidden or older or self.task != self.current)
        self.keep_pinned(pinned, earlier)
        left = self.room - self.size
        least = min(left, self.least_recall()) if earlier else 0
        self.keep_systems(older, min(left, self.free // 4))
        shorts = self.shorts[self.current[0]] - self.shorts[self.task[1]]
        self.standing = 0
        if self.recall and shorts > 0:
            standing = min(
                shorts + LEAST_QUOTE_TOKENS, self.free // 14, self.room - self.size - least
            )
            self.standing = standing if standing >= LEAST_QUOTE_TOKENS else 0
        self.size += self.standing
        if earlier:
            so_far = self.sums[newest[1]] - self.sums[self.current[2] + 1]
            self.allow_recall(min(self.room - self.size, self.wanted_recall(so_far)))
        recent = self.keep_recent(older)
        self.kept = sorted(pinned + recent)
        self.systems = [i for i in self.systems if not any(a <= i < b for a, b, _ in recent)]
        shown = [i for start, stop, _ in self.kept for i in range(start, stop)]
        whole = self.sums[newest[1]] - self.sums[self.first]
        self.hidden = max(1, whole - sum(map(self.planned, shown + self.systems)))

    def keep_pinned(self, pinned: list[Unit], earlier: bool) -> None:
        """The task, the newest user turn and the newest step. Users' words are cut last."""
        room, asker = self.room - self.size, self.current[2]
        everything = [i for start, stop, _ in pinned for i in range(start, stop)]
        users = [i for i in everything if self.messages[i].role == "user"]
        others = [i for i in everything if self.messages[i].role != "user"]
        floors = sum(self.weights[i].floor for i in others)
        if self.total(users) + floors > room:
            task = self.of(self.task, "user")
            if self.task != self.current and self.total(task) > room // 2:
                self.cap(task, room // 4, task[-1])
            if self.total(users) + floors > room:
                shared = earlier or len(others) > len(self.of(self.task, "system"))
                self.cap(users, int((room - floors) * (0.6 if shared else 0.9)), asker)
        self.free = room - self.total(self.of(self.task, "user"))
        room -= self.total(users)
        self.cap([i for i in others if i < pinned[-1][0]], room // 6, asker)
        reserved = min(self.least_recall(), room // 2) if earlier else 0
        # A result that can be whole is whole. A past reply gives way to recall.
        if self.total(others) > room - (reserved if pinned[-1] == self.current else 0):
            self.cap(others, int((room - reserved) * _GIANT_SHARE), asker)
        self.count(everything)

    def keep_systems(self, older: list[Unit], room: int) -> None:
        late = sorted(self.systems + [i for unit in older for i in self.of(unit, "system")])
        self.systems, seen = [], set()
        for index in reversed(late):
            if self.sizes[index] <= room and self.messages[index].text not in seen:
                seen.add(self.messages[index].text)
                self.systems.append(index)
                room -= self.sizes[index]
                self.size += self.sizes[index]

    def keep_recent(self, older: list[Unit]) -> list[Unit]:
        """Keep units from the newest back to the low mark: whole ones, then ones with stubs."""
        recalled = sum(self.recalls.values())
        # A generous recall is evaluated anew at each turn, beside which a compaction costs little.
        low = int(self.free * (_LOW_MARK if self.recall else _LOW_MARK_WITHOUT_RECALL))
        low += recalled if recalled > self.least_recall() else 0
        used = self.size - (self.room - self.free)
        room = min(max(low - used, self.free // 10), (self.room - self.size) * 2 // 3)
        for_stubs, recent = room // 4, []
        for unit in reversed(older):
            indexes = [i for i in range(unit[0], unit[1]) if i not in self.systems]
            if self.total(indexes) > room - for_stubs:
                for_stubs = room
                self.stub(indexes)
            if self.total(indexes) > room:
                for index in indexes:
                    self.caps.pop(index, None)
                break
            room -= self.count(indexes)
            recent.append(unit)
        return recent

    def stub(self, indexes: list[int]) -> None:
        for index in indexes:
            if self.messages[index].role == "tool":
                if self.weights[index].floor < self.planned(index):
                    self.caps[index] = Cap(self.weights[index].floor)
            elif self.messages[index].calls:
                self.cap([index], self.weights[index].floor + _OLD_CALL_TOKENS, -1)

    def cap(self, indexes: list[int], total: int, asker: int) -> None:
        sizes = [self.planned(i) for i in indexes]
        if sum(sizes) > total:
            floors = [self.weights[i].floor for i in indexes]
            for index, size, cut in zip(indexes, sizes, level(sizes, floors, total), strict=True):
                if cut < size:
                    self.caps[index] = Cap(cut, asker)

    def planned(self, index: int) -> int:
        if cap := self.caps.get(index):
            return cap.tokens
        return self.sizes[index] + (self.weights[index].thinking if index > self.current[2] else 0)

    def total(self, indexes: Iterable[int]) -> int:
        return sum(map(self.planned, indexes))

    def count(self, indexes: list[int]) -> int:
        """Add messages to the running size."""
        looping = [i for i in indexes if i > self.current[2] and i not in self.caps]
        self.thinking += sum(self.weights[i].thinking for i in looping)
        total = self.total(indexes)
        self.size += total
        return total

    def of(self, unit: Unit, role: str) -> list[int]:
        return [i for i in range(unit[0], unit[1]) if self.messages[i].role == role]
