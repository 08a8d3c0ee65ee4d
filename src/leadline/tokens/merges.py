"""Lists of byte-pair merges. Each is two tokens with a space between, and the first wins."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise, repeat

_NEVER = 1 << 62
_LONGEST = 512
"""Work on a token grows with the square of its length. Real ones are shorter than this."""


def from_scores(ids: Mapping[str, int], scores: Sequence[float]) -> list[str]:
    """SentencePiece lists no merges: any two tokens merge if they spell one, best score first."""
    return [
        f"{token[:at]} {token[at:]}"
        for token in sorted(ids, key=lambda token: -scores[ids[token]])
        if " " not in token and len(token) <= _LONGEST
        for at in range(1, len(token))
        if token[:at] in ids and token[at:] in ids
    ]


def reachable(merges: Sequence[str]) -> list[str]:
    """Drops merges that never happen, which changes no result.

    Some lists hold every way to halve each token. But wherever a token forms, its characters
    merge in the order that they do when it stands alone, so only one of those ways is used.
    """
    ranks = {merge: rank for rank, merge in enumerate(merges)}
    ways = Counter(merge.replace(" ", "") for merge in merges)
    used = {token: _last_merge(token, ranks) for token, count in ways.items() if count > 1}
    return [merge for merge in merges if used.get(merge.replace(" ", "")) in (merge, None)]


def _last_merge(token: str, ranks: Mapping[str, int]) -> str | None:
    parts = list(token)
    while 2 < len(parts) <= _LONGEST:
        order = list(map(ranks.get, map(" ".join, pairwise(parts)), repeat(_NEVER)))
        if (first := min(order)) == _NEVER:
            return None
        at = order.index(first)
        parts[at] += parts.pop(at + 1)
    return " ".join(parts) if len(parts) == 2 else None
