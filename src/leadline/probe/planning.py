"""Makes a run's plan: which cases in which order, and how much filler gives each depth."""

from collections.abc import Iterator, Sequence
from itertools import islice
from random import Random
from statistics import median_high

from msgspec import json
from msgspec.structs import replace

from leadline.backends import SHORTEST_REPLY, Model
from leadline.conversation import BadRequest, Request, UpstreamError
from leadline.probe import filler
from leadline.probe.cases import Case, Suite, tool
from leadline.probe.depths import choose_depths
from leadline.probe.prompts import build
from leadline.probe.records import (
    BASELINE,
    OWN_FILLER,
    TOKENS_FOR_A_STEP,
    CaseSize,
    Passage,
    ProbeSettings,
    Rung,
    RunPlan,
    Sheet,
    Subject,
)
from leadline.probe.sheets import in_families, make_sheets
from leadline.probe.target import Target

SAMPLING_TEMPERATURE = 0.7
THINKING_TOKENS = 4096


async def make_plan(
    target: Target, subject: Subject, suite: Suite, settings: ProbeSettings, calibrate: bool = True
) -> RunPlan:
    """Nothing is generated without `calibrate`, so an estimated count may then be further off."""
    backend, model, random = target.backend, target.model, Random(settings.seed)
    cases = in_families(random.sample(suite.cases, len(suite.cases)))[: settings.cases]
    heads = _by_head(suite, cases)
    if 1 < len(heads) <= len(cases) / 2:
        # Cases with one head go together for the cache's sake. The early ones are then no fair
        # sample of the rest, so every depth must run to its end.
        cases, settings = (
            [case for own in heads for case in own],
            replace(settings, stop_early=False),
        )
    if settings.mode == "native" and _uses_tools(suite, cases, settings):
        await _check_takes_tools(target, settings)
    plan = RunPlan(
        subject=subject,
        settings=_filled_in(settings, suite, model),
        suite=replace(suite, cases=cases, filler=[]),
        rungs=[],
        sheets=make_sheets(cases, random),
    )
    sizer = _Sizer(target, plan, filler.passages(settings.filler, settings.seed, suite.filler))
    if calibrate and not model.meter.exact:
        await sizer.calibrate()

    heads = _by_head(suite, cases, plan.sheets)
    bare = {case.id: await sizer.size(case, 0) for case in cases}
    typical = [median_high(bare[case.id] for case in own) for own in heads]
    longest = max(bare[c.id] - size for own, size in zip(heads, typical, strict=True) for c in own)
    steps = max(case.world.max_steps if case.world else 0 for case in cases)
    slack = model.window // (200 if model.meter.exact else 20) + 1
    room = (plan.settings.max_tokens or 0) + longest + steps * TOKENS_FOR_A_STEP + slack
    advice = "Raise --num-ctx" if backend.sets_window else "Start the server with a larger window"
    depths, notes = choose_depths(settings, model.window, max(typical), model.window - room, advice)

    rungs = [Rung(BASELINE, [0] * len(cases))]
    for depth in depths:
        counts: dict[str, int] = {}
        for own, size in zip(heads, typical, strict=True):
            counts |= dict.fromkeys((c.id for c in own), await sizer.passages_for(depth - size))
        rungs.append(Rung(depth, [counts[case.id] for case in cases]))
    used = sizer.plan.filler[: max(rungs[-1].passages)]
    if settings.filler == OWN_FILLER:
        own_passages = sum(1 for _ in islice(filler.own_passages(suite.filler), len(used)))
        if short := [rung.depth for rung in rungs if max(rung.passages) > own_passages]:
            notes.append(
                f"The suite's own filler runs out before {short[0]:,} tokens, "
                "and `chat` filler follows it."
            )
    sizes: dict[str, CaseSize] = {}
    for head, own in enumerate(heads):
        shared = await sizer.size(replace(own[0], prompt=".", history=[], progress=[]), 0)
        sizes |= {case.id: CaseSize(head, shared, max(bare[case.id] - shared, 1)) for case in own}
    in_order = [sizes[case.id] for case in cases]
    return replace(sizer.plan, rungs=rungs, filler=used, notes=notes, sizes=in_order)


def _filled_in(settings: ProbeSettings, suite: Suite, model: Model) -> ProbeSettings:
    samples = settings.samples or suite.samples
    thinks = model.thinks and settings.think is not False
    cap = min(suite.max_tokens + thinks * THINKING_TOKENS, model.window // 4)
    usual = SAMPLING_TEMPERATURE if samples > 1 else 0
    return replace(
        settings,
        samples=samples,
        max_tokens=settings.max_tokens or cap,
        temperature=usual if settings.temperature is None else settings.temperature,
        # Cases chosen for failing without the guard would flatter it.
        stop_early=settings.stop_early and not settings.guarded,
    )


def _by_head(suite: Suite, cases: Sequence[Case], sheets: Sequence[Sheet] = ()) -> list[list[Case]]:
    """The cases that share their system text and tools, and one of `sheets` if any are given."""
    sheet_of = {case: number for number, sheet in enumerate(sheets) for case in sheet.cases}
    heads: dict[bytes, list[Case]] = {}
    for case in cases:
        head = suite.system_of(case), suite.tools_of(case), sheet_of.get(case.id)
        heads.setdefault(json.encode(head), []).append(case)
    return list(heads.values())


def _uses_tools(suite: Suite, cases: Sequence[Case], settings: ProbeSettings) -> bool:
    return settings.filler in ("tools", "tool-results") or any(map(suite.tools_of, cases))


async def _check_takes_tools(target: Target, settings: ProbeSettings) -> None:
    """Some servers refuse tools that a template has no place for, and others drop them."""
    name, sample = target.model.name, tool("sample", "A sample.")
    advice = f"The template of {name} has no tools. Use --mode prompted."
    if target.model.drops_tools:
        raise BadRequest(advice)
    try:
        await target.count(Request(model=name, tools=[sample], num_ctx=settings.num_ctx))
    except UpstreamError as error:
        if "does not support tools" in str(error):
            raise BadRequest(advice) from error
        raise


class _Sizer:
    """Measures whole prompts, drawing more filler into its `plan` as it needs it."""

    def __init__(self, target: Target, plan: RunPlan, supply: Iterator[Passage]) -> None:
        self.plan = replace(plan, filler=[])
        self._target = target
        self._supply = supply
        self._sizes: dict[int, int] = {}

    async def size(self, case: Case, passages: int) -> int:
        tokens = await self._target.count(build(self.plan, case, passages))
        return round(tokens * self.plan.scale)

    async def calibrate(self) -> None:
        """With no tokenizer, learn from one real request how far off the estimate is."""
        case = self.plan.suite.cases[0]
        passages = await self.passages_for(min(self.plan.subject.window // 4, 4000), whole=False)
        request = replace(build(self.plan, case, passages), max_tokens=SHORTEST_REPLY)
        request = self._target.addressed(request)
        if (usage := (await self._target.backend.complete(request)).usage) and usage.prompt_tokens:
            scale = usage.prompt_tokens / await self.size(case, passages)
            self.plan, self._sizes = replace(self.plan, scale=scale), {}

    async def passages_for(self, tokens: int, whole: bool = True) -> int:
        """The most passages that add no more than this. With `whole`, they may not run out."""
        low, high = 0, 16
        while await self._added(high) <= tokens:
            if len(self.plan.filler) < high and not whole:
                return len(self.plan.filler)
            if len(self.plan.filler) < high or high > 2 * tokens + 16:
                raise BadRequest(
                    f"The filler {self.plan.settings.filler} adds only "
                    f"{await self._added(high):,} tokens to a prompt, and {tokens:,} are needed. "
                    "Filler is never repeated, so give more of it, or shallower depths."
                )
            low, high = high, high * 2
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if await self._added(middle) <= tokens else (low, middle)
        return low

    async def _added(self, passages: int) -> int:
        self.plan.filler.extend(islice(self._supply, max(passages - len(self.plan.filler), 0)))
        for count in {0, passages} - self._sizes.keys():
            self._sizes[count] = await self.size(self.plan.suite.cases[0], count)
        return self._sizes[passages] - self._sizes[0]
