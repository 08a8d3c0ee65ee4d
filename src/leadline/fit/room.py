"""How many tokens a prompt may have."""

from collections.abc import Iterator

from msgspec import Struct

_LEAST_ROOM, _LEAST_PART_OF_HEAD = 256, 8
"""Beside a head that all but fills a safe depth, less than these is of no use."""


class Room(Struct, frozen=True):
    window: int
    budget: int
    """What a compacted prompt is kept within."""
    ceiling: int
    """A prompt within this is left alone."""
    tool_tokens: int = 0
    hard_limit: int = 0
    """How far past the budget a head that can't be cut may go. Only a safe depth leaves any."""

    def limits(self, head: int) -> Iterator[int]:
        """The sizes to try, smallest first. A larger budget never gives a smaller first one."""
        if self.hard_limit <= self.budget:
            yield self.budget
            return
        least = max(min(_LEAST_ROOM, self.budget // 4), head // _LEAST_PART_OF_HEAD, 1)
        # Rooms of nearly one size compact at different moments, so the larger may show less. Near
        # the head, where that matters most, they are made equal.
        beside = self.budget - head if self.budget - head >= 2 * least else least
        while head + beside < self.hard_limit:
            yield head + beside
            beside *= 2
        yield self.hard_limit
