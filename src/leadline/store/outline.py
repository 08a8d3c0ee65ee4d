"""A request's messages without their text: each one's role and size, and what became of it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, get_args

from msgspec import Struct, msgpack

from leadline.conversation import Request, Role, Section
from leadline.conversation.spans import numbers_in

Fate = Literal["kept", "shrunk", "logged", "recalled", "evicted", "unsent"]

WORK_LOG = "work_log"
"""The section that gives a message one line. Every other section quotes."""

_LETTERS = {role: role[0] for role in get_args(Role)}
_ROLES = {letter: role for role, letter in _LETTERS.items()}
_USUAL_REASONS: dict[Fate, str] = {
    "shrunk": "there was room for only a part",
    "evicted": "there was no room for it",
    "unsent": "the request ended before a prompt was ready",
}


class Outline(Struct, frozen=True, array_like=True):
    roles: str
    """The first letter of each message's role."""
    sizes: Sequence[int]
    """Empty if the messages weren't counted one by one."""
    origins: Sequence[int]
    """As in `Request`."""
    sections: Sequence[Section]


class MappedMessage(Struct, frozen=True):
    index: int
    """In the client's own list, or -1 for system text that came beside that list."""
    role: str
    tokens: int | None
    fate: Fate
    why: str
    """A clause for each reason."""


def packed_outline(request: Request, sizes: Sequence[int], sections: Sequence[Section]) -> bytes:
    roles = "".join([_LETTERS[message.role] for message in request.messages])
    return msgpack.encode(Outline(roles, list(sizes), list(request.origins), sections))


def unpacked_outline(packed: bytes) -> Outline:
    return msgpack.decode(packed, type=Outline)


def mapped_messages(
    outline: Outline, evicted: Iterable[tuple[int, int]], shrunk: Sequence[int], *, sent: bool
) -> Iterator[MappedMessage]:
    gone, cut = set(numbers_in(evicted)), set(shrunk)
    holders: defaultdict[int, list[Section]] = defaultdict(list)
    for section in outline.sections:
        for index in numbers_in(section.messages):
            holders[index].append(section)
    counted = len(outline.sizes) == len(outline.roles)
    for place, letter in enumerate(outline.roles):
        index = outline.origins[place] if outline.origins else place
        own = holders.get(index, [])
        fate: Fate = "shrunk" if index in cut else "kept" if sent else "unsent"
        if index in gone:
            names = {section.name for section in own}
            fate = "evicted" if not own else "logged" if names == {WORK_LOG} else "recalled"
        reasons = [section.why for section in own]
        if fate in _USUAL_REASONS:
            reasons.append(_USUAL_REASONS[fate])
        why = "; ".join(dict.fromkeys(reasons))
        tokens = outline.sizes[place] if counted else None
        yield MappedMessage(index, _ROLES[letter], tokens, fate, why)
