"""One pass over a request, which notes where the orders, calls, plans and rules are.

What it says of a message depends only on that message's unit and those before it. So a longer
history never changes what was said of a shorter one, and its pass can start where that one ended.
"""

import re
from collections.abc import Sequence
from copy import copy
from itertools import takewhile

from msgspec import Struct, field
from msgspec.structs import astuple, replace

from leadline.fit.history.actions import Action
from leadline.fit.history.units import Unit
from leadline.fit.history.voices import (
    Listener,
)
from leadline.fit.history.weighed import Weighed
from leadline.fit.lines import mended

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


class Notes(Struct):
    """Each list is in the order of the messages."""

    orders: list[int] = []
    """The messages in which a person speaks."""
    events: list[Event] = []
    steps: list[int] = []
    """The start of each unit whose reply made a call."""
    plans: list[AgentPlan] = []
    rules: list[int] = []
    """The messages that hold a skill or a rule file."""
    pins: list[int] = []
    system_notes: list[int] = []
    """Late system messages, and those that one was folded into."""
    drafts: list[int] = []
    """The replies that are pieces of writing for the user."""
    option_lists: list[int] = []
    first_changed: dict[str, int] = {}
    """Each subject that a call altered, and the first reply that did."""
    first_read: dict[str, int] = {}
    results: dict[int, Event] = {}
    repeats: dict[int, int] = {}
    """For a result that only says "unchanged", the earlier result that it stands for."""
    answered: dict[int, int] = {}
    """For each action's key, its newest result."""
    listener: Listener = field(default_factory=Listener)

    def copy(self) -> "Notes":
        return Notes(*map(copy, astuple(self)))


class Noter:
    def __init__(self, weighed: Weighed, notes: Notes) -> None:
        self._weighed, self._notes = weighed, notes
        self._messages, self._weights = weighed.messages, weighed.weights

    def note(self, unit: Unit) -> None:
        notes, first_order = self._notes, len(self._notes.orders)
        was_working = notes.listener.working
        waiting, written = self._note_reply(unit, was_working)
        if waiting or (written and was_working):
            notes.steps.append(unit.start)
        elif unit.reply:
            self._note_writing(unit.middle - 1)
        users: list[int] = []
        for index in unit.indexes:
            message = self._messages[index]
            if message.role == "assistant" and index >= unit.middle:  # A result came late.
                waiting += self._calls(index)
            elif message.role == "tool" and waiting:
                ids = [call_id for call_id, _ in waiting]
                _, event = waiting.pop(ids.index(message.call_id) if message.call_id in ids else 0)
                self._note_result(event, index)
            elif message.role == "user" and (not message.folded or self._weighed.words(index)):
                asked, look = written.action if written else None, self._weighed.look(index)
                if not users and notes.listener.is_output(asked, look) and written:
                    self._note_result(written, index)
                users.append(index)
            if message.folded or message.role == "system":
                notes.system_notes.append(index)
        notes.events += [event for _, event in waiting]
        self._note_users([index for index in users if index not in notes.results], unit)
        notes.orders[first_order:] = spoken = sorted(notes.orders[first_order:])
        pinned = {index for index in unit.indexes if self._messages[index].pinned}
        notes.pins += sorted(pinned.union(filter(self._weighed.pinned_texts, spoken)))

    def _calls(self, index: int) -> list[tuple[str, Event]]:
        pairs = zip(self._messages[index].calls, self._weighed.actions(index), strict=False)
        return [(call.id, Event(action, index, None)) for call, action in pairs]

    def _note_reply(
        self, unit: Unit, was_working: bool
    ) -> tuple[list[tuple[str, Event]], Event | None]:
        """The reply's calls by their ids, and the action that it may have written in its text."""
        calls: list[tuple[str, Event]] = []
        written = None
        for index in unit.reply:
            actions, native = self._weighed.actions(index), self._calls(index)
            calls += native
            written = Event(actions[0], index, None) if actions and not native else None
            self._note_plans(index, actions if native or was_working else ())
        return calls, written

    def _note_writing(self, index: int) -> None:
        notes = self._notes
        weight = self._weights[index]
        asked_for = bool(notes.orders) and self._weighed.signs(notes.orders[-1]).wants_writing
        if weight.form == "options" and not asked_for:
            notes.option_lists.append(index)
        elif weight.size > _LEAST_DRAFT_TOKENS and (weight.form == "draft" or asked_for):
            notes.drafts.append(index)

    def _note_plans(self, index: int, actions: Sequence[Action]) -> None:
        notes = self._notes
        notes.plans += [
            AgentPlan(index, a.tool, mended(a.plan)) for a in actions if a.purpose == "plan"
        ]
        # In a chat, a checklist is only part of an answer.
        if (checklist := self._weights[index].checklist) and (actions or notes.steps):
            notes.plans.append(AgentPlan(index, "", checklist))

    def _note_result(self, call: Event, index: int) -> None:
        notes = self._notes
        action, event = call.action, replace(call, result=index)
        notes.events.append(event)
        notes.results[index] = event
        for effect in action.effects:
            if effect.kind != "search":
                subjects = notes.first_changed if effect.alters else notes.first_read
                subjects.setdefault(effect.subject, event.reply)
        earlier = notes.answered.get(action.key)
        if earlier is not None and self._stands_in(event, index, earlier):
            notes.repeats[index] = earlier
            return
        notes.answered[action.key] = index
        if action.purpose == "rules" and not self._weighed.tells_of_failure(index):
            notes.rules.append(index)
        elif action.purpose == "asking" and self._messages[index].role == "tool":
            if self._weighed.look(index).spoken or "ask" in action.tool.lower():
                notes.orders.append(index)
        elif self._messages[index].role == "user" and self._weighed.look(index).spoken:
            notes.orders.append(index)

    def _stands_in(self, event: Event, index: int, earlier: int) -> bool:
        notes = self._notes
        size = self._weights[index].size
        if size > _STAND_IN_TOKENS or self._weighed.keys[index] == self._weighed.keys[earlier]:
            return False
        if _UNCHANGED.search(self._messages[index].text):
            return True
        # In other words or another language, it is still a far shorter answer to the same read.
        read = {effect.subject for effect in event.action.effects if effect.kind == "read"}
        if (
            not read
            or self._weights[earlier].size < 4 * size
            or self._weighed.tells_of_failure(index)
        ):
            return False
        between = takewhile(lambda each: each.reply > earlier, reversed(notes.events))
        return not any(e.alters for each in between for e in each.action.effects)

    def _note_users(self, users: list[int], unit: Unit) -> None:
        """Sort the user messages that aren't output into orders, rules and clients' notes."""
        notes = self._notes
        after_results = bool(notes.events) and notes.events[-1].reply >= unit.start
        if after_results and notes.rules and notes.rules[-1] >= unit.start:
            # A skill's own text may follow the short result that says that it was loaded.
            brief = self._weights[notes.rules[-1]].size < _STAND_IN_TOKENS
            skill = "skill" in notes.results[notes.rules[-1]].action.tool.lower()
            if brief and skill and users:
                notes.rules.append(users.pop(0))
        looks = {index: self._weighed.look(index) for index in users}
        injected = [
            i for i, look in looks.items() if look.enclosed and look.tagged and not look.spoken
        ]
        if len(injected) == len(users) and not after_results:
            injected = injected[:-1]  # Something has asked for the next reply, and it was no tool.
        notes.rules += [index for index in injected if looks[index].names_rules]
        notes.orders += [index for index in users if index not in injected]
