"""The report as CSV: a row for each attempt, beside its run's and its depth's conclusions."""

import csv
import io
from collections.abc import Iterator, Sequence

from leadline.conversation.visible import visible
from leadline.probe.records import Attempt
from leadline.probe.summary import Depth
from leadline.report.comparison import Comparison, Contender
from leadline.report.text import spelled_reply

COLUMNS = (
    *("run", "model", "suite", "kv_cache", "window", "safe_tokens"),
    *("depth", "guarded", "depth_score", "depth_low", "depth_high", "depth_verdict"),
    *("case", "sample", "status", "kind", "reason", "steps", "prompt_tokens", "reply_tokens"),
    *("seconds", "prefill_seconds", "decode_seconds", "question", "reply"),
)


def render(comparisons: Sequence[Comparison]) -> str:
    sheet = io.StringIO()
    sheet.write("\ufeff")  # Without it, Excel reads UTF-8 as the local code page.
    writer = csv.writer(sheet, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(COLUMNS)
    for contender in (
        contender for comparison in comparisons for contender in comparison.contenders
    ):
        for attempt in contender.run.attempts:
            if attempt.status != "running":
                writer.writerow(map(_cell, _row(contender, attempt)))
    return sheet.getvalue()


def _row(contender: Contender, attempt: Attempt) -> Iterator[object]:
    run, steps = contender.summary, attempt.steps
    result, verdict = contender.results[attempt.depth], "baseline"
    if isinstance(result, Depth):
        verdict = "" if attempt.guarded else result.verdict
        result = result.guarded if attempt.guarded and result.guarded else result
    usages = [step.usage for step in steps if step.usage]
    yield from (run.run, run.model, run.suite, run.kv_cache, run.window, run.safe_tokens)
    yield from (attempt.depth, int(attempt.guarded), result.score, *result.interval, verdict)
    yield from (attempt.case, attempt.sample + 1, attempt.status, attempt.kind, attempt.reason)
    yield from (len(steps), usages[0].prompt_tokens if usages else None)
    yield sum(usage.reply_tokens for usage in usages) if usages else None
    yield sum(step.seconds for step in steps)
    yield sum(usage.prefill_seconds or 0 for usage in usages) or None
    yield sum(usage.decode_seconds or 0 for usage in usages) or None
    yield from (contender.run.case(attempt).prompt, "\n".join(map(spelled_reply, steps)))


def _cell(value: object) -> object:
    if isinstance(value, float):
        return round(value, 4)
    if not isinstance(value, str):
        return value
    text = visible(value)
    return (
        f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) or text[:1] == "\t" else text
    )
