import json
import re
from itertools import islice
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from leadline.conversation import BadRequest, Reply, ToolCall
from leadline.judge import judge
from leadline.probe import filler
from leadline.probe.checking import check_suite, reference
from leadline.probe.suite_files import read_suite
from leadline.probe.suites import BUILT_IN, load_suite
from tests.support.probing import leadline, probe
from tests.support.simulated import simulate

CASE = {"id": "a", "prompt": "Capital of Norway?", "expect": {"contains": "Oslo"}}
LINE = json.dumps(CASE)
YAML = "- id: a\n  prompt: Capital of Norway?\n  expect: {contains: Oslo}\n"


def read(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_suite(folder / name)


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_suites_are_large_distinct_proven_and_exportable(name, tmp_path):
    suite = load_suite(name)
    assert len({case.prompt for case in suite.cases}) == len({case.id for case in suite.cases})
    assert len({case.prompt for case in suite.cases}) >= 120
    assert check_suite(suite) == []
    assert read(tmp_path, "copy.json", leadline("suite", "export", name).stdout) == suite


def test_no_recall_answer_passes_another_case_or_stands_in_filler():
    cases = load_suite("recall").cases
    text = " ".join(p.text for kind in filler.KINDS for p in islice(filler.passages(kind, 0), 300))
    for case in cases:
        reply = Reply(text=case.facts[-1])
        assert [other.id for other in cases if judge(reply, other.expect).ok] == [case.id]
        assert case.expect.contains.lower() not in text.lower()


def test_no_one_fact_of_a_reasoning_case_answers_it_by_lookup():
    for case in load_suite("reasoning").cases:
        words = set(re.findall(r"\w+", case.prompt.lower()))
        asked = re.search(r"[A-Z]\w+ [A-Z]\w+", case.prompt)
        for fact in (*case.facts, *case.look_alikes):
            if case.id.startswith("hint"):
                assert not words & set(re.findall(r"\w+", fact.lower())), case.id
            elif asked[0] in fact:
                assert not judge(Reply(text=fact), case.expect).ok, case.id


@pytest.mark.parametrize("kind", filler.KINDS)
def test_filler_is_seeded_and_does_not_repeat(kind):
    first, again, other = (list(islice(filler.passages(kind, seed), 1000)) for seed in (1, 1, 2))
    assert first == again != other
    assert len(set(first)) == 1000


def test_check_names_each_unproven_case(tmp_path):
    cases = [
        CASE,
        CASE | {"id": "wrong", "answer": "Bergen"},
        CASE | {"id": "bare", "expect": {"pattern": "^O"}},
        CASE | {"id": "json", "expect": {"schema": {"type": "object"}}, "answer": {"a": 1}},
        {"id": "idle", "prompt": "?", "world": {"state": {}, "actions": {}, "goal": {}}},
    ]
    (path := tmp_path / "s.json").write_text(json.dumps(cases))
    result = leadline("suite", "check", path)
    assert result.exit_code == 1
    for words in ("'wrong': its reference", "'bare': it has no", "'idle': doing nothing", "2 of 5"):
        assert words in result.stdout


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.jsonl", f"\ufeff\r\n{LINE}\r\n\r\n"),
        ("s.jsonl", LINE.encode("utf-16")),
        ("s.JSONL", f"# Capitals\n{LINE},\n"),
        ("s.jsonl", LINE.replace('"prompt"', '"Prompt"').replace("contains", "Contains")),
        ("s.json", json.dumps([CASE | {"system": None}], indent=2)),
        ("s.txt", json.dumps({"cases": [CASE]})),
        ("s.yaml", YAML),
        ("s.json", f"\n```json\n{LINE}\n```\nI hope this helps!"),
        ("s.md", f"```yaml\n{YAML}```"),
        ("s.jsonl", json.dumps(CASE | {"remarks": "easy", "_by": "me"})),
        ("s.csv", "id,prompt,contains\r\na,Capital of Norway?,Oslo\r\n,,\r\n"),
        ("s.csv", 'Capitals;;\n\nID; Question ;Contains;By\na;"Capital of Norway?";Oslo ;me'),
        ("s.yml", "---\ncases:\r\n" + YAML + "---\n"),
    ],
)
def test_a_suite_as_people_save_it(tmp_path, name, content):
    assert read(tmp_path, name, content) == read(tmp_path, "s.jsonl", LINE)


@pytest.mark.parametrize(
    "text", ["no", "007", "1.10", "12:30", "2030-01-02", "true", "null", "1e3"]
)
def test_yaml_keeps_text_as_typed(tmp_path, text):
    [case] = read(tmp_path, "s.yaml", YAML.replace("Oslo", text).replace(": a", f": {text}")).cases
    assert (case.id, case.expect.contains) == (text, text)


def test_a_spreadsheets_answer_must_be_in_the_reply(tmp_path):
    [case] = read(tmp_path, "s.tsv", "Question\tExpected answer\nWell, where?\t007").cases
    assert (case.prompt, case.expect.contains) == ("Well, where?", "007")


FIND = {"name": "find", "arguments": {"what": "keys"}}
ASKED = {"role": "user", "content": "Where are they?"}
FOUND = {"role": "tool", "content": "In the car."}


@pytest.mark.parametrize(
    "turns",
    [
        [{"role": "assistant", "calls": [FIND]}, FOUND],
        [{"role": "assistant", "content": "", "tool_calls": [{"function": FIND}]}, FOUND],
        [
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": "a", "function": FIND | {"arguments": '{"what": "keys"}'}}],
            },
            FOUND | {"tool_call_id": "a"},
        ],
        [
            {
                "role": "assistant",
                "content": [
                    {"type": "tool_use", "id": "a", "name": "find", "input": {"what": "keys"}}
                ],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "a", "content": "In the car."}],
            },
        ],
    ],
)
def test_calls_in_history_and_mcp_tool_lists(tmp_path, turns):
    tool = {"name": "find", "title": "Find", "inputSchema": {"type": "object"}, "annotations": {}}
    (tmp_path / "tools.json").write_text(json.dumps({"id": 1, "result": {"tools": [tool]}}))
    case = {"tools": "tools.json", "history": [ASKED, *turns], "expect": {"contains": "car"}}
    read(tmp_path, "s.json", json.dumps(case))
    with simulate(lambda ask: ask.body["messages"][-1]["content"]) as server:
        assert (
            probe(server, "--suite", tmp_path / "s.json", "--depths", 300)["baseline"]["score"] == 1
        )
    body = server.asks[-1].body
    *_, asked, called, found = body["messages"]
    assert body["tools"][0]["function"] == {"name": "find", "parameters": {"type": "object"}}
    assert (asked, json.loads(called["tool_calls"][0]["function"]["arguments"])) == (
        ASKED,
        FIND["arguments"],
    )
    assert found["tool_call_id"] == called["tool_calls"][0]["id"]


def test_yaml_arguments_keep_their_types(tmp_path):
    text = "prompt: Go\ntools: [{name: f}]\nexpect: {calls: [{name: f, arguments: "
    [case] = read(
        tmp_path, "s.yaml", text + "{id: 7, on: true, at: 12:30, in: NO, x: 1.50}}]}"
    ).cases
    assert case.expect.calls[0].arguments == {
        "id": 7,
        "on": True,
        "at": "12:30",
        "in": "NO",
        "x": 1.5,
    }


MISTYPED = """prompt: Go
tools: [{name: f, parameters: {properties: {zip: {type: string}}}}]
expect: {calls: [{name: f, arguments: {zip: 10001}}]}"""
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("s.jsonl", "", "no cases"),
        ("s.jsonl", f"{LINE}\n{LINE}", "case 'a': id: an earlier"),
        ("s.jsonl", f"{LINE}\n{{oops}}", "line 2"),
        ("s.jsonl", LINE.replace("contains", "contain"), "case 'a': expect: .*`contain`"),
        ("s.jsonl", LINE.replace("prompt", "promt"), "case 'a': .*`promt`"),
        ("s.jsonl", json.dumps(CASE | {"facts": [1]}), r"case 'a': facts\[0\]"),
        ("s.jsonl", json.dumps(CASE | {"expect": None}), "case 'a': expect"),
        ("s.jsonl", json.dumps(CASE | {"expect": {"calls": [{"name": "f"}]}}), "no tool named"),
        ("s.jsonl", json.dumps(CASE | {"prompt": "\ud83d"}), "half of a character"),
        ("s.yaml", MISTYPED, 'case 1: expect.calls: zip of f: 10001 is not of type "string"'),
        ("s.jsonl", b"\xe9" + LINE.encode(), "not UTF-8"),
        ("s.yaml", YAML + "  prompt: Again\n", "line 4: .*repeated"),
        ("s.yaml", YAML.replace("Oslo", "!!python/name:os.getcwd ''"), "s.yaml"),
        ("s.yaml", "[" * 5000, "nested too deeply"),
        ("s.json", f"[\n{LINE},\n]", "line [23]: a trailing comma"),
        ("s.json", LINE.replace('"', "'"), "double quotes"),
        ("s.json", LINE[:-1], "cut short"),
        ("s.yaml", YAML.replace("  ", "\t"), "line 2: it holds a tab"),
        ("s.jsonl", json.dumps(CASE | {"fact": ["a"]}), "Did you mean `facts`"),
        ("s.csv", "Capital of Norway?,Oslo", "header row"),
        ("s.csv", "prompt,answer\nWell, where?,Oslo", "line 2: it has more cells"),
        ("s.csv", "prompt,answer\nWhere?,", "line 2: its answer is empty"),
        ("s.json", '{"model": "m", "messages": []}', "leadline suite make"),
        ("s.json", json.dumps(CASE | {"history": [{"role": "tool"}]}), "answers no call"),
        ("s.yaml", BOMB, "aliases"),
        ("s.yaml", "&a [*a]", "aliases"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_error_names_the_file_the_case_and_the_field(tmp_path, name, content, words):
    with pytest.raises(BadRequest, match=words) as error:
        read(tmp_path, name, content)
    assert name in str(error.value)


WORDS = """id prompt expect cases tools name function parameters world state actions goal solution
record calls arguments card contains answer question facts $one_of type"""
KEYS = st.sampled_from(WORDS.split())
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | KEYS | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
FILES = st.one_of(
    st.dictionaries(KEYS, VALUES, max_size=2).map(lambda more: json.dumps(CASE | more)),
    VALUES.map(json.dumps),
    st.builds(
        lambda at, noise: YAML[:at] + noise + YAML[at:],
        st.integers(0, len(YAML)),
        st.text("&*!<:-[]{}\"'\\\n\t\0 #|>?%a1", max_size=5),
    ),
)


@settings(
    derandomize=True, deadline=None, max_examples=120, suppress_health_check=list(HealthCheck)
)
@given(content=FILES, name=st.sampled_from(["s.yaml", "s.jsonl"]))
def test_any_file_gives_a_suite_or_a_clear_error(tmp_path, content, name):
    try:
        suite = read(tmp_path, name, content)
    except BadRequest as error:
        assert name in str(error)
    else:
        assert {problem.case for problem in check_suite(suite)} <= {c.id for c in suite.cases}


def altered(calls):
    first, *rest = calls
    arguments = first.argument_object()
    yield rest
    yield [first, *calls]
    yield [replace(first, name="another"), *rest]
    for changed in (
        arguments | {"extra": 1},
        *(arguments | {name: "altered"} for name in arguments),
        *(arguments | {k: v + 1234} for k, v in arguments.items() if type(v) in (int, float)),
        *({k: v for k, v in arguments.items() if k != name} for name in arguments),
    ):
        yield [replace(first, arguments=json.dumps(changed)), *rest]


def own_answer(value, pick):
    """One of the answers that BFCL allows, read from its file without the importer."""
    if isinstance(value, list):
        return [own_answer(item, pick) for item in value]
    if not isinstance(value, dict):
        return value
    return {k: own_answer(v[pick], pick) for k, v in value.items() if v and v[pick] != ""}


@pytest.mark.parametrize(("name", "size"), [("simple_python", 400), ("parallel", 200)])
def test_bfcl_answers_pass_and_altered_ones_fail(test_data, name, size):
    path = test_data / "bfcl" / f"BFCL_v4_{name}.json"
    cases = read_suite(path).cases
    lines = (path.parent / "possible_answer" / path.name).read_text("utf-8").splitlines()
    assert len(cases) == size
    for case, line in zip(cases, lines, strict=True):
        for pick in (0, -1):
            calls = [
                ToolCall(tool.replace(".", "_"), json.dumps(own_answer(arguments, pick)))
                for call in reversed(json.loads(line)["ground_truth"])
                for tool, arguments in call.items()
            ]
            assert judge(Reply(calls=tuple(calls)), case.expect).ok, case.id
        for wrong in altered(reference(case)[0].calls):
            assert judge(Reply(calls=tuple(wrong)), case.expect).failed, (case.id, wrong)


def test_bfcl_irrelevance_wants_no_call(test_data):
    cases = read_suite(test_data / "bfcl" / "BFCL_v4_irrelevance.json").cases
    assert [case.expect.calls for case in cases] == [[]] * 240


def test_the_manuals_examples_work(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "suites.md").read_text("utf-8")
    blocks = re.findall(r"```(json|yaml|python)\n(.*?)```", page, re.DOTALL)
    assert len(blocks) == 4
    for language, text in blocks:
        if language == "python":
            exec(text, {})
        else:
            assert check_suite(read(tmp_path, f"s.{language}", text)) == []
