"""What a call does to its subject, and the effects that a patch spells out."""

import re
from typing import Literal

from msgspec import Struct

from leadline.fit.lines import clipped

_PATCHED_FILE = re.compile(
    r"^(?:\*\*\* (Update|Add|Delete) File: |\+\+\+ (?:b/)?)(\S+).*\n?", re.MULTILINE
)
_SEARCH_AND_REPLACE = re.compile(r"^[<-]{5,} SEARCH\n|^={5,}\n|^[>+]{5,} REPLACE$", re.MULTILINE)
_DIFFERENCE_CHARACTERS = 70
_MOST_COMPARED_LINES = 300


class Effect(Struct, frozen=True, gc=False):
    kind: Literal["search", "read", "write", "edit", "change", "replace"]
    """A `read`'s result is the subject's text, and a `search`'s only tells of it. A `write` gives
    the whole text, and an `edit` swaps `old` for `new`. A `change` alters a part in a way that
    only its call tells, and after a `replace` nothing is known of the text."""
    subject: str
    old: str = ""
    new: str = ""
    whole: bool = False
    first_line: int = 1

    @property
    def alters(self) -> bool:
        return self.kind not in ("search", "read")

    def removed(self) -> list[str]:
        """The lines that an edit took out."""
        kept = {line.strip() for line in self.new.split("\n")}
        return [line for line in map(str.strip, self.old.split("\n")) if line and line not in kept]

    def difference(self) -> tuple[str, str]:
        """The start of what an edit took out, and of what it put in."""
        old, new = (text.split("\n")[:_MOST_COMPARED_LINES] for text in (self.old, self.new))
        same = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), None)
        skip = min(len(old), len(new)) - 1 if same is None else same
        return (
            clipped("\n".join(old[skip:]), _DIFFERENCE_CHARACTERS),
            clipped("\n".join(new[skip:]), _DIFFERENCE_CHARACTERS),
        )


def patch_effects(text: str, subject: str = "") -> list[Effect]:
    """The edits in a unified diff, a `*** Begin Patch`, or SEARCH and REPLACE blocks."""
    if subject and " SEARCH\n" in text:
        parts = _SEARCH_AND_REPLACE.split(text)
        pairs = zip(parts[1::3], parts[2::3], strict=False)
        return [Effect("edit", subject, old.rstrip("\n"), new.rstrip("\n")) for old, new in pairs]
    if not text.lstrip().startswith(("*** Begin Patch", "--- ", "diff ")):
        return []
    parts, effects = _PATCHED_FILE.split(text), []
    for verb, path, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        hunks = [_sides(hunk) for hunk in re.split(r"(?m)^@@.*\n", body)]
        if verb == "Add":
            effects.append(Effect("write", path, new=hunks[0][1], whole=True))
        else:
            edits = [Effect("edit", path, old, new) for old, new in hunks if old and old != new]
            effects += edits or [Effect("replace", path)]
    return effects


def _sides(hunk: str) -> tuple[str, str]:
    lines = [line for line in hunk.split("\n") if not line.startswith("--- ")]
    old, new = ([line[1:] for line in lines if line.startswith((" ", mark))] for mark in "-+")
    return "\n".join(old), "\n".join(new)
