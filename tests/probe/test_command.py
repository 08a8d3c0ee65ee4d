"""`leadline probe` against simulated models."""

import asyncio
import json
import socket
import subprocess
import sys
import threading
from zlib import crc32

import pytest
from aiohttp import web

from leadline.conversation import Unreachable
from leadline.probe.filler import KINDS
from leadline.probe.job import Job
from leadline.probe.records import ProbeSettings
from leadline.probe.suites import BUILT_IN, load_suite
from leadline.store import Store
from tests.support.probing import echo, echo_suite, leadline, probe, stored
from tests.support.simulated import oracle, reader, simulate


def cliff(ask):
    return echo(ask) if ask.tokens <= 700 else "No idea."


def test_a_cliff_is_found_with_few_cases_and_little_prefill(tmp_path):
    with simulate(cliff, window=2000) as server:
        result = probe(server, "--suite", echo_suite(tmp_path, 60), "--depths", "300,0.6k,50%")
    found = [(depth["tokens"], depth["verdict"]) for depth in result["depths"]]
    assert found == [(300, "held"), (600, "held"), (1000, "degraded")]
    assert (result["safe_tokens"], result["status"]) == (600, 10)
    assert all(depth["stopped_early"] for depth in result["depths"])
    assert all(0 <= depth["tokens"] - depth["prompt_tokens"] < 40 for depth in result["depths"])
    assert result["sent_per_evaluated"] > 15
    run = stored(result["run"])
    sent = [[m["content"] for m in ask.body["messages"]] for ask in server.asks]
    assert [[m.text for m in run.request(a).messages] for a in run.attempts] == sent


@pytest.mark.parametrize(
    ("model", "arguments", "status", "reason"),
    [
        (echo, [], 0, ""),
        (echo, ["--cases", 5], 11, "5 scored cases"),
        (lambda ask: "No.", ["--cases", 5], 11, "too poor"),
        (cliff, ["--depths", 900], 10, "shallowest"),
        (cliff, ["--require-depth", 500, "--depths", "500,900"], 0, ""),
        (cliff, ["--require-depth", 900, "--depths", 500], 10, ""),
        (echo, ["--require-depth", 500, "--cases", 5], 11, "5 scored cases"),
    ],
)
def test_exit_statuses_and_reasons(tmp_path, model, arguments, status, reason):
    with simulate(model, window=1400) as server:
        result = probe(server, "--suite", echo_suite(tmp_path, 36), *arguments)
    assert result["status"] == status
    assert reason in result["reason"]
    assert (result["safe_tokens"] is None) == bool(reason)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--depths", "9000"], "past the window of 8,192"),
        (["--depths", "deep"], "not a depth"),
        (["--depths", "2,000"], "Commas separate"),
        (["--depths", "150%"], "not a depth"),
        (["--depths", "20"], "Give deeper depths"),
        (["--max-tokens", "9000"], "no room"),
        (["--num-ctx", "4096"], "fixes its window"),
        (["--suite", "nothing"], "neither a file nor"),
        (["--filler", "nothing"], "neither a file nor"),
        (["--filler", __file__, "--depths", "8000"], "never repeated"),
        (["--model", "a", "--model", "sim"], "No server has the model 'a'"),
        (["--kv-cache", "f16"], "leave out --upstream"),
        (["--temperature", "nan"], "not a number"),
    ],
)
def test_usage_errors(arguments, words):
    with simulate(echo) as server:
        result = leadline("probe", "--upstream", server.url, "--cases", 2, *arguments)
    assert (result.exit_code, result.stdout, server.asks) == (2, "", [])
    assert words in result.stderr


def test_a_missing_server_and_a_found_one(tmp_path):
    with socket.socket() as closed, simulate(echo) as server, Store() as store:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        assert leadline("probe", "--upstream", f"127.0.0.1:{port}").exit_code == 3
        job = Job(
            store=store, suite=load_suite(str(echo_suite(tmp_path, 1))), settings=ProbeSettings()
        )
        with pytest.raises(Unreachable, match="--engine"):
            job.on_servers([], [], ports=[port])
        [run] = job.on_servers([], [], ports=[port, int(server.url.rpartition(":")[2])])
    assert [depth.tokens for depth in run.summary.depths][:3] == [1000, 2000, 4000]
    assert 7500 < run.summary.depths[-1].tokens < 8192 - 512


@pytest.mark.parametrize("mode", ["native", "prompted"])
@pytest.mark.parametrize("name", BUILT_IN)
def test_reference_answers_pass_through_the_whole_probe(name, mode):
    with simulate(oracle(load_suite(name))) as server:
        arguments = ["--suite", name, "--mode", mode, "--cases", 5, "--depths", 3000, "-k", 2]
        result = probe(server, *arguments)
    for depth in (result["baseline"], *result["depths"]):
        assert (depth["cases"], depth["pass_k"]) == (5, [1, 1])
    assert not any("tools" in ask.body for ask in server.asks if mode == "prompted")
    assert len({ask.body["seed"] for ask in server.asks}) == 10


@pytest.mark.parametrize("place", ["history", "system"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_filler_reaches_its_depth_and_carries_the_facts(kind, place):
    with simulate(reader(cliff=9999)) as server:
        result = probe(
            server, "--filler", kind, "--filler-in", place, "--cases", 5, "--depths", 1500
        )
    [depth] = result["depths"]
    assert 1400 < depth["prompt_tokens"] <= 1500
    assert [position["score"] for position in depth["positions"]] == [1] * 5


def test_positions_show_a_model_that_loses_the_start():
    def forgetful(ask):
        ask.prompt = ask.prompt[-6000:]
        return reader(cliff=9999)(ask)

    with simulate(forgetful) as server:
        result = probe(server, "--cases", 20, "--depths", 2400, "--all-cases")
    scores = [position["score"] for position in result["depths"][0]["positions"]]
    assert (result["baseline"]["score"], scores[:2], scores[3:]) == (1, [0, 0], [1, 1])


def test_card_failures_that_a_parse_check_misses():
    def model(ask):
        return '{"type": "TextBlock", "text": "Hi"}' if ask.tokens < 600 else '{"type": "Te'

    with simulate(model) as server:
        result = probe(server, "--suite", "cards", "--cases", 8, "--depths", 900)
    assert result["baseline"]["missed_by_parsing"] == 8
    assert (result["depths"][0]["missed_by_parsing"], result["depths"][0]["failures"]) == (
        0,
        {"broken": 8},
    )


def test_a_task_that_always_fails_the_same_way_is_structural():
    with simulate(lambda ask: "DONE") as server:
        result = probe(server, "--suite", "agent", "--cases", 2, "--depths", 3000)
    assert list(result["baseline"]["tasks"]["structural"].values()) == ["early-completion"] * 2


@pytest.mark.parametrize("status", ["undelivered", "error", "timeout"])
def test_the_servers_faults_are_never_the_models(tmp_path, status):
    async def model(ask):
        if ask.tokens < 300 or ask.question != "Say w1x":
            return echo(ask)
        if status == "error":
            return web.json_response({"error": "out of memory"}, status=500)
        ask.read //= 2 if status == "undelivered" else 1
        await asyncio.sleep(2.5 if status == "timeout" else 0)
        return "Wrong."

    with simulate(model) as server:
        result = probe(server, "--suite", echo_suite(tmp_path, 6), "--depths", 500, "--timeout", 1)
    [depth] = result["depths"]
    # After a timeout the slot is still busy, and the later cases must not time out behind it.
    assert (depth["unscored"], depth["score"], depth["lost"]) == ({status: 1}, 1, 0)


def test_cuts_that_are_as_common_with_no_filler_are_no_loss(tmp_path):
    def model(ask):
        cut_now = 0 if ask.tokens < 300 else 1
        ask.finish = "length" if int(echo(ask)[1:-1]) % 4 in (cut_now, 3) else "stop"
        return echo(ask)

    with simulate(model) as server:
        result = probe(server, "--suite", echo_suite(tmp_path, 28), "--depths", 500)
    [depth] = result["depths"]
    assert (depth["lost"], depth["gained"], depth["verdict"]) == (7, 7, "undecided")
    assert (depth["failures"], depth["unscored"]) == ({"runaway": 7}, {"cut": 7})


def test_too_few_cases_are_named_before_any_call():
    with simulate(echo) as server:
        refused = leadline("probe", "--upstream", server.url, "--cases", 6, "--apply")
        assert (refused.exit_code, server.asks) == (2, [])
        warned = leadline("probe", "--upstream", server.url, "--cases", 1, "--depths", 500)
    assert all("--cases 29 or more" in r.stderr.splitlines()[0] for r in (refused, warned))


def test_a_server_that_fails_everything_ends_the_run_and_can_be_tried_again(tmp_path):
    arguments = ["--suite", echo_suite(tmp_path, 8), "--depths", 500]
    with simulate(lambda ask: web.json_response({"error": "no memory"}, status=500)) as server:
        result = leadline("probe", "--upstream", server.url, *arguments)
        assert (result.exit_code, "no memory" in result.stderr) == (1, True)
        server.model = echo
        assert probe(server, *arguments)["baseline"]["cases"] == 8


def test_servers_run_at_once_and_take_a_key(tmp_path):
    both = threading.Barrier(2, timeout=30)

    def model(ask):
        both.wait()
        return echo(ask)

    with simulate(model, name="a", key="k") as one, simulate(model, name="b") as two:
        result = leadline(
            *(
                "probe",
                "--upstream",
                one.url,
                "--upstream",
                two.url,
                "--model",
                "b",
                "--model",
                "a",
            ),
            *("--suite", echo_suite(tmp_path, 2), "--depths", 200, "--json", "--upstream-key", "k"),
        )
    assert [(r["model"], r["baseline"]["score"]) for r in json.loads(result.stdout)] == [
        ("a", 1),
        ("b", 1),
    ]


@pytest.mark.parametrize(("suite", "kills"), [("echo", (1, 45, 75)), ("agent", (3, 14))])
def test_a_killed_run_resumes_to_the_same_result(tmp_path, suite, kills):
    def shaky(ask):
        return echo(ask) if crc32(ask.prompt.encode()) % 1000 > ask.tokens / 2 else "No."

    def conclusions(number):
        attempts = stored(number).attempts
        return [(a.depth, a.case, a.kind, [(s.text, s.calls) for s in a.steps]) for a in attempts]

    if suite == "echo":
        model, arguments = shaky, ["--suite", echo_suite(tmp_path, 40), "--depths", "100,1200"]
    else:
        model = oracle(load_suite("agent"))
        arguments = ["--suite", "agent", "--cases", 2, "-k", 1, "--depths", 3000]

    def deadly(ask):
        if len(server.asks) in kills:
            process.kill()
        return model(ask)

    with simulate(model) as server:
        whole = probe(server, *arguments)
        needed, server.model, server.asks = len(server.asks), deadly, []
        command = [sys.executable, "-m", "leadline", "probe", "--upstream", server.url]
        for _ in kills:
            process = subprocess.Popen([*command, *map(str, arguments)], stderr=subprocess.DEVNULL)
            process.wait()
        assert len(server.asks) == kills[-1]
        resumed = probe(server, *arguments)
    assert (resumed["run"], resumed["status"]) == (whole["run"] + 1, whole["status"])
    assert conclusions(resumed["run"]) == conclusions(whole["run"])
    assert len(server.asks) == needed + len(kills)


def test_runs_are_listed_shown_regraded_and_deleted(tmp_path):
    suite = echo_suite(tmp_path, 4)
    with simulate(lambda ask: "[red]\x1b[2J" + echo(ask), name="[b]\x1b[2J") as server:
        printed = leadline("probe", "--upstream", server.url, "--suite", suite, "--depths", 200)
    outputs = [printed, leadline("runs"), leadline("runs", "show", 1)]
    assert all("[b]" in result.stdout and "\x1b" not in result.output for result in outputs)
    assert "[red]\\x1b[2Jw2x" in leadline("runs", "show", 1, "--case", "c2").stdout

    suite.write_text(suite.read_text().replace('"contains": "w2x"', '"contains": "other"'))
    regraded = leadline("runs", "regrade", 1, "--suite", suite, "--json")
    assert "2 of 8 verdicts changed" in regraded.stderr
    assert json.loads(regraded.stdout)["baseline"]["score"] == 0.75
    assert leadline("runs", "show", 1, "--json").stdout == regraded.stdout
    suite.write_text(suite.read_text().replace("Say w1x", "Shout w1x"))
    assert "'c1'" in leadline("runs", "regrade", 1, "--suite", suite).stderr

    assert leadline("runs", "delete", 1, 2).exit_code == 2
    assert leadline("runs", "delete", 1).exit_code == 0
    assert json.loads(leadline("runs", "--json").stdout) == []


@pytest.mark.parametrize("suite", ["lookup", "tools"])
def test_a_dry_run_generates_nothing_and_foretells_the_cost(suite):
    arguments = ["--suite", suite, "--cases", 26, "--depths", "2000,4000"]
    with simulate(oracle(load_suite(suite))) as server:
        cost = probe(server, *arguments, "--dry-run")
        assert (server.asks, cost["seconds"], cost["status"]) == ([], None, 0)
        assert json.loads(leadline("runs", "--json").stdout) == []
        printed = leadline("probe", "--upstream", server.url, *arguments).stderr
        later = probe(server, *arguments, "--dry-run")
    summary = stored(1).summary
    evaluated = sum(r.timing.evaluated_tokens for r in (summary.baseline, *summary.depths))
    assert cost["calls"] == len(server.asks)
    assert cost["evaluated_tokens"] == pytest.approx(evaluated, rel=0.1)
    assert printed.index("78 calls") < printed.index("baseline")
    assert (later["speed_from_run"], later["seconds"] > 0) == (1, True)


def test_a_quick_run_halves_its_way_to_the_cliff(tmp_path):
    depths = "100,200,400,600,800,1000,1200,1400"
    with simulate(cliff) as server:
        result = probe(server, "--suite", echo_suite(tmp_path, 29), "--depths", depths, "--quick")
    assert [depth["tokens"] for depth in result["depths"]] == [600, 800, 1000]
    assert (result["safe_tokens"], result["status"]) == (600, 10)
    assert leadline("report", "-o", tmp_path / "report.md").exit_code == 0
