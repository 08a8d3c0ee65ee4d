"""Turns raw replies into an attempt's status. It needs no model, so stored runs can be regraded."""

from collections.abc import Container, Iterable

from msgspec.structs import replace

from leadline.conversation import Reply, ToolCall
from leadline.judge import calls_in_text, judge
from leadline.probe.cases import Case, Suite
from leadline.probe.records import BASELINE, Attempt, Mode, RunPlan, Status, Step
from leadline.probe.world import Grade, Play, grade_real


def calls_of(step: Step, mode: Mode, case: Case) -> tuple[ToolCall, ...]:
    wants_calls = case.expect is None or case.expect.calls is not None
    return calls_in_text(step.text) if mode == "prompted" and wants_calls else step.calls


def graded(attempt: Attempt, suite: Suite, case: Case, mode: Mode) -> Attempt:
    if attempt.status in ("timeout", "error", "undelivered"):
        return attempt
    if attempt.steps and attempt.steps[-1].cut:
        return unscored(attempt, "cut", "the reply reached the output cap or the window's end")
    grade = grade_steps(attempt.steps, suite, case, mode)
    if grade is None:
        return unscored(attempt, "running", "the task is unfinished")
    if grade.kind == "unchecked":
        return unscored(attempt, "unchecked", grade.reason)
    status: Status = "passed" if grade.kind == "ok" else "failed"
    return replace(attempt, status=status, kind=grade.kind, reason=grade.reason)


def with_runaway(attempt: Attempt, plan: RunPlan, ended: Container[str]) -> Attempt:
    """A reply that runs to the output cap at depth has failed, if its case is one of those that
    `ended` at the baseline. A reply that met the window's end first stays unscored."""
    if attempt.status != "cut" or attempt.depth == BASELINE or attempt.case not in ended:
        return attempt
    cap, last = plan.settings.max_tokens or 0, attempt.steps[-1]
    if last.sent_tokens + cap > last.window:
        return attempt
    reason = f"the reply ran to the cap of {cap:,} tokens, and with no filler it didn't"
    return replace(attempt, status="failed", kind="runaway", reason=reason)


def ended_at_baseline(attempts: Iterable[Attempt]) -> set[str]:
    """The cases that got a whole reply with no filler."""
    return {attempt.case for attempt in attempts if attempt.depth == BASELINE and attempt.scored}


def unscored(attempt: Attempt, status: Status, reason: str) -> Attempt:
    return replace(attempt, status=status, kind=status, reason=reason)


def grade_steps(steps: list[Step], suite: Suite, case: Case, mode: Mode) -> Grade | None:
    """None if the model has more to do."""
    if case.world and case.world.real:
        return grade_real(case.world, [(step, calls_of(step, mode, case)) for step in steps])
    if case.world:
        play = Play(case.world, suite.tools_of(case))
        for step in steps:
            play.step(step.text, calls_of(step, mode, case))
        return play.grade
    if not steps or not case.expect:
        return None
    verdict = judge(Reply(text=steps[0].text, calls=calls_of(steps[0], mode, case)), case.expect)
    return Grade(verdict.kind, verdict.reason)
