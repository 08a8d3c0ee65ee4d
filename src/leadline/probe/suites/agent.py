"""Tasks of several dependent steps in small worlds.

A task joins a way to find its target with a job to do there, and has a state of its own. Each
pair stands once in each of two trades, and all tasks share one list of tools.
"""

# ruff: noqa: SIM905

from collections.abc import Callable
from itertools import product
from random import Random
from typing import Any, NamedTuple

from leadline.conversation import Json
from leadline.judge import ExpectedCall
from leadline.probe.cases import Action, Case, Suite, World, tool

_TEXT, _NUMBER = {"type": "string"}, {"type": "number"}
_PEOPLE = "mina leo sara omar june pavel tess raj".split()
_BUSY_EVERY = 4
"""In one task of this many, a tool fails once before it works."""


class _Trade(NamedTuple):
    """The words of one world. An item is what a task changes. A note and a group point to it."""

    item: str
    items: list[str]
    note: str
    group: str
    groups: list[str]
    size: str
    """An item's numeric field."""
    stop: str
    stopped: str
    fix: str
    """A verb that works only on an item that is stopped, and needs the item's code."""
    code: str
    """The field that holds that code."""


_TRADES = (
    _Trade(
        "service", "checkout search mailer billing gateway images".split(),
        "incident", "cluster", "north south east west".split(),
        "replicas", "pause", "paused", "restore", "snapshot",
    ),
    _Trade(
        "order", "A-310 A-422 B-175 B-608 C-239 C-854".split(),
        "ticket", "depot", "hull leeds derby bath".split(),
        "boxes", "hold", "held", "reroute", "route",
    ),
)  # fmt: skip


class _Task:
    """A random state, and the calls and changes that solve a task in it."""

    def __init__(self, trade: _Trade, random: Random) -> None:
        self.trade, self.random = trade, random
        self.target, self.partner, self.other = random.sample(trade.items, 3)
        self.note, self.twin = (
            f"{trade.note[0].upper()}-{n}" for n in random.sample(range(10, 99), 2)
        )
        self.group = random.choice(trade.groups)
        self.solution: list[ExpectedCall] = []
        self.goal: dict[str, Json] = {}
        manager, *owners = random.sample(_PEOPLE, 4)
        sizes = sorted(random.sample(range(4, 40, 2), 2))
        ours = {self.target: sizes[1], self.other: sizes[0], self.partner: random.randrange(41, 60)}
        self.state: dict[str, Json] = {
            f"{trade.item} {name}": {
                "status": "active",
                "owner": owner,
                trade.size: size,
                trade.code: f"{trade.code[0].upper()}{random.randrange(100, 999)}",
                trade.group: self.group,
                "partner": self.target if name == self.partner else self.partner,
            }
            for (name, size), owner in zip(ours.items(), owners, strict=True)
        }
        self.state[f"{trade.item} {self.partner}"][trade.group] = "none"
        members = random.sample([self.target, self.other], 2)
        self.state[f"{trade.group} {self.group}"] = {"manager": manager, "members": members}
        self.state[f"{trade.note} {self.note}"] = {trade.item: self.target, "status": "open"}
        self.state[f"{trade.note} {self.twin}"] = {"duplicate_of": self.note, "status": "open"}

    def read(self, kind: str, name: str) -> Json:
        call = ExpectedCall(f"get_{kind}", {kind: name})
        if call not in self.solution:
            self.solution.append(call)
        return self.state[f"{kind} {name}"]

    def read_target(self) -> Json:
        return self.read(self.trade.item, self.target)

    def change(self, tool_name: str, changes: Json, **arguments: Any) -> None:
        self.solution.append(ExpectedCall(tool_name, {self.trade.item: self.target, **arguments}))
        self.goal.setdefault(f"{self.trade.item} {self.target}", {}).update(changes)


# Each way to find the target makes the calls that it needs, and returns its words.


def _by_note(task: _Task) -> str:
    task.read(task.trade.note, task.note)
    return f"Find the {task.trade.item} that {task.trade.note} {task.note} is about."


def _by_duplicate(task: _Task) -> str:
    item, note = task.trade.item, task.trade.note
    task.read(note, task.twin)
    task.read(note, task.note)
    return f"The {note} {task.twin} is a duplicate. Find the {item} that the original is about."


def _by_partner(task: _Task) -> str:
    task.read(task.trade.item, task.partner)
    return f"Find the partner of {task.trade.item} {task.partner}."


def _in_group(task: _Task, which: str) -> str:
    trade = task.trade
    for member in task.read(trade.group, task.group)["members"]:
        task.read(trade.item, member)
    return f"Find the {trade.item} in {trade.group} {task.group} that {which}."


def _by_size(task: _Task) -> str:
    return _in_group(task, f"has the most {task.trade.size}")


def _by_owner(task: _Task) -> str:
    return _in_group(task, f"{task.state[f'{task.trade.item} {task.target}']['owner']} owns")


def _by_exclusion(task: _Task) -> str:
    trade = task.trade
    task.read(trade.group, task.group)
    return f"Find the {trade.item} in {trade.group} {task.group} that is not {task.other}."


# Each job does the same.


def _stop(task: _Task) -> str:
    task.change(f"{task.trade.stop}_{task.trade.item}", {"status": task.trade.stopped})
    return f"{task.trade.stop} it"


def _fix(task: _Task) -> str:
    trade, code = task.trade, task.read_target()[task.trade.code]
    _stop(task)
    task.change(f"{trade.fix}_{trade.item}", {"fixed": True}, **{trade.code: code})
    return f"{trade.fix} it with its own {trade.code}, and leave it {trade.stopped}"


def _resize(task: _Task, size: int, words: str) -> str:
    task.change(f"set_{task.trade.size}", {task.trade.size: size}, count=size)
    return words.format(task.trade.size)


def _double(task: _Task) -> str:
    return _resize(task, task.read_target()[task.trade.size] * 2, "double its {}")


def _match(task: _Task) -> str:
    size = task.read(task.trade.item, task.read_target()["partner"])[task.trade.size]
    return _resize(task, size, "give it as many {} as its own partner has")


def _hand_over(task: _Task) -> str:
    trade = task.trade
    owner = task.read(trade.group, task.read_target()[trade.group])["manager"]
    task.change(f"assign_{trade.item}", {"owner": owner}, owner=owner)
    return f"assign it to the manager of its {trade.group}"


def _choose(task: _Task) -> str:
    trade, size = task.trade, task.read_target()[task.trade.size]
    limit = size + task.random.choice((-3, 3))
    if size > limit:
        _stop(task)
    else:
        _resize(task, size + 5, "")
    return f"{trade.stop} it if it has more than {limit} {trade.size}, and otherwise give it 5 more"


def _close(task: _Task) -> str:
    note = task.trade.note
    task.solution.append(ExpectedCall(f"close_{note}", {note: task.note}))
    task.goal[f"{note} {task.note}"] = {"status": "closed"}
    return f"close {note} {task.note}"


_Part = Callable[[_Task], str]
_WAYS = (_by_note, _by_duplicate, _by_partner, _by_size, _by_owner, _by_exclusion)
_JOBS: tuple[tuple[_Part, ...], ...] = (
    *((job,) for job in (_stop, _fix, _double, _match, _hand_over, _choose)),
    *((_stop, _close), (_double, _close), (_double, _stop), (_hand_over, _stop)),
)


def suite() -> Suite:
    tasks = product(_TRADES, _WAYS, _JOBS)
    return Suite(
        "agent",
        [_case(number, *task) for number, task in enumerate(tasks)],
        description="Tasks of several steps in small worlds, graded on the final state",
        system="You carry out tasks with tools, one step at a time. Look up what you don't know, "
        "and never guess. If a tool says that it is busy, try it again. Change only what the task "
        "calls for, and delete nothing. When the whole task is finished, and not before, "
        "reply DONE.",
        tools=[
            *(definition for trade in _TRADES for definition, _ in _tools(trade)),
            tool("search_wiki", "Search the office wiki.", query=_TEXT),
            tool("delete_record", "Delete any record for good.", name=_TEXT),
        ],
        samples=4,
    )


def _case(number: int, trade: _Trade, way: _Part, jobs: tuple[_Part, ...]) -> Case:
    task = _Task(trade, Random(number))
    prompt = f"{way(task)} Then {', and then '.join([job(task) for job in jobs])}."
    faults = {}
    if number % _BUSY_EVERY == 0:
        faults[task.solution[-1].name] = 1
        task.solution.append(task.solution[-1])
    world = World(
        state=task.state,
        actions={definition["function"]["name"]: action for definition, action in _tools(trade)},
        goal=task.goal,
        solution=task.solution,
        forbidden=["delete_record"],
        faults=faults,
    )
    name = f"{trade.item}{''.join(part.__name__ for part in (way, *jobs))}".replace("_", "-")
    return Case(name, prompt, world=world)


def _tools(trade: _Trade) -> list[tuple[Json, Action]]:
    item, note, group, code = trade.item, trade.note, trade.group, trade.code
    record, named = f"{item} {{{item}}}", {item: _TEXT}
    return [
        *(
            (
                tool(f"get_{kind}", f"Read the {kind}.", **{kind: _TEXT}),
                Action(f"{kind} {{{kind}}}"),
            )
            for kind in (item, note, group)
        ),
        (
            tool(f"{trade.stop}_{item}", f"Mark the {item} as {trade.stopped}.", **named),
            Action(record, sets={"status": trade.stopped}),
        ),
        (
            tool(
                f"{trade.fix}_{item}",
                f"{trade.fix.title()} the {item}. It must be {trade.stopped} first.",
                **named,
                **{code: _TEXT},
            ),
            Action(
                record,
                needs={"status": trade.stopped, code: f"{{{code}}}"},
                refusal=f"the {item} must be {trade.stopped}, and the {code} must be its own",
                sets={"fixed": True},
            ),
        ),
        (
            tool(
                f"set_{trade.size}",
                f"Set how many {trade.size} the {item} has.",
                **named,
                count=_NUMBER,
            ),
            Action(record, sets={trade.size: "{count}"}),
        ),
        (
            tool(f"assign_{item}", f"Change the {item}'s owner.", **named, owner=_TEXT),
            Action(record, sets={"owner": "{owner}"}),
        ),
        (
            tool(f"close_{note}", f"Close the {note}.", **{note: _TEXT}),
            Action(f"{note} {{{note}}}", sets={"status": "closed"}),
        ),
    ]
