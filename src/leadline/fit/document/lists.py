"""Makes one list of the lists for a document's parts. A model that merges lists drops items."""

import re
from collections.abc import Sequence

from leadline.fit.document import cues
from leadline.fit.document.answers import is_blank, says_nothing
from leadline.fit.document.prompts import Job

_ITEM = re.compile(r"(?:[-*•]|(?P<number>\d+)[.)]) +(?P<text>\S.*)")
_MOSTLY = 0.75


def gathered(answers: Sequence[str], parts: Sequence[str], job: Job, instruction: str) -> str:
    """The items in order, each once. It is empty if the answers need a model to merge them."""
    pairs = [(_lines(answer), part) for answer, part in zip(answers, parts, strict=True)]
    pairs = [(lines, part) for lines, part in pairs if lines]
    chosen = cues.HOW_MANY_WANTED.search(instruction) and not cues.EXTENT.search(instruction)
    if job in ("condense", "rewrite") or chosen:
        return ""
    if job != "list" and not _are_copied(pairs):
        return ""
    if not any(len(lines) > 1 or _ITEM.match(lines[0]) for lines, _ in pairs):
        return ""
    items: dict[str, list[str]] = {}
    for lines, part in pairs:
        entries: list[list[str]] = []
        for line in lines:
            if entries and line[0].isspace():
                entries[-1].append(line)
            else:
                entries.append([line])
        for first, *more in entries:
            item = _ITEM.match(first)
            key = " ".join([item["text"] if item else first, *more]).casefold().strip(" .*")
            # The model's own numbers run on through the parts, and the document's numbers stay.
            if item and item["number"] and first.replace("*", "") not in part:
                first = f"{len(items) + 1}{first[item.end('number') :]}"
            items.setdefault(key, [first, *more])
    return "\n".join(line for entry in items.values() for line in entry)


def _lines(answer: str) -> list[str]:
    """An answer's list, without the sentences before and after it."""
    if says_nothing(answer):
        return []
    lines = [line.rstrip() for line in answer.strip().splitlines() if not is_blank(line)]
    marked = [index for index, line in enumerate(lines) if _ITEM.match(line.lstrip())]
    if 2 * len(marked) >= len(lines) > 0:
        after = [line for line in lines[marked[-1] + 1 :] if line[0].isspace()]
        return lines[marked[0] : marked[-1] + 1] + after
    return lines[1:] if lines[1:] and lines[0].endswith((":", "：")) else lines


def _are_copied(pairs: Sequence[tuple[list[str], str]]) -> bool:
    """Items that were asked for are copied from the text, where a summary's points are not."""
    copied = [
        (item := _ITEM.match(line)) is not None and item["text"].strip(" .*") in part
        for lines, part in pairs
        for line in lines
    ]
    return sum(copied) > _MOSTLY * len(copied)
