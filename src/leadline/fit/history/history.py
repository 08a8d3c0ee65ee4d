"""One pass over a request, which notes where the orders, calls, plans and rules are.

What it says of a message depends only on that message's unit and those before it, so a longer
history never changes what was said of a shorter one.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, takewhile

from msgspec import Struct
from msgspec.structs import replace

from leadline.conversation import Message
from leadline.conversation.abandon import checkpoint
from leadline.fit.history import plans
from leadline.fit.history.actions import Action, action_of
from leadline.fit.history.signs import (
    Signs,
    dates_in,
    form_of,
    is_acknowledgement,
    pinned_in,
    signs_of,
)
from leadline.fit.history.units import Unit, units
from leadline.fit.history.voices import (
    Listener,
    Look,
    look_of,
    own_words,
    without_folded,
)
from leadline.fit.history.weights import Passages, Scale, Weight
from leadline.fit.history.written import written_action
from leadline.fit.lines import mended, tells_of_failure
from leadline.fit.shrink.arguments import least_arguments

_LEAST_USER_TOKENS = 48
_LEAST_DRAFT_TOKENS = 40
_STAND_IN_TOKENS = 120
"""A result that stands in for an earlier one is no longer than this."""
_UNCHANGED = re.compile(r"(?i)unchanged|not (?:been )?(?:changed|modified)|already (?:been )?read")


class Event(Struct, frozen=True, gc=False):
    """A call, and where it stands in the history."""

    action: Action
    reply: int
    result: int | None


class AgentPlan(Struct, frozen=True, gc=False):
    index: int
    kind: str
    """The tool that wrote it. A later plan of the same kind replaces it."""
    text: str


class History:
    def __init__(
        self, messages: Sequence[Message], weights: list[Weight], scale: Scale, longest_turn: int
    ) -> None:
        self.messages, self.weights, self.scale = messages, weights, scale
        self.first = self.leading(messages)
        sizes = [weight.size for weight in weights]
        self.keys = [weight.key for weight in weights]
        self.sums = [0, *accumulate(sizes)]
        self.thoughts = [0, *accumulate([weight.thinking for weight in weights])]
        self.units = units(messages, self.first, sizes, longest_turn)
        self._starts = [unit.start for unit in self.units]

        # Each of these lists is in the order of the messages.
        self.orders: list[int] = []
        """The messages in which a person speaks."""
        self.events: list[Event] = []
        self.steps: list[int] = []
        """The start of each unit whose reply made a call."""
        self.plans: list[AgentPlan] = []
        self.rules: list[int] = []
        """The messages that hold a skill or a rule file."""
        self.pins: list[int] = []
        self.system_notes: list[int] = []
        """Late system messages, and those that one was folded into."""
        self.drafts: list[int] = []
        """The replies that are pieces of writing for the user."""
        self.option_lists: list[int] = []
        self.first_changed: dict[str, int] = {}
        """Each subject that a call altered, and the first reply that did."""
        self.first_read: dict[str, int] = {}
        self.results: dict[int, Event] = {}
        self.repeats: dict[int, int] = {}
        """For a result that only says "unchanged", the earlier result that it stands for."""

        self._listener, self._answered = Listener(), dict[int, int]()
        for unit in self.units:
            checkpoint()
            self._note_unit(unit)
        self.order_sums = [0, *accumulate([sizes[index] for index in self.orders])]
        users = (index for index, message in enumerate(messages) if message.role == "user")
        first_user = next(users, None)
        self.opening = None if first_user is None else self.unit_of(first_user)
        """The unit that holds the first user turn."""

    @staticmethod
    def leading(messages: Sequence[Message]) -> int:
        """How many system messages come first."""
        return sum(1 for _ in takewhile(lambda message: message.role == "system", messages))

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

    def is_order(self, index: int) -> bool:
        return _holds(self.orders, index)

    def orders_in(self, span: range) -> list[int]:
        return self.orders[
            bisect_left(self.orders, span.start) : bisect_left(self.orders, span.stop)
        ]

    def is_step(self, unit: Unit) -> bool:
        return _holds(self.steps, unit.start)

    def users(self, indexes: range) -> list[int]:
        return [index for index in indexes if self.messages[index].role == "user"]

    def size(self, index: int) -> int:
        """The most that a message takes, whole."""
        return self.weights[index].size + self.weights[index].thinking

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

    def words(self, index: int) -> str:
        """What the person says in an order."""
        return own_words(self.messages[index])

    def signs(self, index: int) -> Signs:
        weight = self.weights[index]
        if weight.signs is None:
            weight.signs = signs_of(self.words(index))
        return weight.signs

    def is_acknowledgement(self, index: int) -> bool:
        return self.weights[index].size < _LEAST_USER_TOKENS and is_acknowledgement(
            self.words(index)
        )

    def actions(self, index: int) -> tuple[Action, ...]:
        """A reply's calls, or else the one that it may have written in its text."""
        weight, message = self.weights[index], self.messages[index]
        if weight.actions is None:
            written = None if message.calls else written_action(message.text)
            weight.checklist, weight.form = plans.in_text(message.text), form_of(message.text)
            weight.actions = (written,) if written else tuple(map(action_of, message.calls))
        return weight.actions

    def failed(self, event: Event) -> bool:
        if event.result is None:
            return False
        weight, message = self.weights[event.result], self.messages[event.result]
        if weight.failed is None:
            weight.failed = message.failed or tells_of_failure(message.text)
        return weight.failed

    def pinned_texts(self, index: int) -> tuple[str, ...]:
        """What the person marked in an order."""
        weight = self.weights[index]
        if weight.pins is None:
            weight.pins = tuple(pinned_in(self.words(index)))
        return weight.pins

    def passages(self, index: int, text: str) -> Passages:
        """The passages of a message's text, or of the part of it that may be quoted."""
        weight = self.weights[index]
        known = weight.passages
        if known is None or known[0] != len(text):
            length = max(len(text), len(self.messages[index].text), 1)
            tokens = weight.text_size * len(text) // length
            known = weight.passages = len(text), self.scale.split(text, tokens)
        return known[1]

    def dates(self, span: range) -> dict[int, str]:
        """The date from each message on, where the history gives one."""
        dates: dict[int, str] = {}
        for index in span:
            if index not in self.results:
                first, last = dates_in(self.messages[index].text)
                dates |= {at: date for at, date in ((index, first), (index + 1, last)) if date}
        return dates

    def _look(self, index: int) -> Look:
        weight = self.weights[index]
        if weight.look is None:
            weight.look = look_of(without_folded(self.messages[index]))
        return weight.look

    def _note_unit(self, unit: Unit) -> None:
        messages = self.messages
        waiting: list[tuple[str, Action, int]] = []
        written: Event | None = None
        users, calling = list[int](), False
        was_working = self._listener.working
        for index in unit.indexes:
            message = messages[index]
            if message.role == "assistant":
                actions = self.actions(index)
                if message.calls:
                    calling = True
                    waiting += [
                        (c.id, a, index) for c, a in zip(message.calls, actions, strict=True)
                    ]
                written = Event(actions[0], index, None) if actions and not message.calls else None
                self._note_plans(index, actions if calling or was_working else ())
            elif message.role == "tool" and waiting:
                ids = [call_id for call_id, _, _ in waiting]
                _, action, reply = waiting.pop(
                    ids.index(message.call_id) if message.call_id in ids else 0
                )
                self._note_event(Event(action, reply, index))
            elif message.role == "user" and (not message.folded or self.words(index)):
                asked = written.action if written and not users else None
                if not users and self._listener.is_output(asked, self._look(index)) and written:
                    self._note_event(replace(written, result=index))
                users.append(index)
            if message.folded or message.role == "system":
                self.system_notes.append(index)
        self.events += [Event(action, reply, None) for _, action, reply in waiting]
        if calling or (written and was_working):
            self.steps.append(unit.start)
        elif unit.reply:
            self._note_writing(unit.middle - 1)
        self._note_users([index for index in users if index not in self.results], unit)
        self.pins += [
            index
            for index in unit.indexes
            if messages[index].pinned or (self.is_order(index) and self.pinned_texts(index))
        ]

    def _note_writing(self, index: int) -> None:
        weight = self.weights[index]
        asked_for = bool(self.orders) and self.signs(self.orders[-1]).wants_writing
        if weight.form == "options" and not asked_for:
            self.option_lists.append(index)
        elif weight.size > _LEAST_DRAFT_TOKENS and (weight.form == "draft" or asked_for):
            self.drafts.append(index)

    def _note_plans(self, index: int, actions: Sequence[Action]) -> None:
        self.plans += [
            AgentPlan(index, a.tool, mended(a.plan)) for a in actions if a.purpose == "plan"
        ]
        # In a chat, a checklist is only part of an answer.
        if (checklist := self.weights[index].checklist) and (actions or self.steps):
            self.plans.append(AgentPlan(index, "", checklist))

    def _note_event(self, event: Event) -> None:
        action, index = event.action, event.result
        assert index is not None
        self.events.append(event)
        self.results[index] = event
        for effect in action.effects:
            if effect.kind != "search":
                subjects = self.first_changed if effect.alters else self.first_read
                subjects.setdefault(effect.subject, event.reply)
        earlier = self._answered.get(action.key)
        if earlier is not None and self._stands_in(event, index, earlier):
            self.repeats[index] = earlier
            return
        self._answered[action.key] = index
        if action.purpose == "rules" and not self.failed(event):
            self.rules.append(index)
        elif action.purpose == "asking" and self.messages[index].role == "tool":
            if self._look(index).spoken or "ask" in action.tool.lower():
                self.orders.append(index)
        elif self.messages[index].role == "user" and self._look(index).spoken:
            self.orders.append(index)

    def _stands_in(self, event: Event, index: int, earlier: int) -> bool:
        size = self.weights[index].size
        if size > _STAND_IN_TOKENS or self.keys[index] == self.keys[earlier]:
            return False
        if _UNCHANGED.search(self.messages[index].text):
            return True
        # In other words or another language, it is still a far shorter answer to the same read.
        read = {effect.subject for effect in event.action.effects if effect.kind == "read"}
        if not read or self.weights[earlier].size < 4 * size or self.failed(event):
            return False
        between = takewhile(lambda each: each.reply > earlier, reversed(self.events))
        return not any(e.alters for each in between for e in each.action.effects)

    def _note_users(self, users: list[int], unit: Unit) -> None:
        """Sort the user messages that aren't output into orders, rules and clients' notes."""
        after_results = bool(self.events) and self.events[-1].reply >= unit.start
        if after_results and self.rules and self.rules[-1] >= unit.start:
            # A skill's own text may follow the short result that says that it was loaded.
            brief = self.weights[self.rules[-1]].size < _STAND_IN_TOKENS
            skill = "skill" in self.results[self.rules[-1]].action.tool.lower()
            if brief and skill and users:
                self.rules.append(users.pop(0))
        looks = {index: self._look(index) for index in users}
        notes = [
            i for i, look in looks.items() if look.enclosed and look.tagged and not look.spoken
        ]
        if len(notes) == len(users) and not after_results:
            notes = notes[:-1]  # Something has asked for the next reply, and it was no tool.
        self.rules += [index for index in notes if looks[index].names_rules]
        self.orders += [index for index in users if index not in notes]


def _holds(ordered: list[int], value: int) -> bool:
    place = bisect_left(ordered, value)
    return place < len(ordered) and ordered[place] == value
