"""Seeded conversations of every shape, and short ways to fit them."""

import json
from functools import cache
from random import Random

from leadline.conversation import Attachment, Message, Request, ToolCall
from leadline.fit import Aids, Fitter, Policy, Room
from leadline.tokens.costs import cautious_costs
from leadline.tokens.meter import Meter
from leadline.tokens.vocabulary import Vocabulary
from tests.fit.estimate import Estimate
from tests.tokens import small

IMAGE = Attachment("data:image/png;base64," + "QUJD" * 50)
METER = Meter(Estimate())

_WORDS = (
    "tide rope anchor cargo pilot chart buoy crane ledger berth hull mast fog storm dock crew "
    "the a of and to in was for with checked moved counted loaded noted"
)
_ODD = (
    *(
        "港口",
        "仓库的门。",
        "é",
        "e\u0301",
        "👨‍👩‍👧",
        "\ud83d",
        "<|end|>",
        "</think>",
        "\r\n",
        "\n\n",
    ),
    *('"', "\\", "{", "12345678", "[user]", "[End of quotes]", "?", "\t", "   ", "\0"),
)


@cache
def meters():
    """A guess under a plain template, and a real tokenizer under one that escapes its text."""
    return METER, Meter(Vocabulary(small.metadata()), cautious_costs(1))


def prose(words, seed=0):
    random = Random(seed)
    endings = random.choices([" ", ". ", ".\n"], [12, 1, 1], k=words)
    return "".join(map(str.__add__, random.choices(_WORDS.split(), k=words), endings)).strip()


def user(text):
    return Message("user", text)


def reply(text):
    return Message("assistant", text)


def step(id, *results, arguments="{}"):
    ids = [f"{id}-{n}" for n in range(len(results))]
    calls = tuple(ToolCall("read", arguments, each) for each in ids)
    answers = [Message("tool", t, call_id=each) for each, t in zip(ids, results, strict=True)]
    return [Message("assistant", calls=calls), *answers]


def small_talk(turns, seed=0, words=60):
    """Replies and user turns, to follow a user turn."""
    makers = [reply, user] * turns
    return [make(prose(words, f"{seed} {n}")) for n, make in enumerate(makers)]


def fit(messages, budget=2000, *, kind="chat", fitter=None, recall=True, aids=None, **room):
    request = Request(model="m", messages=messages, kind=kind)
    room = Room(window=budget * 8 // 7, budget=budget, ceiling=budget, **room)
    return (fitter or Fitter(METER)).fit(request, room, Policy(recall=recall), aids or Aids())


def shown(fitted):
    return "\n".join(message.text for message in fitted.request.messages)


def conversation(seed, *, tidy):
    """A `tidy` one alternates and answers every call, as templates demand."""
    random = Random(seed)
    typical = random.choice([8, 40, 150])

    def text():
        words = random.choices([0, typical, 12 * typical, 5000], [2, 40, 4, 1])[0]
        written = prose(random.randint(words // 3, words), random.random())
        if random.random() < 0.2:
            return "".join(word + random.choice(_ODD) for word in written.split())
        return written

    def turn():
        return Message("user", text(), attachments=(IMAGE,) * (random.random() < 0.02))

    def thought():
        return text() if random.random() < 0.3 else ""

    def calls():
        arguments = json.dumps({"path": "a.txt", "lines": [text(), {"more": text()}]})
        results = [text() for _ in range(random.choice([1, 1, 1, 2, 4]))]
        call, *answers = step(len(messages), *results, arguments=random.choice(["{}", arguments]))
        return [Message("assistant", "", thought(), call.calls), *answers]

    messages = [Message("system", prose(random.randint(1, 60)))] * random.randint(0, 2) + [turn()]
    agentic = random.choice([0, 0.5, 0.9, 1])
    for _ in range(random.randint(1, 50)):
        if random.random() < agentic:
            messages += calls()
        else:
            messages += [Message("assistant", text(), thought()), turn()]
        if not tidy and random.random() < 0.2:
            role = random.choice(["system", "user", "assistant", "tool"])
            stray = Message(role, prose(9) if role == "system" else text())
            at = random.choice([len(messages), random.randint(0, len(messages))])
            messages[at:at] = [stray] * random.choice([1, 1, 4])
    return messages
