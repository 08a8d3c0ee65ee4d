"""Numbers, such as messages' indexes, kept as the first and last of each run of neighbours."""

from collections.abc import Iterable

Spans = list[tuple[int, int]]


def spans_of(numbers: Iterable[int]) -> Spans:
    """The numbers keep their order."""
    spans: Spans = []
    for number in numbers:
        first = spans.pop()[0] if spans and spans[-1][1] == number - 1 else number
        spans.append((first, number))
    return spans


def numbers_in(spans: Iterable[tuple[int, int]]) -> list[int]:
    return [number for first, last in spans for number in range(first, last + 1)]
