"""The account of what Leadline did to one request. It holds no prompt text."""

from typing import Literal

from msgspec import Struct


class Flag(Struct, frozen=True):
    """Something that the caller should know: a stable code and a sentence."""

    code: str
    message: str


class Check(Struct, frozen=True):
    """The judge's verdict on one attempt at a reply. The reason may quote the reply."""

    verdict: str
    reason: str = ""


class Section(Struct, frozen=True):
    """One part of a compacted prompt, and the messages that it holds or draws on.

    An evicted message that a section lists was logged, if that is the `work_log`, and else
    recalled, in whole or in part.
    """

    name: str
    why: str
    tokens: int
    messages: list[tuple[int, int]]
    """The first and last index of each run."""


class Reading(Struct, frozen=True):
    """What became of a document that was longer than the window."""

    way: Literal["joined", "merged", "excerpt"]
    document_tokens: int
    share: float
    """How much of the document the model was shown, from 0 to 1."""
    parts: int = 1
    calls: int = 1
    largest_prompt: int = 0
    """The tokens of the largest call. A reading's `forwarded_tokens` is the sum over them all."""


class Receipt(Struct, kw_only=True):
    """`original - evicted + recalled + marker = forwarded`, always."""

    request_id: str = ""
    compacted: bool = False
    window: int
    budget: int
    original_tokens: int
    forwarded_tokens: int
    head_tokens: int = 0
    """The part of `forwarded_tokens` that is opening system text and tools. It is never cut."""
    evicted_tokens: int = 0
    recalled_tokens: int = 0
    marker_tokens: int = 0
    """Leadline's own words: the marker, stubs, gap notes and the fences around recalled text."""
    exact: bool
    evicted_messages: list[tuple[int, int]] = []
    """The first and last index of each run of the request's messages that went whole."""
    shrunk_messages: list[int] = []
    """Messages that were forwarded in part."""
    sections: list[Section] = []
    """The parts of a compacted prompt."""
    reading: Reading | None = None
    flags: list[Flag] = []
    checks: list[Check] = []
    """One for each attempt, where the request declares or expects something of its reply."""

    @property
    def noteworthy(self) -> bool:
        """Whether the reply's body carries this receipt."""
        return self.compacted or bool(self.flags)
