"""What the store keeps of a run: its plan, and an attempt for each case, depth and sample."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from leadline.conversation import Flag, ToolCall, Usage
from leadline.probe.cases import Suite, Turn

BASELINE = 0
"""The depth of the unpadded prompts."""

TOKENS_FOR_A_STEP = 80
"""The usual size of one step of a task: a call and its result."""

Mode = Literal["native", "prompted"]
FillerPlace = Literal["history", "system"]
Ending = Literal["exited", "crashed", "out-of-time"]

OWN_FILLER = "suite"
"""The kind of filler that a suite brings with it."""

Status = Literal[
    "passed", "failed", "cut", "timeout", "error", "undelivered", "unchecked", "running"
]
"""Only the first two are scored. `running` is a task that was interrupted between its steps."""

WINDOW_CHANGED, READ_IN_PART = "the window changed", "the server read"
"""How the reason begins for an `undelivered` attempt that did get a reply."""


class ProbeSettings(Struct, frozen=True, kw_only=True):
    """The user's choices. In a plan, `samples`, `temperature` and `max_tokens` are filled in."""

    depths: tuple[str, ...] = ()
    """As typed: `2000`, `8k` or `75%`. With none, a ladder up to the window."""
    require_depth: int | None = None
    cases: int | None = None
    samples: int | None = None
    temperature: float | None = None
    think: bool | str | None = None
    max_tokens: int | None = None
    num_ctx: int | None = None
    timeout: float = 1800
    mode: Mode = "native"
    filler: str = "prose"
    """A kind of filler, or a file."""
    filler_in: FillerPlace = "history"
    seed: int = 0
    stop_early: bool = True
    guarded: bool = False
    quick: bool | UnsetType = UNSET
    """Search the depths by halving. Unset, it is left out of the key by which a run resumes."""


class Subject(Struct, frozen=True, kw_only=True):
    """The model, as its server ran it."""

    model: str
    digest: str
    server: str
    """Its kind, such as `Ollama`."""
    upstream: str
    """Empty for an engine that Leadline started."""
    window: int
    trained_window: int | None = None
    exact: bool = True
    """Whether prompts were sized with the model's own tokenizer."""
    kv_cache: str | None = None
    """The KV cache's type in effect. None where the server doesn't tell."""
    kv_cache_asked: str | None = None
    kv_bytes: int | None = None
    memory_bytes: int | None = None
    """All that the server loaded for the model, KV cache included."""


class Passage(Struct, frozen=True, array_like=True, omit_defaults=True):
    """A piece of filler. In a chat, `answer` is the assistant's turn."""

    text: str
    answer: str = ""
    turns: tuple[Turn, ...] = ()
    """In a suite's own filler, the turns that begin here. `text` carries on the latest turn."""


class Rung(Struct, frozen=True):
    """One depth."""

    depth: int
    passages: list[int]
    """For each of the plan's cases, how many of the filler's passages pad it."""


class Sheet(Struct, frozen=True):
    """Facts that are planted together, for these cases."""

    cases: frozenset[str]
    facts: dict[str, float]
    """Each with its place, from 0 at the filler's start to 1 at its end."""


class CaseSize(Struct, frozen=True, array_like=True):
    """The tokens of a case's prompt with no filler."""

    head: int
    """Cases with one number here have the same system text, tools and facts."""
    shared: int
    own: int


class RunPlan(Struct, frozen=True, kw_only=True):
    """Enough to rebuild every prompt."""

    subject: Subject
    settings: ProbeSettings
    suite: Suite
    """With only the chosen cases, in the order in which they are asked."""
    rungs: list[Rung]
    """The baseline, then each depth from the shallowest."""
    filler: list[Passage] = []
    sheets: list[Sheet] = []
    scale: float = 1
    """The server's tokens for each one counted here, where the tokenizer is out of reach."""
    notes: list[str] = []
    sizes: list[CaseSize] = []

    def facts_of(self, case: str) -> dict[str, float]:
        """All the facts in a case's prompts, with their places."""
        return next((sheet.facts for sheet in self.sheets if case in sheet.cases), {})


class Step(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One request's reply. Only a task in a world has more than one."""

    text: str = ""
    thinking: str = ""
    calls: tuple[ToolCall, ...] = ()
    """Those that the server parsed. Prompted calls are in `text`."""
    cut: bool = False
    seconds: float = 0
    usage: Usage | None = None
    sent_tokens: int = 0
    """Leadline's own count of the prompt that it sent."""
    window: int = 0
    """What the server had allocated."""
    flags: tuple[Flag, ...] = ()
    """From the guard's receipt."""
    results: tuple[str, ...] = ()
    """In a real world, what each call returned."""
    unmet: tuple[str, ...] = ()
    """In a real world, the goals that weren't met after this step."""
    damage: tuple[str, ...] = ()
    """In a real world, the changes that no goal asked for."""
    ending: Ending | None = None
    """How an outside agent's process ended. Its whole attempt is one step."""


class Attempt(Struct, frozen=True, kw_only=True, omit_defaults=True):
    case: str
    depth: int
    sample: int = 0
    guard_limit: int | None = None
    """The safe depth that the guard kept this attempt inside. None if it was unguarded."""
    recall_tokens: int | None = None
    """The most that the guard could quote. None is its default."""
    trial: bool = False
    """It was asked only to choose how much to quote."""
    status: Status
    kind: str = ""
    """`ok`, the name of the failure, or else the status."""
    reason: str = ""
    steps: list[Step] = []
    fresh_load: bool = False
    """It was the first request after the model was unloaded or its server started."""

    @property
    def guarded(self) -> bool:
        return self.guard_limit is not None

    @property
    def scored(self) -> bool:
        return self.status in ("passed", "failed")

    @property
    def unanswered(self) -> bool:
        """Whether its last request got no reply, and so has no entry in `steps`."""
        replied = self.reason.startswith((WINDOW_CHANGED, READ_IN_PART))
        return self.status in ("timeout", "error", "undelivered") and not replied

    @property
    def passed(self) -> bool:
        return self.status == "passed"
