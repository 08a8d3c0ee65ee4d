"""Can SmolLM2-135M find one short fact in a pasted manual, through a window of 1,024?

The manual is 30,000 characters of Python's language reference. Each fact is made of words that
are common there. Each request goes through the proxy to the real server.
"""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from pydoc_data.topics import topics
from random import Random

from benchmarks.answers.trial import ALONE
from benchmarks.contestants import Contestant
from benchmarks.rig import run_proxy
from benchmarks.standin import CHAT, Json, exchange
from benchmarks.texts import say
from leadline.engine import Engine

WINDOW = 1024

_CHARACTERS = 30_000
_REPLY_TOKENS = 40
_TOPICS = ("specialnames", "compound", "types")
_FACTS = (
    (
        "The default port of the object server is {}.",
        "What is the default port of the object server?",
    ),
    (
        "The error code for a missing class file is {}.",
        "What is the error code for a missing class file?",
    ),
    (
        "The maximum number of items in a batch is {}.",
        "What is the maximum number of items in a batch?",
    ),
    ("The access code for the test module is {}.", "What is the access code for the test module?"),
    (
        "A function call times out after {} seconds.",
        "After how many seconds does a function call time out?",
    ),
    ("The value of the reset key is {}.", "What is the value of the reset key?"),
)


def _pastes(seed: int) -> Iterator[tuple[str, str, str, str]]:
    """Each manual with its fact near the middle, the fact, the question and the answer."""
    random = Random(seed)
    for number, (statement, question) in enumerate(_FACTS):
        answer = str(random.randrange(1000, 10_000))
        fact = statement.format(answer)
        paragraphs = topics[_TOPICS[number % len(_TOPICS)]][:_CHARACTERS].split("\n\n")
        paragraphs.insert(int(len(paragraphs) * random.uniform(0.4, 0.6)), fact)
        yield "\n\n".join(paragraphs), fact, question, answer


def run(name: str, engine: Engine, seed: int) -> Iterator[Json]:
    with ExitStack() as stack:
        url = engine.url
        if name != ALONE:
            url = stack.enter_context(run_proxy(Contestant(name).unwarmed(WINDOW), url, WINDOW))
        for manual, fact, question, answer in _pastes(seed):
            messages = [say("user", f"{fact if name == ALONE else manual}\n\n{question}")]
            body = {"messages": messages, "max_tokens": _REPLY_TOKENS, "temperature": 0}
            status, reply = exchange(url, CHAT, json.dumps(body | {"model": engine.model}).encode())
            text = json.loads(reply)["choices"][0]["message"]["content"] if status == 200 else ""
            yield {"case": question, "expected": answer, "reply": text, "right": answer in text}
