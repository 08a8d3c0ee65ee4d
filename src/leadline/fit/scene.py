"""What a compaction knows: the history up to the newest reply, and the room."""

from bisect import bisect_left

from msgspec import Struct

from leadline.fit.history import Event, History, Unit
from leadline.fit.history.notes import AgentPlan
from leadline.fit.policy import Policy

_PLANS_BACK = 200
_MOST_KINDS = 2
"""An agent may keep both a plan in prose and a todo list."""


class Scene(Struct, frozen=True):
    history: History
    policy: Policy
    room: int
    """The tokens that the head leaves."""
    newest: Unit
    """The compaction falls after this unit's reply. It knows nothing of what came next."""

    @property
    def cut(self) -> int:
        """The messages before this index are laid out. Those from it on follow as they are."""
        return self.newest.middle

    @property
    def tokens(self) -> int:
        """The most that the messages between the head and the cut take."""
        sums, thoughts, first = self.history.sums, self.history.thoughts, self.history.first
        return sums[self.cut] - sums[first] + thoughts[self.cut] - thoughts[first]

    def share(self, share: float) -> int:
        return max(int(self.room * share), min(self.policy.least_claim, self.room // 5))

    def before(self, indexes: list[int]) -> list[int]:
        """Those of some ordered indexes that come before the cut."""
        return indexes[: bisect_left(indexes, self.cut)]

    def last(self, indexes: list[int], count: int = 1) -> list[int]:
        """The last few of some ordered indexes before the cut."""
        stop = bisect_left(indexes, self.cut)
        return indexes[max(0, stop - count) : stop]

    @property
    def opening(self) -> Unit | None:
        """The unit of the first user turn, if that comes before the cut."""
        opening = self.history.opening
        return opening if opening and opening.stop <= self.cut else None

    @property
    def events(self) -> list[Event]:
        """The calls whose results come before the cut."""
        return self.history.events[: self.event_count]

    def newest_plans(self) -> list[AgentPlan]:
        """The newest plan of each kind, newest first."""
        plans = self.history.plans
        stop = bisect_left(plans, self.cut, key=lambda plan: plan.index)
        newest: dict[str, AgentPlan] = {}
        for plan in reversed(plans[max(0, stop - _PLANS_BACK) : stop]):
            newest.setdefault(plan.kind, plan)
        return list(newest.values())[:_MOST_KINDS]

    def newest_events(self) -> dict[int, Event]:
        """For each action's key, the last call that got a result of its own."""
        return {e.action.key: e for e in self.events if e.result not in self.history.repeats}

    @property
    def event_count(self) -> int:
        return bisect_left(self.history.events, self.newest.start, key=lambda event: event.reply)

    @property
    def is_agent(self) -> bool:
        history, steps = self.history, self.last(self.history.steps)
        since = history.units_before(self.cut) - history.units_before(steps[0]) if steps else None
        return since is not None and since <= self.policy.agent_units

    @property
    def order_tokens(self) -> int:
        """The size of all that the user has said."""
        return self.history.order_sums[bisect_left(self.history.orders, self.cut)]

    @property
    def is_between_peers(self) -> bool:
        everything = self.history.sums[self.cut] - self.history.sums[self.history.first]
        return not self.is_agent and self.order_tokens > everything * self.policy.peer_share
