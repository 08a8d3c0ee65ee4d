"""Questions with a short answer from LoCoMo and BEAM, judged by the words of that answer."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from random import Random

from Stemmer import Stemmer

from benchmarks import beam, locomo
from benchmarks.answers.trial import Case
from benchmarks.standin import Json
from benchmarks.texts import say

WINDOW = 4096
ONE, SEVERAL = "one turn", "several turns"

_REPLY_TOKENS = 48
_BRIEFLY = "Answer in a few words."
"""Without this, Granite 4.0 350M refuses most questions about people, even with the evidence."""
_LOCOMO_GROUPS = ((ONE, 4, 60), (SEVERAL, 1, 30))
"""A group's name, its category in LoCoMo, and how many questions are drawn from it."""
_LOCOMO_ANSWER_WORDS = 6
_BEAM_KINDS = ("information_extraction", "knowledge_update")
"""Its other short answers need counting or sums of dates, which small models can't do."""
_BEAM_ANSWER_WORDS = 4

_WORD = re.compile(r"\d+(?:[.:/]\d+)*|[^\W\d_]+")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3})")
_COUNTING = "zero one two three four five six seven eight nine ten eleven twelve"
_DIGITS = {word: str(number) for number, word in enumerate(_COUNTING.split())}
_SMALL_WORDS = (
    "a an the and or of to in on at by for from with as is was are were be been it its s t "
    "he she they his her their them him that this had has have"
)
_STEMMER = Stemmer("english")


def _words(text: str) -> set[str]:
    found = set(_WORD.findall(_THOUSANDS.sub("", text.lower()))) - set(_SMALL_WORDS.split())
    return {_DIGITS.get(word) or _STEMMER.stemWord(word) for word in found}


def key_words(answer: str, question: str) -> set[str]:
    """The words of the answer that the question doesn't give away. Numbers count alone."""
    words = _words(answer) - _words(question)
    return {word for word in words if word[0].isdigit()} or words


def says(key: set[str], reply: Json) -> bool:
    """Whether the reply holds more than half of the key words."""
    return len(key & _words(reply.get("content") or "")) > len(key) / 2


def from_locomo(data: Path, seed: int) -> Iterator[Case]:
    files = sorted((data / "locomo").glob("*.json"))
    questions = [question for file in files for question in locomo.questions(file)]
    for group, category, number in _LOCOMO_GROUPS:
        pool = [
            _case(group, q.messages, q.labelled, q.answer)
            for q in questions
            if q.category == category
            and (len(q.evidence) == 1) == (group == ONE)
            and len(q.answer.split()) <= _LOCOMO_ANSWER_WORDS
            and _is_stated(q.answer, q.messages, q.labelled)
        ]
        yield from Random(seed).sample(pool, min(number, len(pool)))


def from_beam(data: Path) -> Iterator[Case]:
    for q in beam.questions(data / "beam"):
        answer = q.rubric[0].partition(": ")[2]
        if (
            q.kind in _BEAM_KINDS
            and len(answer.split()) <= _BEAM_ANSWER_WORDS
            and _is_stated(answer, q.messages, q.user_evidence)
        ):
            lines = [f"{turn['role']}: {turn['content']}" for turn in q.evidence]
            yield _case(ONE if len(lines) == 1 else SEVERAL, q.messages, lines, answer)


def _is_stated(answer: str, messages: list[Json], evidence: list[str]) -> bool:
    """Words can judge a reply only if the evidence holds the answer's words."""
    return says(key_words(answer, messages[-1]["content"]), say("user", "\n".join(evidence)))


def _case(group: str, messages: list[Json], evidence: list[str], answer: str) -> Case:
    question = messages[-1]["content"]
    asked, quoted = f"{question} {_BRIEFLY}", "\n".join(evidence)
    return Case(
        name=question,
        group=group,
        messages=[*messages[:-1], say("user", asked)],
        alone=[messages[0], say("user", f"[Earlier in this conversation:\n{quoted}]\n\n{asked}")],
        expected=answer,
        is_right=partial(says, key_words(answer, question)),
        reply_tokens=_REPLY_TOKENS,
    )
