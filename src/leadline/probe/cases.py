"""Suites and their cases. Suite files spell them with the same names."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from leadline.conversation import Json
from leadline.judge import Expect, ExpectedCall
from leadline.judge.expect import Phrase

Positive = Annotated[int, Meta(ge=1)]


class _Strict(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Turn(_Strict, frozen=True):
    role: Literal["user", "assistant", "tool"]
    content: str = ""
    calls: list[ExpectedCall] = []
    """The assistant's calls. A `tool` turn follows for each, in this order."""


class Action(_Strict, frozen=True):
    """What a tool does to a world. In its texts, `{name}` stands for the argument `name`."""

    record: str
    """The record that it returns, after any change. Fields that start with `_` are not shown."""
    needs: Json = {}
    """Fields that the record must hold, or else the tool answers with `refusal`."""
    refusal: str = "that can't be done now"
    sets: Json = {}


class FileGoal(_Strict, frozen=True):
    """How a path in a real world must end. With nothing set, it must exist."""

    absent: bool = False
    contains: Phrase | list[Phrase] = []
    excludes: Phrase | list[Phrase] = []
    equals: Phrase | None = None


class QueryGoal(_Strict, frozen=True):
    rows: list[list[str | int | float | None]]


class World(_Strict, frozen=True):
    """A task of several steps, graded on the state that it leaves."""

    goal: dict[str, Json]
    """By record, the fields that must change. Every other must end as it began.
    In a real world, a `FileGoal` by path or a `QueryGoal` by query."""
    state: dict[str, Json] = {}
    actions: dict[str, Action] = {}
    """By tool name. A tool with no action is a decoy."""
    files: dict[str, str] | None = None
    """A real folder: each file's text, by its path."""
    database: str | None = None
    """A real SQLite database: the SQL that makes it."""
    server: list[str] = []
    """The command of the MCP server that gives a model its tools in a real world."""
    solution: list[ExpectedCall] = []
    forbidden: list[str] = []
    faults: dict[str, Positive] = {}
    """How many times each of these tools fails before it works."""
    max_steps: Annotated[int, Meta(ge=1, le=200)] = 12

    @property
    def real(self) -> bool:
        return self.files is not None or self.database is not None or bool(self.server)


class Case(_Strict, frozen=True):
    """It has either `expect` or `world`."""

    id: str
    prompt: str
    expect: Expect | None = None
    world: World | None = None
    system: str | None = None
    tools: list[Json] | None = None
    """These two replace the suite's own."""
    history: list[Turn] = []
    """Turns between the filler and the prompt."""
    progress: list[Turn] = []
    """Calls and results after the prompt. The model's reply is the next step."""
    facts: list[str] = []
    """Planted in the filler in this order. The last one's place is the case's position."""
    look_alikes: list[str] = []
    """Planted anywhere."""
    answer: Any = None
    """A reply that passes, for `leadline suite check`: text, or a value to write as JSON."""


class Suite(_Strict, frozen=True):
    name: str
    cases: list[Case]
    description: str = ""
    system: str = ""
    tools: list[Json] = []
    max_tokens: Positive = 512
    """The output cap for a model that doesn't think."""
    samples: Positive = 1
    filler: list[Turn] = []
    """Conversation to pad its prompts with."""

    def system_of(self, case: Case) -> str:
        return self.system if case.system is None else case.system

    def tools_of(self, case: Case) -> list[Json]:
        return self.tools if case.tools is None else case.tools


def tool(name: str, description: str, /, **parameters: Json) -> Json:
    """A tool definition. A parameter is required unless its schema gives a default."""
    required = [key for key, schema in parameters.items() if "default" not in schema]
    schema = {"type": "object", "properties": parameters, "required": required}
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}
