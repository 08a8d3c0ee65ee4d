import csv
import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from PIL import Image

from leadline.cli import main
from leadline.conversation import BadRequest
from leadline.probe.stored import load_run
from leadline.report import run_page
from leadline.store.runs import Runs
from tests.report.runs import add_run, quiz

CLIFF = {0: 0.9, 2000: 0.9, 8000: 0.5, 16000: None}
TITLE = "Keep a within 2,000 tokens."


def leadline(*arguments, **options):
    return CliRunner(**options).invoke(main, ["report", *map(str, arguments)])


def test_markdown_holds_every_part(store, report):
    same = {"settings": {"samples": 2}, "suite": quiz(60)}
    f16 = add_run(store, "a", CLIFF, kv_cache="f16", kv_bytes=4 * 10**8, **same)
    worse = {0: 0.95, 2000: 0.5}
    q8 = add_run(store, "a", worse, kv_cache="q8_0", kv_bytes=2 * 10**8, **same)
    ignored = add_run(store, "a", CLIFF, kv_cache="f16", kv_cache_asked="q4_0", **same)
    text = report([f16, q8, ignored], ".md").read_text("utf-8")
    assert text.startswith("# Use a (f16 KV) (run 1), and keep it within 2,000 tokens.")
    for part in (
        "| 8,000 | 50% (38 to 62%) | degraded | 60 | 24 | 0 | \\<0.001 |",
        "| wrong-answer | 12 | 12 | 60 | 0 |",
        "| Not scored: timeout | 0 | 0 | 0 | 120 |",
        "| In effect | f16 | q8_0 | f16 (the setting was ignored) |",
        "| KV cache | 400.0 MB | 200.0 MB | - |",
        "| 2,000 | 90% | 50% (lost 24, gained 0, beyond noise) |",
        "**90%** ↑ > a (q8_0 KV) 50%",
        "| 8,000 | 100% (of 12) | 100% (of 12) | 50% (of 12) | 0% (of 12) | 0% (of 12) |",
        "| Depth | pass^1 | pass^2 |",
        "| 8,000 | 16 s | 450 ms | 40 s | 30 s |",
        "| q30 | wrong-answer | The reply No idea. lacks the answer. | No idea. |",
    ):
        assert part in text


def test_csv_has_a_row_for_each_attempt(store, report):
    run = add_run(store, "é", CLIFF, wrong='Two\nlines, "quoted"', guarded={8000: 0.8})
    with report([run], ".csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 5 * 120
    plain, guarded = (r for r in rows if (r["case"], r["depth"]) == ("q70", "8000"))
    wanted = {"model": "é", "safe_tokens": "2000", "depth_score": "0.5", "guarded": "0"}
    wanted |= {"depth_verdict": "degraded", "status": "failed", "reply": 'Two\nlines, "quoted"'}
    assert plain.items() >= wanted.items()
    assert (guarded["guarded"], guarded["depth_score"], guarded["status"]) == ("1", "0.8", "passed")


@pytest.mark.parametrize(
    ("required", "outcomes"),
    [
        (None, [[], ["failure"], ["skipped"]]),
        (2000, [[], [], ["skipped"], ["skipped"]]),
        (8000, [["failure"], [], ["failure"], ["skipped"]]),
    ],
)
def test_junit_fails_as_the_probe_does(store, report, required, outcomes):
    run = add_run(store, "a", CLIFF, settings={"require_depth": required})
    root = ElementTree.parse(report([run], ".xml")).getroot()
    assert [[child.tag for child in test] for test in root.iter("testcase")] == outcomes
    for element in (root, root[0]):
        assert int(element.get("tests")) == len(outcomes)
        assert int(element.get("failures")) == outcomes.count(["failure"])
    assert root.findtext(".//system-out").startswith(TITLE)


def test_pictures_mark_the_safe_depth_and_the_window(store, report):
    run = add_run(store, "a", CLIFF)
    texts = set(ElementTree.parse(report([run], ".svg")).getroot().itertext())
    assert {TITLE, "safe to 2,000", "window 32,768", "2,000 of 32,768", "50%"} <= texts
    with Image.open(report([run], ".PNG")) as picture:
        assert (picture.format, picture.width) == ("PNG", 1800)


@pytest.mark.parametrize("extension", [".html", ".md", ".csv", ".xml", ".svg"])
def test_runs_with_nothing_scored_are_reported(store, report, extension):
    timeouts = add_run(store, "a", {0: None, 32768: None}, suite=quiz(2))
    plan = Runs(store).plan(timeouts.id)
    empty = load_run(store, Runs(store).create("a", "quiz", "", plan))
    assert "quiz" in report([timeouts, empty], extension).read_text("utf-8")


def test_the_terminal_shows_the_newest_run(store):
    add_run(store, "old", CLIFF)
    add_run(store, "a", CLIFF)
    lines = [" ".join(line.split()) for line in leadline(charset="ascii").stdout.splitlines()]
    assert lines[1] == TITLE
    assert f"2,000 {'#' * 36}.... 90% held: the safe depth" in lines
    lines = [" ".join(line.split()) for line in leadline(1, 2, 1).stdout.splitlines()]
    assert lines[-3:-1] == [f"{name} ▇▇ 90 ▇▇ 90 ▅▅ 50! - 2,000" for name in ("old", "a")]


def test_bad_input_is_named_and_nothing_is_written(store, tmp_path):
    assert "There are no runs" in leadline().stderr
    add_run(store, "a", CLIFF)
    (tmp_path / "file").touch()
    for arguments, words in (
        ((7, "-o", tmp_path / "r.md"), "There is no run 7"),
        ((1, "-o", tmp_path / "r.md", "-o", tmp_path / "r.pdf"), "r.pdf must end in .html"),
        ((1, "-o", tmp_path / "file" / "r.md"), "can't be written"),
        (range(1, 60), "at most 50 runs"),
    ):
        result = leadline(*arguments)
        assert (result.exit_code, words in result.stderr) == (1, True)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_run_page_is_the_commands_page(store, report):
    run = add_run(store, "a", CLIFF)
    assert run_page(store, run.id).encode() == report([run], ".html").read_bytes()
    with pytest.raises(BadRequest, match="no run 9"):
        run_page(store, 9)


def test_only_charts_import_the_plotting_library(store, tmp_path):
    add_run(store, "a", CLIFF)
    script = (
        "import sys; from leadline.cli import main\n"
        "main(['report', '-o', 'r.md', '-o', 'r.csv', '-o', 'r.xml'], standalone_mode=False)\n"
        "assert 'matplotlib' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)


def test_graded_agents_are_reported_by_task(store, report, tmp_path):
    world = {"files": {"a.txt": "old"}, "goal": {"a.txt": {"equals": "new"}}}
    (suite := tmp_path / "tasks.json").write_text(json.dumps({"prompt": "Do.", "world": world}))
    for name, code in ("good", "open('a.txt', 'w').write('new')"), ("idle", "print('Done.')"):
        command = ["--name", name, "-k", "2", "--", sys.executable, "-Sc", code]
        CliRunner().invoke(main, ["grade", str(suite), *command], catch_exceptions=False)
    runs = [load_run(store, 1), load_run(store, 2)]
    text = report(runs, ".md").read_text("utf-8")
    assert "good passes 100% and idle 0%, a difference on too few cases to judge." in text
    assert "| 0 of 2 |" in text and not {"depth", "filler", "window"} & set(text.lower().split())
    tests = ElementTree.parse(report(runs, ".xml")).iter("testcase")
    assert [[child.tag for child in test] for test in tests] == [[], ["failure"]]
    mixed = [runs[1], add_run(store, "a", CLIFF, suite=quiz(2))]
    for extension in (".html", ".svg", ".csv"):
        assert "idle" in report(mixed, extension).read_text("utf-8")
