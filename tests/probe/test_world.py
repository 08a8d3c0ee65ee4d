import json
from pathlib import Path

import pytest

from leadline.conversation import ToolCall
from leadline.probe.cases import Action, World, tool
from leadline.probe.checking import reference
from leadline.probe.grading import grade_steps
from leadline.probe.records import Step
from leadline.probe.suites import load_suite
from leadline.probe.world import Play

SUITE = load_suite(str(Path(__file__).parent / "worlds" / "incident.yaml"))
CASES = {case.id: case for case in SUITE.cases}
ROLLBACK = CASES["incident-rollback"]
*CALLS, DONE = reference(ROLLBACK)


def call(name, **arguments):
    return Step(calls=(ToolCall(name, json.dumps(arguments)),))


@pytest.mark.parametrize(
    ("steps", "kind"),
    [
        ([*CALLS, DONE], "ok"),
        ([call("search_wiki", query="a"), CALLS[3], *CALLS, Step()], "ok"),
        ([*CALLS[:3], DONE], "early-completion"),
        ([CALLS[0]] * 3, "loop"),
        ([call("search_wiki", query="rollback"), DONE], "wrong-tool"),
        ([call("reboot"), DONE], "wrong-tool"),
        ([*CALLS, call("scale", service="checkout", replicas=9), DONE], "wrong-tool"),
        (
            [*CALLS[:3], call("roll_back", service="checkout", version="v41"), DONE],
            "wrong-arguments",
        ),
        ([*CALLS, call("pause_deploys", service="search"), DONE], "wrong-arguments"),
        ([*CALLS, call("delete_service", service="search")], "forbidden-call"),
        ([Step(text='<tool_call>{"name": "get_incident"')], "malformed-call"),
        ([Step(calls=(ToolCall("get_incident", "{"),)), DONE], "malformed-call"),
        ([Step(text="First I would read the incident.")], "prose"),
        ([CALLS[0], Step()], "empty"),
        ([call("get_incident", incident=f"X{n}") for n in range(12)], "out-of-steps"),
    ],
)
def test_each_ending_has_its_name(steps, kind):
    assert grade_steps(steps[:-1], SUITE, ROLLBACK, "native") is None
    assert grade_steps(steps, SUITE, ROLLBACK, "native").kind == kind


def test_a_busy_tool_must_be_tried_again():
    case = CASES["incident-busy-rollback"]
    steps = reference(case)
    assert steps[3] == steps[4]
    assert grade_steps(steps[:4] + steps[5:], SUITE, case, "native").kind == "early-completion"


def test_no_task_passes_without_its_last_call():
    suite = load_suite("agent")
    for case in suite.cases:
        assert grade_steps([*reference(case)[:-2], DONE], suite, case, "native").kind != "ok"


def test_each_built_in_task_can_be_solved_from_what_it_shows():
    suite = load_suite("agent")
    for case in suite.cases:
        play, seen = Play(case.world, suite.tools), case.prompt
        for step in reference(case)[:-1]:
            texts = [v for v in step.calls[0].argument_object().values() if isinstance(v, str)]
            assert all(text in seen for text in texts), case.id
            seen += play.step("", step.calls)[0]


def test_hidden_fields_stay_hidden():
    world = World({}, {"user": {"account": "locked", "_badge": "B-5512"}}, {"get": Action("user")})
    [result] = Play(world, [tool("get", "")]).step("", call("get").calls)
    assert "locked" in result
    assert "B-5512" not in result
