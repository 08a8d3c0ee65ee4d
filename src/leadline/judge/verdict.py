"""What the judge says of one reply."""

import json
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Kind = Literal[
    "ok",
    "unchecked",
    "empty",
    "wrong-answer",
    "broken",
    "prose",
    "no-input",
    "wrong-shape",
    "unwanted-card",
    "wrong-tool",
    "wrong-arguments",
    "malformed-call",
    "missing-call",
    "unwanted-call",
]


class Verdict(Struct, frozen=True):
    kind: Kind
    reason: str = ""
    """One sentence, fit to show to the model. It may quote the reply."""

    @property
    def ok(self) -> bool:
        return self.kind == "ok"

    @property
    def failed(self) -> bool:
        """An `unchecked` reply is neither ok nor failed."""
        return self.kind not in ("ok", "unchecked")


OK = Verdict("ok")


def first_failure(verdicts: Iterable[Verdict]) -> Verdict:
    """The first failure, else the first check that couldn't be made, else ok."""
    found = OK
    for verdict in verdicts:
        if verdict.failed:
            return verdict
        if found.ok:
            found = verdict
    return found


def quote(value: object) -> str:
    """A value as it stands in a reason."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else text[:77] + "..."
