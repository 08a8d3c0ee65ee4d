"""Runs that answered the same cases, each named by what tells it from the others."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PureWindowsPath

from leadline.probe.cases import Suite
from leadline.probe.records import BASELINE, Attempt
from leadline.probe.stored import Run
from leadline.probe.summary import Depth, Result, Summary, case_scores
from leadline.report.text import line

NEAR = 1.1
"""Two runs' depths count as one within this ratio, since the deepest depends on the tokenizer."""

_THINKING = {None: "default thinking", True: "thinking", False: "no thinking"}

CONDITIONS: dict[str, Callable[[Summary], str]] = {
    "KV cache": lambda s: f"{s.kv_cache or 'unknown'} KV",
    "server": lambda s: s.server,
    "mode": lambda s: f"{s.settings.mode} calls",
    "thinking": lambda s: (
        f"{think} thinking" if isinstance(think := s.settings.think, str) else _THINKING[think]
    ),
    # A Windows path splits at both kinds of slash.
    "filler": lambda s: f"{PureWindowsPath(s.settings.filler).name} filler",
    "filler's place": lambda s: f"filler in {s.settings.filler_in}",
    "temperature": lambda s: f"temperature {s.settings.temperature or 0:g}",
    "window": lambda s: f"window {s.window:,}",
    "seed": lambda s: f"seed {s.settings.seed}",
}


@dataclass(frozen=True, eq=False)
class Contender:
    """A run, as one of those that a report compares."""

    run: Run
    label: str
    """One line of visible text."""
    place: int
    """Among its comparison's contenders. It picks the colour."""

    @property
    def summary(self) -> Summary:
        return self.run.summary

    @cached_property
    def results(self) -> dict[int, Result]:
        """By depth, from the baseline."""
        return {BASELINE: self.summary.baseline} | {d.tokens: d for d in self.summary.depths}

    @cached_property
    def attempts(self) -> dict[int, list[Attempt]]:
        """The finished, unguarded ones, by depth."""
        found: dict[int, list[Attempt]] = {depth: [] for depth in self.results}
        for attempt in self.run.attempts:
            if attempt.status != "running" and not attempt.guarded:
                found[attempt.depth].append(attempt)
        return found

    @cached_property
    def scores(self) -> dict[int, dict[str, float | None]]:
        """By depth, then case."""
        return {depth: case_scores(attempts) for depth, attempts in self.attempts.items()}

    @property
    def safe(self) -> int:
        """The safe depth, or 0."""
        return self.summary.safe_tokens or 0

    @property
    def degraded(self) -> Depth | None:
        """The shallowest depth that did."""
        return next((d for d in self.summary.depths if d.verdict == "degraded"), None)

    def verdict(self, depth: int) -> str:
        """Empty for the baseline."""
        result = self.results[depth]
        return result.verdict if isinstance(result, Depth) else ""

    def losses(self, depth: int) -> list[Attempt]:
        """A failed attempt for each case that scored lower here than at the baseline."""
        before, after = self.scores[BASELINE], self.scores[depth]
        failed = {a.case: a for a in self.attempts[depth] if a.status == "failed"}
        return [a for case, a in failed.items() if (after[case] or 0) < (before.get(case) or 0)]


Level = dict[Contender, int]
"""The runs that tried about one depth, each with its own."""


@dataclass(frozen=True, eq=False)
class Comparison:
    suite: str
    contenders: list[Contender]

    @property
    def of_agents(self) -> bool:
        """Whether these are runs of `leadline grade`, which have no depths."""
        return not self.contenders[0].summary.depths

    @cached_property
    def levels(self) -> list[Level]:
        """The baseline, then each depth that any run tried."""
        levels: list[Level] = []
        for depth in sorted(
            {depth for contender in self.contenders for depth in contender.results}
        ):
            level = {
                contender: depth for contender in self.contenders if depth in contender.results
            }
            last = levels[-1] if levels else {}
            if last and depth <= NEAR * min(last.values()) and not last.keys() & level.keys():
                last.update(level)
            else:
                levels.append(level)
        return levels

    def level_of(self, contender: Contender, depth: int) -> Level:
        return next(level for level in self.levels if level.get(contender) == depth)


def compare(runs: Sequence[Run]) -> list[Comparison]:
    """A comparison for each suite. A suite that was edited between runs counts as another."""
    groups: list[list[Run]] = []
    for run in runs:
        fits = (g for g in groups if all(_comparable(run, other) for other in g))
        if group := next(fits, None):
            group.append(run)
        else:
            groups.append([run])
    names = [line(group[0].summary.suite) for group in groups]
    return [
        Comparison(
            name if names.count(name) == 1 else f"{name} (as of run {g[0].id})", _contenders(g)
        )
        for name, g in zip(names, groups, strict=True)
    ]


def differences(summaries: Sequence[Summary]) -> list[str]:
    """The names of the conditions that these runs don't share."""
    return [name for name, spell in CONDITIONS.items() if len(set(map(spell, summaries))) > 1]


def depth_name(depth: int) -> str:
    return "No filler" if depth == BASELINE else f"{depth:,}"


def level_name(level: Level) -> str:
    low, high = min(level.values()), max(level.values())
    return depth_name(low) if low == high else f"about {high:,}"


def _comparable(one: Run, other: Run) -> bool:
    same_kind = bool(one.summary.depths) == bool(other.summary.depths)
    return same_kind and _same(one.plan.suite, other.plan.suite)


def _same(one: Suite, other: Suite) -> bool:
    if (one.name, one.system, one.tools) != (other.name, other.system, other.tools):
        return False
    cases = {case.id: case for case in one.cases}
    return all(cases.get(case.id, case) == case for case in other.cases)


def _contenders(runs: Sequence[Run]) -> list[Contender]:
    namesakes: defaultdict[str, list[Summary]] = defaultdict(list)
    for run in runs:
        namesakes[run.summary.model].append(run.summary)
    labels = [_label(run.summary, namesakes[run.summary.model]) for run in runs]
    uses = Counter(labels)
    return [
        Contender(run, label if uses[label] == 1 else f"{label} (run {run.id})", place)
        for place, (run, label) in enumerate(zip(runs, labels, strict=True))
    ]


def _label(summary: Summary, namesakes: Sequence[Summary]) -> str:
    own = ", ".join(CONDITIONS[name](summary) for name in differences(namesakes))
    model = summary.model.removesuffix(":latest")
    return line(f"{model} ({own})" if own else model)
