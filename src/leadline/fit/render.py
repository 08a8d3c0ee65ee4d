"""Writing a layout and its tail out as messages, and accounting for every token."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from leadline.conversation import Message, Section
from leadline.conversation.spans import spans_of
from leadline.fit.history import History
from leadline.fit.layout import Block, Held, Quote
from leadline.fit.sections import SECTIONS
from leadline.fit.tail import WHY

MARKER = "marker"
_WHY = {"head": "it is opening system text"} | {s.name: s.why for s in SECTIONS} | WHY


class Rendered(Struct, kw_only=True):
    messages: list[Message]
    sizes: list[int]
    """Each forwarded message's tokens."""
    recalled: int = 0
    words: int = 0
    evicted: list[int] = []
    shrunk: list[int] = []
    sections: list[Section] = []
    holders: dict[int, Section] = {}
    """The section that keeps each forwarded message in its place."""
    quotes: list[tuple[str, Quote]] = []
    """Each quote, after the name of its section."""
    cut: int = 0
    """How many messages the history had at its last compaction."""


def render(history: History, held: dict[int, Held], blocks: Sequence[Block], cut: int) -> Rendered:
    """`held` has every message that is forwarded."""
    kept = sorted(held)
    messages = {index: history.messages[index] for index in kept}
    cuts = {index: each.cut for index, each in held.items() if each.cut}
    for index, each in cuts.items():
        messages[index] = each.applied(messages[index])
    shrunk = [
        index for index in kept if index in cuts and messages[index] != history.messages[index]
    ]
    plain = _sizes(history, messages, cuts)

    anchors = {block.anchor for block in blocks}
    for index in anchors:
        own = [block for block in blocks if block.anchor == index]
        before, after = ([b.text for b in own if b.before == side] for side in (True, False))
        text = "\n\n".join(filter(None, [*before, messages[index].text, *after]))
        messages[index] = messages[index].with_text(text)
    sizes = _sizes(history, messages, {*cuts, *anchors})

    added = max(0, sum(sizes) - sum(plain))
    quoted = min(added, sum(block.quoted for block in blocks))
    sections = _sections(history, held, dict(zip(kept, plain, strict=True)), blocks)
    named = {section.name: section for section in sections}
    return Rendered(
        messages=list(messages.values()),
        sizes=sizes,
        recalled=quoted + sum(each.recalled for each in cuts.values()),
        words=added - quoted + sum(each.words for each in cuts.values()),
        evicted=[index for index in range(len(history.messages)) if index not in held],
        shrunk=shrunk,
        sections=sections,
        holders={index: named[each.section] for index, each in held.items()},
        quotes=[(b.section, quote) for b in blocks if b.quoted for quote in b.quotes],
        cut=cut,
    )


def _sizes(history: History, messages: dict[int, Message], changed: Iterable[int]) -> list[int]:
    changed = list(changed)
    fresh = dict(zip(changed, history.scale.weigh([messages[i] for i in changed]), strict=True))
    weights = [fresh.get(index) or history.weights[index] for index in messages]
    return history.scale.sizes(list(messages.values()), weights)


def _sections(
    history: History, held: dict[int, Held], sizes: dict[int, int], blocks: Sequence[Block]
) -> list[Section]:
    indexes: dict[str, list[int]] = {name: [] for name in _WHY}
    tokens = dict.fromkeys(_WHY, 0)
    for index, each in held.items():
        indexes[each.section].append(index)
        tokens[each.section] += sizes[index]
    for block in blocks:
        if block.section != MARKER:
            sources = [quote.index for quote in block.quotes if quote.start >= 0]
            indexes[block.section] += sources
            if not block.quoted:  # A line of the log stands for a result and its call.
                indexes[block.section] += [
                    history.results[i].reply for i in sources if i in history.results
                ]
            tokens[block.section] += block.tokens
    return [
        Section(name, _WHY[name], tokens[name], spans_of(sorted(set(indexes[name]))))
        for name in _WHY
        if tokens[name] or indexes[name]
    ]
