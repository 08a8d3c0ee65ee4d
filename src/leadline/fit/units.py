"""The groups of messages that go or stay together.

A unit runs from an assistant's message to just before its next one: a call with its results, or
a reply with the user's next turn. Whichever units go, calls keep their results and roles keep
alternating. A stray result or a late system message belongs to the unit that it is in.
"""

from collections.abc import Sequence

from leadline.conversation import Message, ToolCall

Unit = tuple[int, int, int]
"""Its first index, the index after its last, and the index of its last user message or -1."""


def units(
    messages: Sequence[Message], first: int, sizes: Sequence[int], longest: int
) -> list[Unit]:
    """Group `messages[first:]`.

    Three or more messages in a row from one speaker, of over `longest` tokens in all, are a log
    and not a turn. Each of them is a unit. So it is with results that answer no call.
    """
    found: list[Unit] = []
    waiting: dict[str, int] = {}
    start, user, previous, loose = first, -1, "", False
    calling, run = False, first
    for index in range(first, len(messages)):
        message = messages[index]
        role = message.role
        if role == "tool" and (calling or message.call_id in waiting):
            call = waiting.pop(message.call_id, start)
            while call < start:  # The result came late: its unit reaches back to the call.
                start, _, earlier = found.pop()
                user = max(user, earlier)
        else:
            if role != previous:
                opens, loose, run = role == "assistant", False, index
            else:
                if index == run + 1:
                    loose = _is_log(messages, run, sizes, longest)
                opens = loose and not messages[index - 1].calls
            if opens and index > start:
                found.append((start, index, user))
                start, user = index, -1
            if role == "user":
                user = index
            calling = bool(message.calls)
            for made in message.calls:
                if made.id:
                    waiting[made.id] = index
        previous = role
    if start < len(messages):
        found.append((start, len(messages), user))
    return found


def _is_log(messages: Sequence[Message], start: int, sizes: Sequence[int], longest: int) -> bool:
    stop = start
    while stop < len(messages) and messages[stop].role == messages[start].role:
        stop += 1
    return stop - start > 2 and sum(sizes[start:stop]) > longest


def call_of(messages: Sequence[Message], index: int) -> ToolCall | None:
    """The call that a result answers: by its id, or else by its place among the results."""
    caller = index
    while caller and messages[caller].role == "tool":
        caller -= 1
    calls, place = messages[caller].calls, index - caller - 1
    named = [call for call in calls if call.id and call.id == messages[index].call_id]
    return named[0] if named else calls[place] if 0 <= place < len(calls) else None


def source_of(messages: Sequence[Message], index: int) -> str:
    """Who a message's text is from: its role, and for a result its tool."""
    message = messages[index]
    if message.role != "tool":
        return message.role
    call = call_of(messages, index)
    name = message.tool_name or (call.name if call else "")
    return f"tool {name}" if name.replace("-", "_").isidentifier() else "tool"
