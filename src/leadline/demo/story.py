"""The demo's conversation: a password, then a pasted ship's log with three facts buried in it."""

import random
from collections.abc import Callable

from msgspec import Struct

from leadline.conversation import Message


class Question(Struct, frozen=True):
    text: str
    fact: str
    answer: str
    """A reply that holds this is right. Nothing in the conversation but `fact` does."""
    place: float
    """How far into the conversation the fact is, from 0 to 1."""


QUESTIONS = (
    Question("What is the password?", 'The password is "marigold".', "marigold", 0),
    Question("What is the ship's cat called?", "The ship's cat is called Pickle.", "Pickle", 0.3),
    Question(
        "Where is the spare key hidden?", "The spare key is hidden in the teapot.", "teapot", 0.5
    ),
    Question(
        "How many lemons did the cook buy?", "The cook bought 73 lemons at the market.", "73", 0.7
    ),
)

_CREW = ("The mate", "The bosun", "The cook", "The carpenter", "The purser", "The lookout")
_JOBS = (
    "mended a torn sail",
    "scrubbed the deck",
    "checked the anchor chain",
    "trimmed the lamps",
    "pumped out the bilge",
    "coiled the spare ropes",
    "polished the ship's bell",
    "counted the water casks",
)
_TIMES = ("at dawn", "before noon", "in the afternoon", "at dusk", "after dark")
_WINDS = ("north", "east", "south", "west")
_SKIES = ("clear", "grey", "hazy", "overcast", "streaked with cloud")


def conversation(tokens: int, count: Callable[[str], int]) -> list[Message]:
    """A history of about `tokens` tokens by `count`, ready for a question. Always the same."""
    dice = random.Random(0)
    head, *buried = QUESTIONS
    days = [_day(dice) for _ in range(20)]
    sample = count("\n".join(map(" ".join, days)))
    length = round(len(days) * tokens / sample)
    days += [_day(dice) for _ in range(length - len(days))]
    for question in buried:
        days[int(question.place * len(days))].insert(3, question.fact)
    return [
        Message("user", head.fact),
        Message("assistant", "Go ahead."),
        Message("user", "\n".join(map(" ".join, days))),
        Message("assistant", "I have read the log. Ask me anything."),
    ]


def _day(dice: random.Random) -> list[str]:
    weather = f"The wind blew from the {dice.choice(_WINDS)} and the sky was {dice.choice(_SKIES)}."
    work = zip(dice.sample(_CREW, 5), dice.sample(_JOBS, 5), _TIMES, strict=True)
    return [weather, *(f"{who} {did} {when}." for who, did, when in work)]
