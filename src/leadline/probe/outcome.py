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


def agent_result(summary: Summary) -> str:
    """A sentence on a run of `leadline grade`."""
    baseline, k = summary.baseline, summary.settings.samples or 1
    if baseline.score is None:
        return f"{summary.model} has made no attempt yet."
    chance = f", and pass^{k} is {baseline.pass_k[-1]:.0%}" if len(baseline.pass_k) == k else ""
    never = " At least one task failed every time." if summary.verdict == "degraded" else ""
    passed = f"{summary.model} passed {baseline.score:.0%} of its attempts at {summary.suite}"
    return f"{passed}{chance}.{never}"


def _verdict(summary: Summary) -> str:
    if not summary.settings.require_depth:
        return summary.verdict
    if not shortfall(summary):
        return "held"
    return "degraded" if summary.verdict == "degraded" else "undecided"
