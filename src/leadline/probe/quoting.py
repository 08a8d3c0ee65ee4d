"""Trials of how much the guard should quote. Some models lose the answer among more quotes."""

from leadline.probe.cases import Case
from leadline.probe.records import RunPlan

RECALL_SIZES = (128, 256, 512, 1024)


def trial_cases(plan: RunPlan) -> list[Case]:
    """Only a planted fact needs a quote. On other cases the smallest size would always win."""
    return [case for case in plan.suite.cases if case.facts]


def trial_limit(plan: RunPlan, cap: int | None) -> int:
    """The size to compact the deepest prompts to: the model's cap, or else half of them."""
    return cap or plan.rungs[-1].depth // 2


def trial_sizes(limit: int) -> list[int | None]:
    """The default, which is None, and each size that leaves half of the prompt for the rest."""
    sizes = [size for size in RECALL_SIZES if 2 * size <= limit]
    return [None, *sizes] if sizes else []
