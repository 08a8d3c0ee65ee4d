"""What reports say of the runs of `leadline grade`: an outside agent, with tasks and no depths."""

from leadline.probe.outcome import agent_result
from leadline.probe.records import BASELINE, Attempt
from leadline.report.comparison import Comparison, Contender
from leadline.report.ranking import Ranking, scores_at
from leadline.report.tables import Cell, Table
from leadline.report.text import duration, line, percent
from leadline.report.wording import GAPS


def advice(comparison: Comparison) -> list[str]:
    """A title, and then at least one more sentence."""
    first, *others = comparison.contenders
    results = [line(agent_result(contender.summary)) for contender in comparison.contenders]
    if not others:
        return [*results, "Each attempt is graded on the files and data that the agent left."]
    level = comparison.level_of(first, BASELINE)
    scores = scores_at(level)
    if len(scores) < 2:
        return ["Too few of these agents have a score to compare them.", *results]
    best, second, *_ = scores
    gap = Ranking(comparison).gap(level, best, second)
    title = f"{best.label} does best" if gap == "clear" else "No agent is shown to do best"
    lead = (
        f"{best.label} passes {percent(scores[best])} and {second.label} "
        f"{percent(scores[second])}, a difference {GAPS[gap]}."
    )
    return [f"{title} on {comparison.suite}.", lead, *results]


def attempts_by_task(contender: Contender) -> dict[str, list[Attempt]]:
    found: dict[str, list[Attempt]] = {case.id: [] for case in contender.run.plan.suite.cases}
    for attempt in contender.attempts[BASELINE]:
        found[attempt.case].append(attempt)
    return found


def failures_of(attempts: list[Attempt]) -> str:
    """Each way in which these attempts failed, once."""
    return line("; ".join(dict.fromkeys(f"{a.kind}: {a.reason}" for a in attempts if not a.passed)))


def tasks(contender: Contender) -> Table:
    rows: list[list[Cell | str]] = []
    for task, own in attempts_by_task(contender).items():
        passed = sum(attempt.passed for attempt in own)
        tone = "" if not own else "held" if passed == len(own) else "degraded"
        slowest = max((step.seconds for attempt in own for step in attempt.steps), default=None)
        tally = Cell(f"{passed} of {len(own)}", tone=tone)
        rows.append([line(task), tally, duration(slowest), failures_of(own)])
    return Table("Tasks", ["Task", "Passed", "Slowest", "Failures"], rows)
