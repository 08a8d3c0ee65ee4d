"""Suites and their cases. Suite files spell them with the same names."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from leadline.conversation import Json
from leadline.judge import Expect, ExpectedCall

Positive = Annotated[int, Meta(ge=1)]


class _Strict(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Turn(_Strict, frozen=True):
    role: Literal["user", "assistant"]
    content: str


class Action(_Strict, frozen=True):
    """What a tool does to a world. In its texts, `{name}` stands for the argument `name`."""

    record: str
    """The record that it returns, after any change. Fields that start with `_` are not shown."""
    needs: Json = {}
    """Fields that the record must hold, or else the tool answers with `refusal`."""
    refusal: str = "that can't be done now"
    sets: Json = {}


class World(_Strict, frozen=True):
    """A task of several steps, graded on the state that it leaves."""

    state: dict[str, Json]
    actions: dict[str, Action]
    """By tool name. A tool with no action is a decoy."""
    goal: dict[str, Json]
    """The fields that must change. Every other must end as it began."""
    solution: list[ExpectedCall] = []
    forbidden: list[str] = []
    faults: dict[str, Positive] = {}
    """How many times each of these tools fails before it works."""
    max_steps: Annotated[int, Meta(ge=1, le=200)] = 12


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
