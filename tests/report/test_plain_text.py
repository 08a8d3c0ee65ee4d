"""A reply, a case id or a model's name stays text in every output."""

import csv
import io
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from leadline.judge import Expect
from leadline.probe.cases import Case, Suite
from leadline.report.terminal import Overview
from tests.report.runs import add_run
from tests.support.browser import open_page

MARKUP = '"></script><img src=x onerror=alert(1)>'
TEXT = (
    f"=1+1 {MARKUP} \x1b[2J\x9b\x00\u202e [red]x[/red] [a](b) **c** _d_ `e` | $\\frac$ &lt; ]]>"
    "{{ 7 }} www.a.example\n# f\uffff"
)
SHOWN = (
    f"=1+1 {MARKUP} \\x1b[2J\\x9b\\x00\\u202e [red]x[/red] [a](b) **c** _d_ `e` | $\\frac$ &lt; ]]>"
    "{{ 7 }} www.a.example\n# f\\uffff"
)
LINE = SHOWN.replace("\n", " ")
RAW = re.compile("[\x00\x1b\x9b\u202e\uffff]")


@pytest.fixture
def runs(store):
    cases = [Case(f"{TEXT}{n}", TEXT, Expect(contains=TEXT), facts=[TEXT]) for n in range(40)]
    same = {"suite": Suite(TEXT, cases, system=TEXT), "wrong": TEXT, "server": TEXT}
    return [
        add_run(store, TEXT, {0: 1, 1000: 1, 2000: 0}, kv_cache=TEXT, **same),
        add_run(store, TEXT, {0: 0.9, 1000: 0.5, 2000: 0.5}, kv_cache="f16", **same),
        add_run(store, f"1. {MARKUP}", {0: 0.9, 1000: 0.9}, **same),
    ]


def test_in_the_page(runs, report):
    path = report(runs, ".html")
    assert not RAW.search(path.read_text("utf-8"))
    with open_page(path.as_uri(), width=390) as page:
        assert LINE in page.locator("h1").text_content()
        page.locator("button.mark.failed").first.click()
        assert page.locator("#case-title").text_content() == f"{SHOWN}0"
        assert page.locator("#case .reply").text_content() == SHOWN
        assert not RAW.search(page.locator("body").text_content())
        assert page.locator("img, a").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_in_markdown(runs, report):
    text = report(runs, ".md").read_text("utf-8")
    assert not RAW.search(text)
    assert "www." not in text
    blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(text)
    assert not {"html_block", "ordered_list_open"} & {block.type for block in blocks}
    inline = [child for block in blocks for child in block.children or ()]
    assert {child.type for child in inline} == {"text", "strong_open", "strong_close"}
    texts = [child.content for child in inline]
    assert "c" not in texts
    assert LINE in texts  # A reply, whole in its cell.


def test_in_a_spreadsheet(runs, report):
    text = report(runs, ".csv").read_text("utf-8-sig")
    assert not RAW.search(text)
    rows = list(csv.DictReader(io.StringIO(text)))
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())
    failed = next(row for row in rows if row["status"] == "failed")
    assert failed["model"] == failed["reply"] == failed["case"][:-1] == f"'{SHOWN}"


@pytest.mark.parametrize("reply", ["+1", "-1", "@SUM(A1)", " =1", "\t1", "\n=1"])
def test_every_way_to_start_a_formula(store, report, reply):
    run = add_run(store, "a", {0: 0, 1000: 0}, wrong=reply)
    with report([run], ".csv").open(encoding="utf-8-sig", newline="") as file:
        assert next(csv.DictReader(file))["reply"] == f"'{reply}"


@pytest.mark.parametrize("extension", [".xml", ".svg"])
def test_in_xml(runs, report, extension):
    root = ElementTree.parse(report(runs, extension)).getroot()
    assert not [e for e in root.iter() if e.tag.endswith(("img", "script"))]
    assert LINE in " ".join(" ".join(root.itertext()).split())


def test_in_a_png(runs, report):
    # As mathematics, the name's \frac would raise an error.
    assert report(runs[:1], ".png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("count", [1, 3])
def test_in_the_terminal(runs, count):
    console = Console(file=io.StringIO(), width=2000, color_system=None)
    console.print(Overview(runs[:count]))
    assert not RAW.search(console.file.getvalue())
    assert LINE in console.file.getvalue()
