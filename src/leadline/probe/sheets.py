"""Shares planted facts out into sheets. A prompt holds only its own case's sheet.

One sheet for a whole suite would cost the least prefill, but a hundred look-alikes are a long
context in themselves, and small models fail such a baseline.
"""

from collections.abc import Sequence
from random import Random

from leadline.probe.cases import Case
from leadline.probe.records import Sheet

CASES_ON_A_SHEET = 24


def in_families(cases: Sequence[Case]) -> list[Case]:
    """Cases whose facts are each other's look-alikes go together, so that sheets stay short."""
    families: dict[str, list[Case]] = {}
    family_of: dict[str, str] = {}
    for case in cases:
        own = [*case.facts, *case.look_alikes]
        family = next((family_of[fact] for fact in own if fact in family_of), case.id)
        family_of |= dict.fromkeys(own, family)
        families.setdefault(family, []).append(case)
    return [case for family in families.values() for case in family]


def make_sheets(cases: Sequence[Case], random: Random) -> list[Sheet]:
    planted = [case for case in cases if case.facts or case.look_alikes]
    starts = range(0, len(planted), CASES_ON_A_SHEET)
    return [_sheet(planted[start : start + CASES_ON_A_SHEET], random) for start in starts]


def _sheet(cases: Sequence[Case], random: Random) -> Sheet:
    """Spread the cases evenly, with each one's earlier facts somewhere before its last."""
    asked = [case for case in cases if case.facts]
    random.shuffle(asked)
    places = {case.facts[-1]: (rank + 0.5) / len(asked) for rank, case in enumerate(asked)}
    for case in asked:
        earlier = sorted(random.uniform(0, places[case.facts[-1]]) for _ in case.facts[:-1])
        places = dict(zip(case.facts, earlier, strict=False)) | places
    others = {fact: random.random() for case in cases for fact in case.look_alikes}
    return Sheet(frozenset(case.id for case in cases), others | places)
