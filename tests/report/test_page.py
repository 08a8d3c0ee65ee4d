"""The HTML report of runs that the probe really made, in Chromium."""

import base64
import gzip
import json

import pytest

from leadline.conversation import ToolCall
from leadline.probe.cases import Action, Case, Suite, World
from leadline.probe.grading import graded
from leadline.probe.records import Attempt, Step
from leadline.probe.stored import save_attempts
from leadline.probe.suites import load_suite
from leadline.report.comparison import compare
from leadline.report.page.cases import packed_cases
from leadline.report.text import spelled_reply
from tests.report.runs import add_run, quiz
from tests.support.browser import open_page
from tests.support.parrot import add_parrot
from tests.support.probing import probe, stored
from tests.support.simulated import oracle, reader, simulate

A4_TEXT_WIDTH = 718
"""In CSS pixels, inside a browser's usual margins."""


def test_click_through_to_a_case(report):
    with simulate(reader(cliff=1500), window=4000) as server:
        result = probe(server, "--suite", "recall", "--depths", "1200,2400", "--cases", 40)
    run = stored(result["run"])
    with open_page(report([run], ".html").as_uri(), offline=True) as page:
        assert page.locator("h1").inner_text() == "Keep sim within 1,200 tokens."
        assert page.get_by_text("safe to 1,200").first.is_visible()
        page.locator("button.mark.failed").first.click()
        dialog = page.locator("dialog#case")
        attempts = run.attempts_of(dialog.locator("h2").inner_text())
        assert dialog.locator(".verdict").inner_text() == f"Failed: {attempts[-1].kind}"
        assert dialog.get_by_text(attempts[-1].reason).is_visible()
        assert dialog.locator(".reply").inner_text() == "I don't know."

        dialog.locator("summary").first.click()
        dialog.locator("details pre").first.wait_for()
        shown = dialog.locator(".passage pre").evaluate_all(
            "all => all.map(pre => [...pre.childNodes].map(part => part.textContent).join('\\n'))"
        )
        sent = [message.text for message in run.request(attempts[-1]).messages]
        assert shown[: len(sent)] == sent

        page.keyboard.press("ArrowLeft")
        assert dialog.locator(".verdict").inner_text() == "Passed"
        page.keyboard.press("Escape")
        assert not dialog.is_visible()

        page.wait_for_function("() => history.state === null")
        assert page.locator(".mark[tabindex='0']").count() == 1
        for key in ("ArrowDown", "ArrowLeft", "Enter"):
            page.keyboard.press(key)
        assert dialog.locator("h2").inner_text() == page.locator(".cases bdi").nth(1).inner_text()
        page.go_back()
        dialog.wait_for(state="hidden")
        assert page.locator("h1").is_visible()


def test_tabs_filters_and_paging_on_a_dark_phone(store, report):
    same = {"suite": quiz(200), "guarded": {2000: 0.9}}
    runs = [add_run(store, name, {0: 0.9, 2000: s}, **same) for name, s in (("a", 0.5), ("b", 0.9))]
    with open_page(report(runs, ".html").as_uri(), dark=True, width=360) as page:
        assert page.locator(".run:visible h2").inner_text() == "b"
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert page.locator(".curve svg:visible").count() == 1
        title = page.locator(".curve svg:visible text").get_by_text("Score on quiz")
        assert title.evaluate("text => getComputedStyle(text).fill") == "rgb(230, 234, 240)"

        page.get_by_role("button", name="a", exact=True).click()
        rows, shown = page.locator("#run-1 .cases tbody tr"), page.locator("#run-1")
        rows.first.wait_for()
        assert rows.first.locator(".mark").all_inner_texts() == ["✓", "✕", "✓"]
        assert rows.count() == 150
        shown.locator(".more").click()
        assert rows.count() == 200
        shown.locator("select").select_option("Lost with depth")
        assert rows.count() == 80
        shown.locator("input").fill("CODE 17")
        assert shown.locator("output").inner_text() == "10 of 200"


def test_a_real_ollama_run_on_a_phone_and_on_paper(ollama, report):
    name = add_parrot(ollama, "Python היא שפה טובה.", name="qwen2.5-coder:14b-instruct-q4_K_M")
    depths = ",".join(map(str, range(600, 2400, 200)))
    options = ["--suite", "recall", "--cases", 2, "--depths", depths, "--num-ctx", 4096]
    run = stored(probe(ollama, "--model", name, *options)["run"])
    overflows = """all => all.filter(part => {
        const box = part.getBoundingClientRect();
        return box.width && (box.right > innerWidth + 1 || part.scrollWidth > box.width + 1);
    }).map(part => part.textContent)"""
    with open_page(report([run], ".html").as_uri(), width=360) as page:
        assert name in page.locator("h1").inner_text()
        page.locator("button.mark").first.click()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert page.locator(".cases tbody th").evaluate_all(overflows) == []
        assert page.locator("#case .reply [dir=rtl]").inner_text() == "Python היא שפה טובה."

        page.emulate_media(media="print")
        page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
        assert not page.locator("#case").is_visible()
        assert page.locator("table:visible", has_text="Kind").locator("thead th").count() == 11
        assert page.locator("th, td, .scroll").evaluate_all(overflows) == []


def test_a_tasks_transcript_is_whole_and_marks_the_step_that_went_wrong(store, report):
    def step(number, arguments):
        return Step(thinking=f"Thought {number}.", calls=(ToolCall("paint", arguments),))

    colour = {"type": "object", "properties": {"door": {"type": "string"}}}
    tools = [{"type": "function", "function": {"name": "paint", "parameters": colour}}]
    doors = {door: {"colour": "white"} for door in ("front", "back")}
    paint = Action("{door}", sets={"colour": "red"})
    case = Case(
        "t",
        "Paint it.",
        world=World({"front": {"colour": "red"}}, state=doors, actions={"paint": paint}),
    )
    suite = Suite("doors", [case], tools=tools)
    steps = [step(1, "{'door"), step(2, '{"door": "back"}'), Step(text="It is painted.")]
    run = add_run(store, "a", {0: 1, 1000: 1}, suite=suite)
    failed = graded(
        Attempt(case="t", depth=0, status="running", steps=steps), suite, case, "native"
    )
    broken = Attempt(case="t", depth=1000, status="error", kind="error", steps=steps[:2])
    save_attempts(store, run.id, [failed, broken])
    with open_page(report([run], ".html").as_uri()) as page:
        page.locator(".cases input").fill("thought 1")
        page.locator("button.mark.failed").click()
        titles = page.locator(".step h4")
        assert titles.all_inner_texts() == [
            *("Step 1 of 3", "Step 2 of 3: it went wrong here", "Step 3 of 3")
        ]
        first = page.locator(".step").first
        assert first.locator(".reply").inner_text() == "paint({'door)"
        assert "Error" in first.locator(".passage").inner_text()
        first.locator("summary").click()
        assert first.locator("details pre").inner_text() == "Thought 1."
        page.keyboard.press("ArrowRight")
        assert titles.last.inner_text() == "Step 3 of 3: it stopped here"
        assert "No reply came." in page.locator(".step").last.inner_text()


def picked(pool, spans):
    return [
        item for start, end in zip(spans[::2], spans[1::2], strict=True) for item in pool[start:end]
    ]


@pytest.mark.parametrize(
    ("suite", "options"),
    [
        *(("tools", ["--filler", kind]) for kind in ("chat", "tool-results", "tools")),
        ("tools", ["--filler", "tool-results", "--mode", "prompted"]),
        ("recall", ["--filler-in", "system", "--cases", 30, "--all-cases"]),
        ("agent", ["-k", 1]),
        ("agent", ["-k", 1, "--mode", "prompted"]),
    ],
)
def test_each_prompt_is_the_one_that_was_sent(suite, options):
    with simulate(oracle(load_suite(suite)), window=16000) as server:
        result = probe(server, "--suite", suite, "--cases", 3, "--depths", 4000, *options)
    run = stored(result["run"])
    packed = json.loads(
        gzip.decompress(base64.b64decode(packed_cases(compare([run])[0].contenders[0])))
    )
    for row in packed["cases"]:
        for (shown,), attempt in zip(row["cells"], run.attempts_of(row["id"]), strict=True):
            spans = packed["openings"][shown["opening"]] + row["turns"]
            messages = [
                (role, "\n".join(picked(packed["lines"], lines)))
                for role, lines in picked(packed["messages"], spans)
            ]
            request = run.request(attempt)
            if request.tools:
                assert list(map(json.loads, messages.pop(0)[1].split("\n"))) == request.tools
            assert messages == [(m.role, spelled_reply(m)) for m in request.messages]
            assert [s["text"] for s in shown["steps"]] == list(map(spelled_reply, attempt.steps))
            last = run.request(attempt, len(attempt.steps) - 1).messages[len(request.messages) :]
            results = [span for step in shown["steps"][:-1] for span in step["results"]]
            assert [
                "\n".join(picked(packed["lines"], lines))
                for _, lines in picked(packed["messages"], results)
            ] == [message.text for message in last if message.role != "assistant"]
