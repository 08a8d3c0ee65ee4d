"""The exit status of `leadline probe`."""

from collections.abc import Sequence

from leadline.probe.summary import Summary

USAGE, UNREACHABLE = 2, 3
STATUSES = {"held": 0, "degraded": 10, "undecided": 11}


def exit_status(summaries: Sequence[Summary]) -> int:
    """Of the worst run. With a required depth, what happens beyond it doesn't count."""
    verdicts = {_verdict(summary) for summary in summaries}
    return STATUSES[next((v for v in ("degraded", "undecided") if v in verdicts), "held")]


def shortfall(summary: Summary) -> str:
    """A sentence if the required depth wasn't shown to hold."""
    required, safe = summary.settings.require_depth, summary.safe_tokens
    if not required or (safe or 0) >= required:
        return ""
    why = f"its safe depth is {safe:,}" if safe else summary.reason
    return f"{summary.model} isn't shown to hold {required:,} tokens: {why}."


def _verdict(summary: Summary) -> str:
    if not summary.settings.require_depth:
        return summary.verdict
    if not shortfall(summary):
        return "held"
    return "degraded" if summary.verdict == "degraded" else "undecided"
