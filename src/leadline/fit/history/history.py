"""A request's messages in units, and the questions that the rest of `fit` asks of them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from msgspec.structs import replace

from leadline.conversation import Message
from leadline.conversation.abandon import checkpoint
from leadline.fit.cache import Cache
from leadline.fit.history.notes import Event, Noter, Notes
from leadline.fit.history.signs import (
    dates_in,
)
from leadline.fit.history.units import Unit, units
from leadline.fit.history.weighed import Weighed
from leadline.fit.history.weights import Scale, Weight
from leadline.fit.shrink.arguments import least_arguments

_LEAST_USER_TOKENS = 48
_UNITS_BACK = 3
"""An earlier request of the same conversation is looked for this many units back."""
_NOTE_BYTES = 100


class History(Weighed):
    def __init__(
        self,
        messages: Sequence[Message],
        weights: list[Weight],
        scale: Scale,
        longest_turn: int,
        known: Cache[Notes],
    ) -> None:
        super().__init__(messages, weights, scale)
        sizes = [weight.size for weight in weights]
        self.sums = [0, *accumulate(sizes)]
        self.thoughts = [0, *accumulate([weight.thinking for weight in weights])]
        self.units = units(messages, self.first, sizes, longest_turn)
        self._starts = [unit.start for unit in self.units]
        notes = self._noted(known)
        self.orders, self.events, self.steps = notes.orders, notes.events, notes.steps
        self.plans, self.rules, self.pins = notes.plans, notes.rules, notes.pins
        self.drafts, self.option_lists = notes.drafts, notes.option_lists
        self.first_changed, self.first_read = notes.first_changed, notes.first_read
        self.results, self.repeats, self.system_notes = (
            notes.results,
            notes.repeats,
            notes.system_notes,
        )
        self.order_sums = [0, *accumulate([sizes[index] for index in self.orders])]
        users = (index for index, message in enumerate(messages) if message.role == "user")
        first_user = next(users, None)
        self.opening = None if first_user is None else self.unit_of(first_user)
        """The unit that holds the first user turn."""

    def prefixes(self) -> Iterator[tuple[int, int]]:
        """Numbers of units that an earlier request may have finished, each with a key for them.

        The longest comes first. It leaves out the newest unit, which a client may yet change.
        """
        for done in reversed(range(max(1, len(self.units) - _UNITS_BACK), len(self.units))):
            yield done, hash((*self.keys[: self._starts[done]], *self._starts[:done]))

    def _noted(self, known: Cache[Notes]) -> Notes:
        prefixes = list(self.prefixes())
        found = ((done, notes) for done, key in prefixes if (notes := known.get(key)))
        done, notes = next(found, (0, Notes()))
        noter = Noter(self, notes := notes.copy())
        for number in range(done, len(self.units)):
            checkpoint()
            if prefixes and number == prefixes[0][0] > done:
                known.put(prefixes[0][1], notes.copy(), _NOTE_BYTES * len(self.messages))
            noter.note(self.units[number])
        return notes

    def source_of(self, index: int) -> str:
        """Who a message's text is from: its role, and for a result its tool."""
        message, event = self.messages[index], self.results.get(index)
        if event is None and message.role != "tool":
            return message.role
        name = message.tool_name or (event.action.tool if event else "")
        return f"tool {name}" if name.replace("-", "_").isidentifier() else "tool"

    def unit_of(self, index: int) -> Unit:
        return self.units[bisect_right(self._starts, index) - 1]

    def units_before(self, index: int) -> int:
        return bisect_left(self._starts, index)

    def turn_of(self, index: int) -> int:
        """The number of the user's turn that a message is or follows, counted from 1."""
        return max(1, bisect_right(self.orders, index))

    def order_at(self, index: int) -> int | None:
        """The newest order up to and including a message."""
        turn = bisect_right(self.orders, index)
        return self.orders[turn - 1] if turn else None

    def remarks(self, index: int) -> str:
        """A reply's text, without an action that it wrote there."""
        message, actions = self.messages[index], self.actions(index)
        return message.text[: actions[0].start] if actions and not message.calls else message.text

    def is_order(self, index: int) -> bool:
        return _holds(self.orders, index)

    def orders_in(self, span: range) -> list[int]:
        return self.orders[
            bisect_left(self.orders, span.start) : bisect_left(self.orders, span.stop)
        ]

    def is_step(self, unit: Unit) -> bool:
        return _holds(self.steps, unit.start)

    def floor(self, index: int) -> int:
        """The smallest size that a message can be shrunk to."""
        weight, message = self.weights[index], self.messages[index]
        if weight.floor is None:
            calls = [replace(c, arguments=least_arguments(c.arguments)) for c in message.calls]
            bare = replace(message, text="", thinking="", calls=tuple(calls))
            gaps = self.scale.gap * (1 + len(message.attachments))
            text = gaps + (_LEAST_USER_TOKENS if message.role == "user" else 0)
            for pinned in self.pinned_texts(index) if self.is_order(index) else ():
                text += self.scale.count(pinned) + 2 * self.scale.gap
            shrunk = self.scale.in_loop(bare) + text
            whole = message.role == "system" or message.pinned
            weight.floor = self.size(index) if whole else min(self.size(index), shrunk)
        return weight.floor

    def dates(self, span: range) -> dict[int, str]:
        """The date from each message on, where the history gives one."""
        dates: dict[int, str] = {}
        for index in span:
            if index not in self.results:
                first, last = dates_in(self.messages[index].text)
                dates |= {at: date for at, date in ((index, first), (index + 1, last)) if date}
        return dates

    def failed(self, event: Event) -> bool:
        return event.result is not None and self.tells_of_failure(event.result)


def _holds(ordered: list[int], value: int) -> bool:
    place = bisect_left(ordered, value)
    return place < len(ordered) and ordered[place] == value
