"""One compaction: the room is handed out to the sections, and they write."""

from collections import Counter

from msgspec import Struct

from leadline.fit.layout import Layout
from leadline.fit.recall.corpus import Corpus
from leadline.fit.recall.excerpts import Excerpts
from leadline.fit.scene import Scene
from leadline.fit.sections import SECTIONS, recent, working_set
from leadline.fit.sections.base import Claim, Draft

_WORTH_ANOTHER_PASS = 48
"""Fewer spare tokens than this hold no further turn."""


class Demand(Struct, frozen=True, gc=False):
    """What a compaction would keep, the marker included."""

    least: int
    promised: int
    """With the sections that come before a new result."""
    usual: int


def marker_room(scene: Scene) -> int:
    return scene.history.scale.marker + scene.policy.summary_tokens


def demand(scene: Scene) -> Demand:
    claims, marker, policy = _claims(scene), marker_room(scene), scene.policy
    least = marker + sum(claim.least for claim in claims)
    promised = marker + sum(
        max(claim.least, claim.tokens * section.promised)
        for section, claim in zip(SECTIONS, claims, strict=True)
    )
    low_mark = policy.low_mark_between_peers if scene.is_between_peers else policy.low_mark
    wanted = max(marker + sum(max(c.least, c.tokens) for c in claims), scene.room * low_mark)
    # The instruction stays whole even past the high mark.
    most = max(scene.room * policy.high_mark, min(promised, scene.room * policy.most_promised))
    usual = max(least, int(min(wanted, most, marker + scene.tokens)))
    return Demand(least, min(promised, usual), usual)


def lay_out(scene: Scene, tokens: int, excerpts: Excerpts) -> tuple[Layout, Corpus]:
    """The messages before the cut, in at most `tokens`."""
    tokens -= marker_room(scene)
    grants = _grants(_claims(scene), tokens)
    draft = _written(Draft(scene, excerpts), grants, tokens)
    if tokens - draft.tokens > _WORTH_ANOTHER_PASS:
        draft = _written(draft.again(), _as_used(draft, grants), tokens, last_pass=True)
    hidden = scene.tokens - sum(held.tokens for held in draft.held.values())
    return Layout(draft.held, draft.blocks, draft.anchor, hidden), draft.corpus


def _claims(scene: Scene) -> list[Claim]:
    without = scene.policy.without
    return [Claim() if section.name in without else section.claim(scene) for section in SECTIONS]


def _grants(claims: list[Claim], tokens: int) -> list[int]:
    """Each gets its least, and then the rest of its claim in their order, while the room lasts."""
    tokens -= sum(claim.least for claim in claims)
    grants = []
    for claim in claims:
        more = max(0, min(claim.tokens - claim.least, tokens))
        grants.append(claim.least + more)
        tokens -= more
    return grants


def _as_used(draft: Draft, grants: list[int]) -> list[int]:
    """Each section of blocks gets only what it used, so that the recent turns get the rest."""
    used = Counter[str]()
    for block in draft.blocks:
        used[block.section] += block.tokens + _WORTH_ANOTHER_PASS
    pairs = zip(SECTIONS, grants, strict=True)
    return [grant if each.holds else min(grant, used[each.name]) for each, grant in pairs]


def _written(draft: Draft, grants: list[int], tokens: int, *, last_pass: bool = False) -> Draft:
    """Recent turns take what no section was granted. In the last pass, the working set takes what
    they can't use."""
    pairs = list(zip(SECTIONS, grants, strict=True))
    for_blocks = sum(grant for section, grant in pairs if not section.holds)
    for section, grant in sorted(pairs, key=lambda pair: not pair[0].holds):
        if section is recent.SECTION:
            grant = tokens - for_blocks - draft.tokens
        elif section is working_set.SECTION and grant and last_pass:
            grant = tokens - draft.tokens
        if grant > 0:
            draft.section = section.name
            section.write(draft, grant)
    return draft
