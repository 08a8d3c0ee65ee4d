"""A whole message cut down to a size."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from leadline.conversation import Message
from leadline.fit.shrink.arguments import least_arguments, shrink_arguments
from leadline.fit.shrink.cuts import Count
from leadline.fit.shrink.text import Shrunk, Wanted, shrink

_CAPTION_CHARACTERS = 60


class Cut(Struct, frozen=True):
    """What is left of a message. It has none of the client's fields, so it can be cached."""

    parts: list[Shrunk]
    """The text, and then each call's arguments."""
    size: int = 0

    @property
    def recalled(self) -> int:
        return sum(part.recalled for part in self.parts)

    @property
    def words(self) -> int:
        return sum(part.words for part in self.parts)

    def applied(self, message: Message) -> Message:
        """Thinking goes first, and goes whole."""
        text, *arguments = self.parts
        if message.thinking:
            message = message.with_thinking("")
        if text.text != message.text:
            placed = tuple(replace(part, at=text.place(part.at)) for part in message.attachments)
            message = replace(message, text=text.text, attachments=placed, edited=True)
        calls = [
            replace(c, arguments=a.text) for c, a in zip(message.calls, arguments, strict=True)
        ]
        return message if tuple(calls) == message.calls else message.with_calls(calls)


def cut_message(
    message: Message,
    tokens: int,
    wanted: Wanted,
    marker: str,
    count: Count,
    measure: Callable[[Message], int],
) -> Cut:
    """Cut to `tokens` by `measure`, besides the `marker`."""
    captions = [(max(0, a.at - _CAPTION_CHARACTERS), a.at) for a in message.attachments]
    wanted = replace(wanted, first=[*captions, *wanted.first])
    least = [least_arguments(call.arguments) for call in message.calls]
    frame = measure(Cut([Shrunk(""), *(Shrunk("") for _ in least)]).applied(message))
    # A long text alone is known to be too large, and isn't counted again.
    alone = not (message.calls or message.thinking)
    sizes = [
        tokens + 1 if alone else count(message.text),
        *(count(c.arguments) for c in message.calls),
    ]
    floors = [0, *map(count, least)]
    limit = tokens + (count(marker) + 2 if marker else 0)
    room = max(0, tokens - frame)
    while True:  # A template may escape the text, so only `measure` knows what it costs.
        share, *shares = level(sizes, floors, room)
        parts = [Shrunk(message.text)]
        if message.text and share < sizes[0]:
            asks = message.role == "user"
            parts = [shrink(message.text, share, count, wanted, marker=marker, asks=asks)]
        for call, bare, each in zip(message.calls, least, shares, strict=True):
            parts.append(shrink_arguments(call.arguments, each, count) if room else Shrunk(bare))
        size = measure(Cut(parts).applied(message))
        if size <= limit or not room:
            return Cut(parts, size)
        room = max(0, min(room - 4, room * 49 * (limit - frame) // (50 * max(1, size - frame))))


def level(sizes: Sequence[int], floors: Sequence[int], total: int) -> list[int]:
    """Cut the largest sizes down to one level, none below its floor, to add up to `total`."""
    if len(sizes) == 1:
        return [min(sizes[0], max(floors[0], total))]
    low, high = 0, max(sizes, default=0)
    while low < high:
        middle = (low + high + 1) // 2
        if sum(min(s, max(f, middle)) for s, f in zip(sizes, floors, strict=True)) <= total:
            low = middle
        else:
            high = middle - 1
    return [min(s, max(f, low)) for s, f in zip(sizes, floors, strict=True)]
