"""The report as JUnit XML: a suite for each run and a test for each depth.

A case is no test: a good model fails some, and only their sum says whether a depth held.
"""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from leadline.probe.outcome import shortfall
from leadline.probe.summary import Depth
from leadline.report import agents, tables
from leadline.report.comparison import Comparison, Contender
from leadline.report.headline import headline
from leadline.report.text import line, p_value, percent, spelled_reply, tally

LOSSES = 50


def render(comparisons: Sequence[Comparison]) -> str:
    root = Element("testsuites", name="leadline")
    for comparison in comparisons:
        advice = headline(comparison)
        for contender in comparison.contenders:
            suite = _suite(root, f"{comparison.suite}: {contender.label}", contender)
            lines = [
                advice.title,
                advice.lead,
                *advice.remarks,
                tables.facts(contender),
                *tables.notes(contender),
            ]
            SubElement(suite, "system-out").text = "\n".join(lines)
    for element in (root, *root):
        for total, tag in {
            "tests": "testcase",
            "failures": "failure",
            "skipped": "skipped",
        }.items():
            element.set(total, str(len(list(element.iter(tag)))))
        element.set("errors", "0")
        element.set("time", f"{sum(float(t.get('time', 0)) for t in element.iter('testcase')):.3f}")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _suite(root: Element, name: str, contender: Contender) -> Element:
    summary, suite = contender.summary, SubElement(root, "testsuite", name=name)
    properties = SubElement(suite, "properties")
    for field in ("run", "model", "server", "window", "kv_cache", "safe_tokens", "verdict"):
        SubElement(
            properties, "property", name=field, value=line(str(getattr(summary, field) or ""))
        )
    required = summary.settings.require_depth
    if required:
        test = SubElement(suite, "testcase", classname=name, name=f"required {required:,} tokens")
        if missed := shortfall(summary):
            SubElement(test, "failure", type="required-depth", message=line(missed))
    if not summary.depths:
        _add_tasks(suite, name, contender)
    for depth in summary.depths:
        seconds = sum(s.seconds for a in contender.attempts[depth.tokens] for s in a.steps)
        test = SubElement(suite, "testcase", classname=name, name=f"holds {depth.tokens:,} tokens")
        test.set("time", f"{seconds:.3f}")
        message = _message(contender, depth)
        # As for the probe's exit status, what happens beyond a required depth doesn't count.
        if depth.verdict == "degraded" and (not required or depth.tokens <= required):
            failure = SubElement(test, "failure", type="degraded", message=message)
            failure.text = _losses(contender, depth)
        elif depth.verdict != "held":
            SubElement(test, "skipped", message=message)
    return suite


def _add_tasks(suite: Element, name: str, contender: Contender) -> None:
    """An outside agent's task is a test, which fails if any attempt did."""
    for task, own in agents.attempts_by_task(contender).items():
        test = SubElement(suite, "testcase", classname=name, name=line(task))
        test.set("time", f"{sum(step.seconds for a in own for step in a.steps):.3f}")
        if failed := sum(not attempt.passed for attempt in own):
            message = f"{failed} of {len(own)} attempts failed"
            SubElement(test, "failure", type="task", message=message).text = agents.failures_of(own)
        elif not own:
            SubElement(test, "skipped", message="not attempted")


def _message(contender: Contender, depth: Depth) -> str:
    baseline = percent(contender.summary.baseline.score)
    return (
        f"{depth.verdict}: {percent(depth.score)} against {baseline} "
        f"with no filler; of {depth.cases:,} cases {depth.lost} lost and {depth.gained} gained "
        f"(p {p_value(depth.p_value)})"
    )


def _losses(contender: Contender, depth: Depth) -> str:
    losses = contender.losses(depth.tokens)
    lines = [
        line(f"{a.case}: {a.kind}: {a.reason} Reply: {line(spelled_reply(a.steps[-1]), 200)}")
        for a in losses[:LOSSES]
    ]
    more = [f"And {len(losses) - LOSSES:,} more."] if losses[LOSSES:] else []
    return "\n".join([f"Failures: {tally(depth.failures)}.", *lines, *more])
