"""The measures pass what a model could read, and fail what it couldn't."""

import json

import pytest

from benchmarks import baselines, beam
from benchmarks.agents.measures import Sent, Tally, checks, replay
from benchmarks.agents.runs import Run
from benchmarks.agents.shell import written_files
from benchmarks.texts import say
from benchmarks.view import View, size


def count(text):
    return len(text.split())


def step(id, result, **arguments):
    call = {"id": id, "function": {"name": "tool", "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": result},
    ]


RUN = Run(
    "run",
    "native",
    [
        say("user", "Fix the sum."),
        *step("1", "  7\tdef add_up():\n  8\t    return 1", path="src/sum.py"),
        *step("2", "Done.", path="notes.md", content="a b c"),
        *step("3", "ERROR: not found", path="src/other.py", old_str="x", new_str="y"),
        *step("4", "Done.", path="src/sum.py", old_str="def add_up():\n  return 1", new_str="n_x"),
    ],
)


def test_a_step_needs_only_what_the_history_held_and_what_succeeded():
    last = RUN.steps[-1]
    assert last.names == ("src/sum.py", "add_up", "return")
    assert last.files == ("notes.md",)
    assert [len(each.edits) for each in RUN.steps] == [0, 0, 0, 1]


def test_the_whole_history_passes_and_a_tail_misses():
    last = RUN.steps[-1]
    assert [check.score for check in checks(last, RUN.messages[: last.index])] == [1, 1, 1, 1]
    missed = [c.measure for c in checks(last, RUN.messages[3 : last.index]) if c.missing]
    assert missed == ["names", "edits", "orders"]


def test_a_failed_step_misses_everything():
    tally = Tally()
    replay(RUN, 1, count, lambda messages: None, tally)
    figures = tally.figures()
    assert [figures[name] for name in ("names", "edits", "files", "orders")] == [0, 0, 0, 0]
    assert figures["failed"] == 4


def test_a_prompt_that_only_grows_is_evaluated_once():
    tally = Tally()
    replay(RUN, 1, count, lambda messages: Sent(messages, range(size(messages, count))), tally)
    assert tally.figures()["prefill"] == 1


def test_text_is_seen_through_escapes_but_not_across_a_cut():
    assert View([say("user", json.dumps('a = "b"\n\tc'))]).shows('a = "b"\n    c')
    assert not View([say("user", "one two [...] four")]).shows("one two three four")


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("cat <<'EOF' > a/b.py\nif x > y.z: pass\nEOF\npython a/b.py", ["a/b.py"]),
        ("sed -i 's/a > b.c/d/' src/e.py && cat f.py", ["src/e.py"]),
        ("sed -n '1,9p' g.py 2>/dev/null", []),
    ],
)
def test_files_that_a_command_writes(command, files):
    assert written_files(command) == files


@pytest.mark.parametrize("fit", [baselines.newest, baselines.masked])
@pytest.mark.parametrize("room", [100, 400, 2000])
def test_baselines_fit_and_keep_the_task_and_whole_steps(fit, room):
    steps = [message for n in range(30) for message in step(str(n), "word " * 100, path="a")]
    kept = fit([say("user", "The task."), *steps], room, count)
    assert room / 2 < size(kept, count) <= room
    assert [message["role"] for message in kept[:3]] == ["user", "assistant", "tool"]
    assert kept[-1]["tool_call_id"] == "29"


def test_a_beam_turn_counts_only_when_whole():
    turn = " ".join(f"w{n}x" for n in range(16))
    question = beam.Question(1, "kind", [], [say("user", turn), say("assistant", "Fine.")], [])
    assert beam.shares(question, [say("user", f"Turn 3: {turn}")]) == [1]
    assert beam.shares(question, [say("user", turn[:40])]) == [0.5]
