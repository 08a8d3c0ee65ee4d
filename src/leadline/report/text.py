"""How figures and other people's text are spelled in every format."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from leadline.conversation import ToolCall
from leadline.conversation.visible import visible

MISSING = "-"


class Turn(Protocol):
    """A message, or a step of a probe's attempt."""

    @property
    def text(self) -> str: ...
    @property
    def calls(self) -> Sequence[ToolCall]: ...


def line(text: str, most: int | None = None) -> str:
    """Visible and on one line. A longer text loses its middle."""
    text = " ".join(visible(text).split())
    if most is None or len(text) <= most:
        return text
    end = (most - 3) // 2
    return f"{text[: most - 3 - end]}...{text[-end:]}"


def spelled_reply(turn: Turn) -> str:
    """Its text, then its calls with their arguments as the model wrote them."""
    calls = (f"{call.name}({call.arguments})" for call in turn.calls)
    return "\n".join(filter(None, (turn.text, *calls)))


def percent(share: float | None) -> str:
    """Only a perfect score is `100%`."""
    return MISSING if share is None else f"{share if share >= 1 else min(share, 0.99):.0%}"


def number(count: float | None) -> str:
    return MISSING if count is None else f"{count:,.0f}"


def brief(tokens: int) -> str:
    """For an axis: `950`, `7.5k`, `32k`."""
    if tokens < 1000:
        return str(tokens)
    return f"{round(tokens / 1000, 1 if tokens < 100_000 else None):g}k"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return MISSING
    if seconds < 1:
        return f"{seconds * 1000:.{int(seconds < 0.01)}f} ms"
    if seconds < 100:
        return f"{seconds:.{2 if seconds < 10 else 0}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.2g}"


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{kind} {count:,}" for kind, count in counts.items())


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
