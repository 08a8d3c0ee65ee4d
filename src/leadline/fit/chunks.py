"""Text in pieces that a summariser can read, with nothing skipped."""

from collections.abc import Iterator, Sequence

from leadline.fit.shrink.cuts import Count, opening

_JOINT_TOKENS = 2


def chunks(texts: Sequence[str], tokens: int, count: Count) -> list[str]:
    """Packed from the start, so that more text at the end leaves the earlier chunks alone."""
    packed: list[list[str]] = []
    left = 0
    for text in texts:
        for piece, size in _pieces(text, tokens - _JOINT_TOKENS, count):
            if size + _JOINT_TOKENS > left:
                packed.append([])
                left = tokens
            packed[-1].append(piece)
            left -= size + _JOINT_TOKENS
    return ["\n".join(pieces) for pieces in packed]


def _pieces(text: str, tokens: int, count: Count) -> Iterator[tuple[str, int]]:
    start = 0
    while start < len(text):
        ahead = text[start : start + 16 * tokens]
        piece = ahead[: max(1, opening(ahead, tokens, count))]
        yield piece, count(piece)
        start += len(piece)
