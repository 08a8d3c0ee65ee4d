"""Each check ends in findings, a pass, or the reason that it couldn't be made."""

from typing import Literal

from msgspec import Struct

from leadline.conversation import Json

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")
"""Text or settings lost in silence; something that costs replies or speed; worth knowing."""


class Finding(Struct, frozen=True):
    id: str
    severity: Severity
    summary: str
    evidence: Json
    fix: str


class Passed(Struct, frozen=True):
    check: str
    summary: str
    evidence: Json = {}


class Unchecked(Struct, frozen=True):
    check: str
    reason: str


Outcome = Finding | Passed | Unchecked


class Windows(Struct, frozen=True, kw_only=True):
    asked: int | None
    asked_by: str
    allocated: int
    trained: int | None


class Report(Struct, frozen=True, kw_only=True):
    server: str
    url: str
    model: str
    window: Windows
    findings: list[Finding]
    """The most severe first."""
    passed: list[Passed]
    unchecked: list[Unchecked]
