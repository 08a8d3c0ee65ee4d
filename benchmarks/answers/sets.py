"""The sets of cases, by name."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.answers import chats, next_call
from benchmarks.answers.trial import Case

WINDOWS = {"next-call": next_call.WINDOW, "locomo": chats.WINDOW, "beam": chats.WINDOW}


def grouped(
    name: str, data: Path, seed: int, groups: Sequence[str] = (), first: int | None = None
) -> dict[str, list[Case]]:
    """The `first` cases of each of the `groups`. By default, all of all."""
    cases = {
        "next-call": next_call.cases(seed),
        "locomo": chats.from_locomo(data, seed),
        "beam": chats.from_beam(data),
    }[name]
    found: dict[str, list[Case]] = {}
    for case in cases:
        found.setdefault(case.group, []).append(case)
    return {group: found[group][:first] for group in groups or found}
