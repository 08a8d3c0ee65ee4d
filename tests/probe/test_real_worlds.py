"""Worlds that are folders and databases: behind a real MCP server, and for an outside agent."""

import json
import os
import shutil
import sys
from pathlib import Path

import psutil
import pytest

from leadline.conversation import BadRequest
from leadline.probe.real.state import fresh_place
from leadline.probe.records import Step
from leadline.probe.suites import load_suite
from tests.support.probing import leadline, probe, stored
from tests.support.simulated import oracle, simulate

SERVER = [sys.executable, str(Path(__file__).parent / "worlds" / "server.py"), "{database}"]
FILES = {
    "files": {"notes/a.txt": "old", "keep.txt": "mine"},
    "goal": {"notes/a.txt": {"equals": "new"}},
}
DATABASE = {
    "database": "CREATE TABLE stock (n); INSERT INTO stock VALUES (1); CREATE TABLE other (x);",
    "goal": {"SELECT n FROM stock": {"rows": [[2]]}},
}


def suite_of(folder, world):
    (path := folder / "tasks.json").write_text(json.dumps({"prompt": "Do it.", "world": world}))
    return path


def run_on(path, model, *arguments):
    with simulate(model) as server:
        result = probe(server, "--suite", path, "--depths", 4000, "--allow-programs", *arguments)
    return stored(result["run"]), server.asks


@pytest.mark.server
def test_a_model_passes_on_a_real_server_and_a_mere_claim_fails_in_a_fresh_world(tmp_path):
    solution = [
        {"name": "query", "arguments": {"sql": "UPDATE stock SET n = n + 1"}},
        {"name": "write", "arguments": {"path": "/world/notes/a.txt", "text": "new"}},
    ]
    goal = FILES["goal"] | DATABASE["goal"]
    path = suite_of(
        tmp_path, FILES | DATABASE | {"server": SERVER, "solution": solution, "goal": goal}
    )
    able = oracle(load_suite(str(path)))
    run, asks = run_on(path, lambda ask: able(ask) if ask.tokens < 3000 else "Done!")
    assert [attempt.kind for attempt in run.attempts] == ["ok", "early-completion"]
    assert "SELECT n FROM stock gives [[1]]" in run.attempts[1].reason
    assert run.request(run.attempts[0], 2).messages[-1].text == "Wrote /world/notes/a.txt"
    assert [tool["function"]["name"] for tool in asks[-1].body["tools"]] == ["query", "write"]
    assert leadline("runs", "regrade", 1).stderr.startswith("0 of 2")
    assert leadline("report", "-o", tmp_path / "report.html").exit_code == 0


@pytest.mark.server
@pytest.mark.skipif(not shutil.which("mcp-server-filesystem"), reason="it isn't on the PATH")
def test_the_official_filesystem_server(tmp_path):
    solution = [{"name": "write_file", "arguments": {"path": "notes/a.txt", "content": "new"}}]
    world = FILES | {"server": ["mcp-server-filesystem", "{folder}"], "solution": solution}
    path = suite_of(tmp_path, world)
    assert leadline("suite", "check", path, "--allow-programs").exit_code == 0
    able = oracle(load_suite(str(path)))
    run, _ = run_on(path, lambda ask: "Done!" if "Here are some notes" in ask.prompt else able(ask))
    assert [attempt.kind for attempt in run.attempts] == ["ok", "early-completion"]


def test_a_suite_starts_nothing_unless_it_is_allowed_to(tmp_path):
    touch = f"open({str(tmp_path / 'started')!r}, 'w'); raise SystemExit('no such thing')"
    path = suite_of(tmp_path, FILES | {"server": [sys.executable, "-c", touch]})
    with simulate(str) as server:
        for command in (
            ["suite", "check", path],
            ["probe", "--upstream", server.url, "--suite", path, "--dry-run"],
            ["grade", path, "--", sys.executable],
        ):
            result = leadline(*command)
            assert (result.exit_code, "--allow-programs" in result.stderr) == (2, True)
    assert not (tmp_path / "started").exists()
    assert "no such thing" in leadline("suite", "check", path, "--allow-programs").stderr


@pytest.mark.parametrize(
    ("world", "words"),
    [
        (FILES | {"files": {"../out.txt": ""}}, "inside the world's folder"),
        (FILES | {"goal": {"/etc/name": {}}}, "inside the world's folder"),
        (FILES | {"files": ".."}, "outside the suite's folder"),
        (FILES | {"goal": {"a": {"holds": "b"}}}, "`holds`"),
        (FILES | {"goal": DATABASE["goal"]}, "needs a `database`"),
        (DATABASE | {"database": "ATTACH 'other.db' AS other"}, "attached"),
    ],
)
def test_a_world_stays_in_its_folder(tmp_path, world, words):
    with pytest.raises(BadRequest, match=words):
        load_suite(str(suite_of(tmp_path, world)))


def test_seeds_come_from_disk_and_other_changes_are_damage(tmp_path):
    (tmp_path / "seed").mkdir()
    (tmp_path / "seed" / "keep.txt").write_text("mine")
    (tmp_path / "seed.sql").write_text(DATABASE["database"])
    world = DATABASE | {"files": "seed", "database": "seed.sql"}
    with fresh_place(load_suite(str(suite_of(tmp_path, world))).cases[0].world) as place:
        assert place.inspected(Step()).damage == ()
        for name in ("keep.txt", "world.db"):
            (place.folder / name).unlink()
        damage = place.inspected(Step()).damage
    assert damage == ("keep.txt was changed or removed", "the table other was changed")
    assert not place.folder.exists()


DO = "open('notes/a.txt', 'w').write('new')"


def grade(path, code, *options):
    result = leadline(
        "grade", path, "--json", *options, "--", sys.executable, "-Sc", code, "{here}"
    )
    return result.exit_code, json.loads(result.stdout)["baseline"]


@pytest.mark.parametrize(
    ("code", "status", "failures"),
    [
        (f"assert input() == 'Do it.'; {DO}", 0, {}),
        ("print('Done')", 10, {"early-completion": 1}),
        (f"{DO}; open('keep.txt', 'w')", 10, {"wrong-arguments": 1}),
        ("1 / 0", 10, {"crashed": 1}),
    ],
)
def test_an_agent_is_graded_on_what_it_leaves(tmp_path, code, status, failures):
    found, result = grade(suite_of(tmp_path, FILES), code, "-k", 1)
    assert (found, result["failures"]) == (status, failures)


def test_the_agent_can_be_leadline_itself(tmp_path):
    """Its commands refuse any variable with their prefix that they don't know."""
    grade(suite_of(tmp_path, FILES), "import os; print(*os.environ)", "-k", 1)
    added = set(stored(1).attempts[0].steps[0].text.split()) - set(os.environ)
    assert {"TASK_PROMPT", "TASK_FOLDER"} <= added
    assert not any(name.startswith("LEADLINE_") for name in added)


def test_an_agent_that_passes_once_in_two(tmp_path):
    once = f"open({str(tmp_path / 'once')!r}, 'x'); {DO}"
    status, result = grade(suite_of(tmp_path, FILES), once, "-k", 2)
    assert (status, result["pass_k"]) == (11, [0.5, 0])
    assert "pass^2 is 0%" in leadline("runs", "show", 1).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands over orphaned daemons")
def test_no_process_outlives_an_attempt(tmp_path):
    daemon = "import subprocess as s; print(s.Popen(['sleep', '99'], start_new_session=True).pid)"
    grade(suite_of(tmp_path, FILES), daemon, "-k", 1)
    assert not psutil.pid_exists(int(stored(1).attempts[0].steps[0].text))
    _, result = grade(
        suite_of(tmp_path, FILES), "import time; time.sleep(99)", "-k", 1, "--timeout", 0.3
    )
    assert result["failures"] == {"out-of-time": 1}


def test_the_manuals_world_is_read_and_needs_work(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "own-work.md").read_text("utf-8")
    (tmp_path / "tasks.yaml").write_text(page.split("```yaml")[1].partition("```")[0])
    with fresh_place(load_suite(str(tmp_path / "tasks.yaml")).cases[0].world) as place:
        assert len(place.inspected(Step()).unmet) == 3
