"""From a probe to a profile that `serve` enforces."""

import json

import pytest

from leadline.conversation import Reply
from leadline.engine.process import call
from leadline.judge import judge
from leadline.probe import asking
from leadline.probe.suites import load_suite
from tests.support.probing import echo, echo_suite, leadline, probe, stored
from tests.support.proxy import proxy_for
from tests.support.simulated import oracle, reader, simulate


def profiles():
    return json.loads(leadline("profile", "list", "--json").stdout)


def deep_score(url, run):
    """The share of the run's deepest prompts that pass when a client sends them to `url`."""
    marks = []
    for attempt in run.attempts:
        if attempt.depth == run.plan.rungs[-1].depth and not attempt.guarded:
            messages = [{"role": m.role, "content": m.text} for m in run.request(attempt).messages]
            reply = call(url, "/v1/chat/completions", {"model": "sim", "messages": messages})
            text = json.loads(reply)["choices"][0]["message"]["content"]
            marks.append(judge(Reply(text=text), run.case(attempt).expect).ok)
    return sum(marks) / len(marks)


def test_probe_apply_and_serve_bring_the_deep_score_back():
    with simulate(reader(cliff=2000)) as server:
        result = probe(server, "--cases", 36, "--depths", "1800,5000", "--apply", "--guarded")
        assert (result["baseline"]["score"], result["safe_tokens"]) == (1, 1800)
        shallow, deep = result["depths"]
        assert (deep["score"], deep["guarded"]["score"], shallow["guarded"]) == (0, 1, None)
        assert (deep["guarded"]["gained"], deep["guarded"]["p_value"] < 1e-9) == (36, True)
        with proxy_for(server.url) as url:
            assert deep_score(url, stored(result["run"])) == 1
        leadline("profile", "remove", "sim")
        with proxy_for(server.url) as url:
            assert deep_score(url, stored(result["run"])) == 0


def test_a_profile_caps_nothing_unless_a_depth_degraded_and_needs_a_safe_depth(tmp_path):
    suite = echo_suite(tmp_path, 36)
    with simulate(echo) as server:
        unsure = leadline(
            "probe",
            "--upstream",
            server.url,
            "--suite",
            suite,
            "--cases",
            2,
            "--guarded",
        )
        assert "leave these prompts alone" in unsure.stderr
        assert (unsure.exit_code, profiles()) == (11, [])
        result = probe(server, "--suite", suite, "--depths", 300)
    refused = leadline("profile", "apply", 1)
    assert (refused.exit_code, "no safe depth to apply" in refused.stderr) == (1, True)
    assert "caps nothing" in leadline("profile", "apply", result["run"]).stderr
    assert [(p["safe_tokens"], p["caps"], p["digest"]) for p in profiles()] == [
        (300, False, result["digest"])
    ]


def test_a_runaway_at_depth_is_capped_and_only_as_good_evidence_loosens_the_cap(tmp_path):
    def runaway(ask):
        ask.finish = "length" if ask.tokens > 250 else "stop"
        return echo(ask)

    def limit_after(depths, *more):
        probe(server, "--suite", suite, "--depths", depths, "--apply", *more)
        [profile] = profiles()
        return profile["safe_tokens"] if profile["caps"] else None

    suite = echo_suite(tmp_path, 29)
    with simulate(runaway) as server:
        assert limit_after("200,400,600") == 200
        assert stored(1).summary.depths[1].failures.keys() == {"runaway"}
        assert "0 of" in leadline("runs", "regrade", 1).stderr
        server.model = echo
        assert limit_after(100) == 200
        assert limit_after(600, "--filler", "logs") == 200
        assert "measured on echo" in leadline("profile", "apply", 3).stderr
        assert limit_after(400) == 400
        assert limit_after(600) is None
        leadline("profile", "set", "sim", 500)
    leadline("profile", "apply", 4)
    assert [(p["safe_tokens"], p["source"]) for p in profiles()] == [(500, "set")]


def test_profiles_are_set_exported_removed_and_imported(tmp_path):
    assert leadline("profile", "set", "Qwen3:latest", 6000).exit_code == 0
    assert "6,000" in leadline("profile").stdout
    before, path = profiles(), tmp_path / "profiles.json"
    path.write_text(leadline("profile", "export", "qwen3").stdout)
    assert [leadline("profile", "remove", "qwen3").exit_code for _ in range(2)] == [0, 2]
    assert leadline("profile", "import", path).exit_code == 0
    assert profiles() == before
    path.write_text(path.read_text().replace("6000", "-1"))
    assert "out of range" in leadline("profile", "import", path).stderr


@pytest.mark.parametrize(("confused_past", "chosen"), [(200, 128), (9999, None)])
def test_the_size_of_quotes_changes_only_on_evidence(monkeypatch, confused_past, chosen):
    class Quoting:
        """A guard whose model answers only while the quotes are few enough."""

        def __init__(self, backend, settings):
            self.backend, self.size = backend, settings.recall_tokens or 400

        async def complete(self, request):
            server.model = answers if self.size < confused_past else lambda ask: "No idea."
            return await self.backend.complete(request), None

    answers = oracle(load_suite("lookup"))
    monkeypatch.setattr(asking, "Guard", Quoting)
    with simulate(answers) as server:
        arguments = ["--suite", "lookup", "--cases", 29, "--depths", 1100]
        result = probe(server, *arguments, "--guarded", "--apply")
    assert [trial["tokens"] for trial in result["recall"]] == [None, 128, 256]
    assert [trial["tokens"] for trial in result["recall"] if trial["chosen"]] == [chosen]
    assert "chosen" in leadline("runs", "show", 1).stdout
    leadline("profile", "set", "sim", 900)
    assert [profile["recall_tokens"] for profile in profiles()] == [chosen]
