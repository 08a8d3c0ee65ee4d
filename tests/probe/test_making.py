"""`leadline suite make`, on small histories in each client's own layout."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from leadline.conversation import Message, Reply, Request, ToolCall
from leadline.judge import judge
from leadline.probe.suite_files import read_suite
from leadline.store.recordings import Recorder
from tests.support.probing import leadline, probe
from tests.support.simulated import oracle, simulate

ORDER, INPUT = "Mend the bug in app.py", {"path": "/home/me/app.py", "limit": 40}
ARGUMENTS, RESULT = json.dumps(INPUT), "It is all fine."
USER = {"role": "user", "content": ORDER}
OPENAI = [
    USER,
    {
        "role": "assistant",
        "tool_calls": [{"id": "a", "function": {"name": "read", "arguments": ARGUMENTS}}],
    },
    {"role": "tool", "tool_call_id": "a", "content": RESULT},
]
OLLAMA = [
    USER,
    {"role": "assistant", "tool_calls": [{"function": {"name": "read", "arguments": INPUT}}]},
    {"role": "tool", "content": RESULT},
]
USE = {"type": "tool_use", "id": "a", "name": "read", "input": INPUT}
ANTHROPIC = [
    USER,
    {"role": "assistant", "content": [USE]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": RESULT}]},
]
ITEMS = [
    {"type": "message", **USER},
    {"type": "function_call", "call_id": "a", "name": "read", "arguments": ARGUMENTS},
    {"type": "function_call_output", "call_id": "a", "output": RESULT},
]
STATE = {"status": "completed", "input": INPUT, "output": RESULT}
OPENCODE = [
    {"info": {"role": "user"}, "parts": [{"type": "text", "text": ORDER}]},
    {
        "info": {"role": "assistant"},
        "parts": [{"type": "tool", "tool": "read", "callID": "a", "state": STATE}],
    },
]
WEBUI = {
    "u": USER,
    "abandoned": {"role": "assistant", "parentId": "u", "content": "No."},
    "a": {"role": "assistant", "parentId": "u", "content": "", "output": ITEMS[1:]},
}
FILES = {
    "openai": [{"model": "m", "messages": OPENAI}],
    "bare": [OPENAI],
    "ollama": [{"messages": OLLAMA}],
    "anthropic": [{"messages": ANTHROPIC}],
    "responses": [{"input": ITEMS}],
    "claude": [
        {"type": "queue-operation", "sessionId": "s", "content": "\ud83d"},
        {"type": "user", "isSidechain": True, "message": {"content": "Read other.py"}},
        {"type": "user", "message": USER},
        {"type": "assistant", "message": {"id": "1", "content": [{"type": "thinking"}]}},
        {"type": "assistant", "message": {"id": "1", "content": [USE]}},
        {"type": "user", "message": ANTHROPIC[2]},
    ],
    "codex": [
        {"type": "session_meta", "payload": {}},
        {"type": "response_item", "payload": {"type": "web_search_call"}},
        *({"type": "response_item", "payload": item} for item in ITEMS),
    ],
    "opencode": [{"info": {}, "messages": OPENCODE}],
    "webui": [[{"chat": {"history": {"currentId": "a", "messages": WEBUI}}}]],
}


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def made(folder, *sources):
    result = leadline("suite", "make", *sources, "-o", folder / "out" / "mine.json", "--force")
    assert result.exit_code == 0, result.stderr
    assert leadline("suite", "check", folder / "out" / "mine.json").exit_code == 0
    return read_suite(folder / "out" / "mine.json"), result.stdout


def assert_reads_the_file(suite):
    def verdict(name, **arguments):
        return judge(Reply(calls=(ToolCall(name, json.dumps(arguments)),)), case.expect).kind

    [case] = suite.cases
    assert (case.prompt, case.history, case.progress) == (ORDER, [], [])
    assert verdict("read", path="./app.py") == verdict("read", path="app.py", limit=9) == "ok"
    assert verdict("read", path="main.py") == "wrong-arguments"
    assert suite.tools[0]["function"]["parameters"]["properties"]["limit"] == {"type": "integer"}
    assert "app.py" not in str(suite.filler)


@pytest.mark.parametrize("kind", FILES)
def test_each_kind_of_file_gives_the_same_case(tmp_path, kind):
    assert_reads_the_file(made(tmp_path, write(tmp_path / "history.jsonl", FILES[kind]))[0])


def test_opencodes_database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "opencode.db")) as db, db:
        db.execute("CREATE TABLE message (id, session_id, time_created, data)")
        db.execute("CREATE TABLE part (id, message_id, data)")
        for n, message in enumerate(OPENCODE):
            db.execute(
                "INSERT INTO message VALUES (?, 's', 0, ?)", (n, json.dumps(message["info"]))
            )
            db.execute("INSERT INTO part VALUES (?, ?, ?)", (n, n, json.dumps(message["parts"][0])))
    assert_reads_the_file(made(tmp_path, tmp_path / "opencode.db")[0])


def test_a_recording_whose_last_call_has_no_result_yet(tmp_path):
    recorder, reply = Recorder(tmp_path / "kept"), Reply(calls=(ToolCall("read", ARGUMENTS),))
    recorder.save("1", Request(model="m", messages=[Message("user", ORDER)]), None, reply)
    recorder.close()
    (tmp_path / "kept" / "other.json").write_text("{}")
    suite, report = made(tmp_path, tmp_path / "kept")
    assert_reads_the_file(suite)
    assert "other.json: it is not a chat request" in report


def chat(*texts, system="Be brief."):
    turns = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]
    return {"messages": [{"role": "system", "content": system}, *turns]}


def test_only_what_the_context_determines_is_expected(tmp_path):
    talk = chat(
        *("My sister lives in Bergen, and her flight is SK-4417.", "Good to know."),
        *("What is the capital of France?", "It is Paris."),
        *("Which flight is my sister on?", "She is on SK-4417, an Airbus."),
    )
    listing = OPENAI[2] | {"content": "aa.py bb.py cc.py dd.py app.py"}
    listed = {"id": "a", "function": {"name": "read", "arguments": "{}"}}
    guess = [
        USER | {"content": "Find the bug for me, please."},
        OPENAI[1] | {"tool_calls": [listed]},
        listing,
        *OPENAI[1:],
    ]
    suite, report = made(tmp_path, write(tmp_path / "a.jsonl", [talk, talk]))
    [case] = suite.cases
    assert (case.expect.contains, suite.system) == (["SK-4417"], "Be brief.")
    assert "SK-4417" in case.history[0].content
    assert "repeated an earlier case: 1" in report
    refused = leadline(
        "suite", "make", write(tmp_path / "b.json", [guess]), "-o", tmp_path / "s.json"
    )
    assert (refused.exit_code, "determines: 2" in refused.stderr) == (2, True)
    listing["content"] = "The error is in app.py, line 3."
    [case] = made(tmp_path, write(tmp_path / "b.json", [guess]))[0].cases
    assert case.progress[-1].content == listing["content"]


def test_accents_that_are_stored_apart_stay_in_their_word(tmp_path):
    talk = chat("I live in Malmo\u0308. Where do I live?", "You live in Malmo\u0308.")
    assert made(tmp_path, write(tmp_path / "a.json", [talk]))[0].cases[0].expect.contains == [
        "Malmö"
    ]


def test_an_action_written_in_text_follows_from_what_the_agent_announced(tmp_path):
    said = "THOUGHT: The cause must be in urls.py."
    output = "<returncode>0</returncode>\n<output>\n</output>"
    run = chat(
        "The login page is broken, so mend it.", f"{said}\n\n```bash\ncat a/urls.py\n```", output
    )
    [case] = made(tmp_path, write(tmp_path / "a.json", [run]))[0].cases
    assert (case.history[-1].content, case.expect.contains) == (said, ["```bash", "urls.py"])


def test_a_made_suite_is_probed_on_its_own_filler_with_one_prefix(tmp_path):
    story = [f"Chapter {n} of our own tale. " * 30 for n in range(12)]
    chats = [
        chat(f"My code is K-{n}9. Case {n}: what is my code?", f"K-{n}9") for n in range(10, 16)
    ]
    other = chat("I am in Oslo. Where am I?", "In Oslo.", system="Another.")
    suite, report = made(tmp_path, write(tmp_path / "a.jsonl", [*chats, chat(*story), other]))
    assert "or tools: 1, such as a-8" in report
    with simulate(oracle(suite)) as server:
        result = probe(server, "--suite", tmp_path / "out" / "mine.json", "--depths", "1000,4000")
    assert all(
        d["score"] == 1 and 0 <= d["tokens"] - d["prompt_tokens"] < 70 for d in result["depths"]
    )
    assert "runs out before 4,000" in result["notes"][0]
    deepest = [ask.body["messages"] for ask in server.asks[-6:]]
    assert all(messages[:-1] == deepest[0][:-1] for messages in deepest)
    assert [message["content"] for message in deepest[0][1:13]] == story
    roles = [message["role"] for message in deepest[0][1:]]
    assert set(roles[::2]) == {"user"} != set(roles[1::2]) == {"assistant"}


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.json", b"", "it is empty"),
        ("a.json", b'{"messages": [', "cut short"),
        ("a.json", b'{"messages": 3}', "`$.messages`"),
        ("a.jsonl", b'{"type": "user", "sessionId": "s"}', "Expected `object`"),
        ("a.json.gz", gzip.compress(b"{}")[:-3], "can't be read"),
        ("a.db", b"not a database" * 20, "opencode's database"),
    ],
    ids=range(6),
)
def test_an_unreadable_file_is_named_with_its_cause(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    result = leadline("suite", "make", tmp_path / name, "-o", tmp_path / "s.json")
    assert (result.exit_code, name in result.stderr, words in result.stderr) == (2, True, True)


def test_real_agent_runs(test_data, tmp_path):
    source = test_data / "agent-runs" / "openhands.jsonl.gz"
    assert len(made(tmp_path, source)[0].cases) >= 15
