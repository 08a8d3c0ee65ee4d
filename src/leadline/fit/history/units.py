"""The groups of messages that go or stay together.

A unit runs from an assistant's message to just before its next one: a call with its results, or
a reply with the user's next turn. Whichever units go, calls keep their results and roles keep
alternating. A stray result or a late system message belongs to the unit that it is in.
"""

from collections.abc import Sequence

from msgspec import Struct

from leadline.conversation import Message


class Unit(Struct, frozen=True, gc=False):
    start: int
    middle: int
    """Where the assistant's reply ends, and what the client sent after it begins."""
    stop: int

    @property
    def indexes(self) -> range:
        return range(self.start, self.stop)

    @property
    def reply(self) -> range:
        return range(self.start, self.middle)

    @property
    def incoming(self) -> range:
        return range(self.middle, self.stop)


def units(
    messages: Sequence[Message], first: int, sizes: Sequence[int], longest: int
) -> list[Unit]:
    """Group `messages[first:]`.

    Three or more messages in a row from one speaker, of over `longest` tokens in all, are a log
    and not a turn. Each of them is a unit. So it is with results that answer no call.
    """
    starts = [first]
    waiting: dict[str, int] = {}
    previous, loose, calling, run = "", False, False, first
    for index in range(first, len(messages)):
        message = messages[index]
        role = message.role
        if role == "tool" and (calling or message.call_id in waiting):
            call = waiting.pop(message.call_id, index)
            while call < starts[-1]:  # The result came late: its unit reaches back to the call.
                starts.pop()
        else:
            if role != previous:
                opens, loose, run = role == "assistant", False, index
            else:
                if index == run + 1:
                    loose = _is_log(messages, run, sizes, longest)
                opens = loose and not messages[index - 1].calls
            if opens and index > starts[-1]:
                starts.append(index)
            calling = bool(message.calls)
            for made in message.calls:
                if made.id:
                    waiting[made.id] = index
        previous = role
    spans = zip(starts, [*starts[1:], len(messages)], strict=True)
    return [Unit(a, _middle(messages, a, b), b) for a, b in spans if a < b]


def _middle(messages: Sequence[Message], start: int, stop: int) -> int:
    while start < stop and messages[start].role == "assistant":
        start += 1
    return start


def _is_log(messages: Sequence[Message], start: int, sizes: Sequence[int], longest: int) -> bool:
    stop = start
    while stop < len(messages) and messages[stop].role == messages[start].role:
        stop += 1
    return stop - start > 2 and sum(sizes[start:stop]) > longest
