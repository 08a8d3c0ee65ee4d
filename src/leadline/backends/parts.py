"""Counts a text that is too long for one call to a server's tokenizer."""

from collections.abc import Awaitable, Callable

from leadline.conversation import Overflow


async def count_in_parts(count: Callable[[str], Awaitable[int]], text: str, most: int) -> int:
    """Parts have at most `most` characters, and fewer if the server refuses one as too long.

    Each part may add a BOS, so the sum errs high by a token or two for each.
    """
    total = start = 0
    while True:
        end = start + most
        if end < len(text):  # Tokens seldom run on into a space.
            end = max(text.rfind(" ", start + most // 2 + 1, end), 0) or end
        try:
            total += await count(text[start:end])
        except Overflow:
            if not (most := min(most, len(text) - start) // 2):
                raise
            continue
        if (start := end) >= len(text):
            return total
