from zlib import crc32

import pytest
from msgspec.structs import replace

from leadline.probe.grading import unscored
from leadline.probe.stored import load_run, save_attempts
from leadline.report.comparison import compare, level_name
from leadline.report.headline import headline
from leadline.report.names import short_names
from leadline.report.ranking import Ranking
from leadline.report.wording import reversal_lines
from tests.report.runs import add_run, quiz
from tests.support.probing import echo, echo_suite, probe, stored
from tests.support.simulated import simulate

DEPTHS = (0, 2000, 8000, 30000)


@pytest.fixture
def run(store):
    return lambda model, *scores, **more: add_run(
        store, model, dict(zip(DEPTHS, scores, strict=False)), **more
    )


def advice(*runs):
    (comparison,) = compare(runs)
    found = headline(comparison)
    return found.title, " ".join([found.lead, *found.remarks])


def test_a_cliff_says_how_deep(run):
    title, text = advice(run("a", 0.9, 0.9, 0.9, 0.5))
    assert title == "Keep a within 8,000 tokens."
    assert "24% of its window of 32,768" in text
    assert "At 30,000 it degrades to 50%" in text


def test_no_cliff_claims_no_more_than_was_tried(run):
    assert advice(run("a", 0.9, 0.9))[0] == "a holds to 2,000 tokens, the deepest tried."


@pytest.mark.parametrize(
    ("scores", "cases", "words"),
    [
        ((0.3, 0.3), 120, "too poor to judge: 30% with no filler at all. Try another model"),
        ((0.9, 0.9), 10, "90% at 2,000 tokens"),
        ((1, None), 40, "Replies that weren't scored can't show a hold"),
        ((None, None), 10, "no reply at the baseline could be scored"),
    ],
)
def test_no_safe_depth_says_why(run, scores, cases, words):
    title, text = advice(run("a", *scores, suite=quiz(cases)))
    assert title == "No safe depth was found for a."
    assert words in text


def test_a_fall_at_the_first_depth_still_gives_a_ceiling(run):
    title, text = advice(run("a", 0.9, 0.4))
    assert title == "Keep a well under 2,000 tokens."
    assert text.endswith("No depth was shown to be safe. Probe shallower depths.")


def test_the_leader_on_an_empty_window_is_not_chosen_if_it_falls(run):
    title, text = advice(run("early", 0.95, 0.95, 0.5), run("steady", 0.9, 0.9, 0.9, 0.6))
    assert title == "Use steady, and keep it within 8,000 tokens."
    assert "early leads with no filler, but steady overtakes it at 8,000 tokens." in text


def test_a_model_that_holds_by_having_little_to_lose_is_passed_over(run):
    title, text = advice(run("weak", 0.55, 0.55, 0.55, 0.55), run("strong", 1, 1, 1, 0.8))
    assert title == "Use strong, and keep it within 8,000 tokens."
    assert "weak holds to 30,000, but scores only 55% there, where strong scores 80%." in text


def test_depths_that_stopped_early_dont_hide_the_better_model(tmp_path):
    def probed(name, skill):
        def model(ask):
            return echo(ask) if crc32(ask.question.encode()) % 100 < skill else "No idea."

        with simulate(model, name=name, window=2000) as server:
            return stored(
                probe(server, "--suite", echo_suite(tmp_path, 120), "--depths", 500)["run"]
            )

    runs = probed("fair", 85), probed("good", 100)
    assert all(run.summary.depths[0].stopped_early for run in runs)
    title, text = advice(*runs)
    assert title.startswith("Use good")
    assert "and is clearly worse with no filler" in text
    assert "rest on fewer cases" in text


def test_each_model_gets_the_depths_where_it_is_best(run):
    title, _ = advice(run("sharp", 1, 1, 0.4, 0.2), run("long", 0.75, 0.75, 0.75, 0.75))
    assert title == "Use sharp up to 2,000 tokens, then long up to 30,000."


def test_a_lead_within_noise_is_called_so(run):
    big = run("big", 0.92, 0.92, memory_bytes=9 * 10**9)
    title, text = advice(run("small", 0.9, 0.9, memory_bytes=4 * 10**9), big)
    assert title.startswith("Use big")
    assert "small scores 90% at 2,000, a difference within noise, and holds there." in text
    assert "less memory: 4.0 GB against 9.0 GB" in text


def test_one_model_under_two_fillers_gets_the_shallower_advice(run):
    logs = run("a", 0.9, 0.9, 0.5, settings={"filler": "logs"})
    title, text = advice(run("a", 0.9, 0.9, 0.9), logs)
    assert title == "Keep a (logs filler) within 2,000 tokens."
    assert "the one that degraded first" in text


def test_runs_with_no_safe_depth_are_still_compared(run):
    title, text = advice(run("a", 0.4, 0.1), run("b", 0.45, 0.4))
    assert title == "b does best at 2,000 tokens, but no depth was shown to be safe."
    assert "b scores 40% on quiz at 2,000 tokens and a 10%, a difference beyond noise." in text


def test_caveats(run):
    other = run("b", 0.9, 0.9, settings={"mode": "prompted"}, finished=False)
    _, text = advice(run("a", 0.9, 0.9, 0.5, guarded={8000: 0.85}), other)
    assert "a scores 85% through Leadline's guard and 50% without." in text
    assert "Run 1 is unfinished" in text
    assert "Besides the model, these runs differ in mode." in text


def test_runs_are_named_by_what_tells_them_apart(run):
    runs = [run("a", 1, 1, kv_cache=kind) for kind in ("f16", "q8_0", "q8_0")] + [run("b", 1, 1)]
    labels = [contender.label for contender in compare(runs)[0].contenders]
    assert labels == ["a (f16 KV)", "a (q8_0 KV) (run 2)", "a (q8_0 KV) (run 3)", "b"]


def test_only_runs_of_the_same_cases_are_compared(run):
    edited = quiz(5)
    edited.cases[0] = replace(edited.cases[0], prompt="Another question?")
    suites = [quiz(5), quiz(8), edited, quiz(5, "other")]
    found = compare([run("a", 1, 1, suite=suite) for suite in suites])
    assert [(c.suite, len(c.contenders)) for c in found] == [
        ("quiz (as of run 1)", 2),
        ("quiz (as of run 3)", 1),
        ("other", 1),
    ]


def test_depths_that_nearly_agree_are_ranked_together(store):
    one = add_run(store, "a", {0: 1, 2000: 1, 2100: 1, 7600: 1})
    other = add_run(store, "b", {0: 1, 2000: 1, 4000: 1, 7700: 1})
    levels = Ranking(compare([one, other])[0]).levels
    assert list(map(level_name, levels)) == ["No filler", "2,000", "about 7,700"]


def test_reversals_are_told_from_noise(run):
    ranking = Ranking(compare([run("a", 0.9, 0.87, 0.5), run("b", 0.88, 0.88, 0.88)])[0])
    assert [(r.ahead.label, r.gap) for r in ranking.reversals()] == [("b", "noise"), ("b", "clear")]
    gaps = [ranking.standings(level)[1].gap_above for level in ranking.levels]
    assert gaps == ["noise", "noise", "clear"]
    assert reversal_lines(ranking) == ["At 8,000 tokens a falls behind b, beyond noise."]


def test_noise_is_corrected_for_the_number_of_comparisons(run):
    # Seven losses and no gains: p = 0.016, which survives two comparisons and not four.
    for depths, shown in ((2, True), (4, False)):
        runs = run("a", *[1] * depths), run("b", *[113 / 120] * depths)
        (comparison,) = compare(runs)
        assert Ranking(comparison).beats(comparison.levels[1], *comparison.contenders) is shown


@pytest.mark.parametrize("most", [12, 18, 24, 28])
def test_short_names_keep_what_differs(run, most):
    names = [f"qwen2.5-coder:{size}-instruct-q4_K_M" for size in ("7b", "14b", "3b")]
    names += ["llama3.1:8b", "x" * 30 + "1" + "x" * 30, "x" * 30 + "2" + "x" * 30]
    (comparison,) = compare([run(name, 1, 1, suite=quiz(1)) for name in names])
    short = list(short_names(comparison.contenders, most).values())
    assert len(set(short)) == len(names) and max(map(len, short)) <= most
    assert all(size in name for size, name in zip(("7b", "14b", "3b"), short, strict=False))


def test_unscored_replies_are_always_mentioned(store, run):
    made = run("a", 1, 1, 0.2, suite=quiz(60), guarded={8000: 1})
    guarded = [attempt for attempt in made.attempts if attempt.guarded]
    save_attempts(store, made.id, [unscored(a, "timeout", "") for a in guarded[:48]])
    _, text = advice(load_run(store, made.id))
    assert "100% through Leadline's guard (on only 12 of 60 replies)" in text
    assert "leave out 48 of its 60 guarded replies, which weren't scored (timeout 48)" in text

    _, text = advice(run("b", 1, 1, 0.2, None, suite=quiz(60), guarded={8000: None}))
    assert "no reply of b through Leadline's guard could be scored" in text
    assert "leave out 60 of its 240 replies" in text and "noise" not in text


def test_a_skipped_guarded_pass_is_mentioned(run):
    assert "guarded pass of a was skipped" in advice(run("a", 1, 1, settings={"guarded": True}))[1]


def test_few_cases_are_not_called_noise(run):
    runs = run("a", 1, 1, suite=quiz(12)), run("b", 1, 0.6, suite=quiz(12))
    _, text = advice(*runs)
    assert "too few cases" in text and "noise" not in text


def test_a_run_that_held_beats_one_that_degraded_there(store):
    def cliff(name, at):
        depths = (0, 1000, 2000, 4000, 8000, 16000, 32000, 64000, 128000)
        made = add_run(store, name, {d: d < at for d in depths}, suite=quiz(40), window=131072)
        with store.write() as db:  # A depth that degrades stops at ten cases.
            query = "DELETE FROM attempts WHERE run = ? AND depth > ? AND length(case_id) > 2"
            db.execute(query, (made.id, at))
        return load_run(store, made.id)

    runs = cliff("a", 9000), cliff("b", 20000), cliff("c", 40000)
    title, text = advice(*runs)
    assert title == "Use c, and keep it within 32,000 tokens."
    assert "scores 0% at 32,000, which is clearly worse." in text


def test_a_small_suite_that_is_passed_whole_says_so(run):
    title, text = advice(run("a", 1, 1, 1, suite=quiz(12)))
    assert title.startswith("a passed every case up to 8,000 tokens")
    assert "All 12 of the suite's cases were asked" in text and "Probe again" not in text
    assert "Probe again" in advice(run("a", 1, 1, suite=quiz(12), settings={"cases": 12}))[1]


def test_a_model_that_is_better_deeper_is_named_though_undecided(run):
    runs = run("sharp", 1, 1, 0.2, suite=quiz(40)), run("long", 0.8, 0.8, 0.7, suite=quiz(40))
    title, text = advice(*runs)
    assert title == "Use sharp, and keep it within 2,000 tokens. At 8,000, long does better."
    assert "It isn't shown to hold there" in text


def test_the_only_model_that_holds_deep_is_not_dismissed_for_a_point(run):
    title, _ = advice(run("sharp", 1, 1, 0.76), run("steady", 0.75, 0.75, 0.75))
    assert title == "Use sharp up to 2,000 tokens, then steady up to 8,000."
