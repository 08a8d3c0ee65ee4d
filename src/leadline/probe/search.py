"""Which depth a run tries next."""

from collections.abc import Mapping

from leadline.probe.records import Rung, RunPlan
from leadline.probe.statistics import Verdict


def next_rung(plan: RunPlan, verdicts: Mapping[int, Verdict]) -> Rung | None:
    """`verdicts` is by depth, for those tried so far. None means that the run is over.

    A full run climbs every depth. A quick one halves the range between the deepest that held and
    the shallowest that degraded. An undecided depth points neither way, so the range stays.
    """
    untried = [rung for rung in plan.rungs[1:] if rung.depth not in verdicts]
    if not plan.settings.quick:
        return untried[0] if untried else None
    held = [depth for depth, verdict in verdicts.items() if verdict == "held"]
    degraded = [depth for depth, verdict in verdicts.items() if verdict == "degraded"]
    low, high = max(held, default=0), min(degraded, default=plan.subject.window + 1)
    between = [rung for rung in untried if low < rung.depth < high]
    # Of two middles, the shallower is the cheaper.
    return between[(len(between) - 1) // 2] if between else None


def rungs_ahead(plan: RunPlan, verdicts: Mapping[int, Verdict]) -> list[Rung]:
    """The depths that are still to come, if each of them holds."""
    ahead, hoped = [], dict(verdicts)
    while rung := next_rung(plan, hoped):
        ahead.append(rung)
        hoped[rung.depth] = "held"
    return ahead
