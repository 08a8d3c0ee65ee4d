"""How many of the user's turns that a BEAM question rests on reach the model?

The chats, questions and evidence labels are by Tavakoli et al. (mohammadtavakoli78/BEAM,
CC BY-SA 4.0). Models wrote the chats. Questions that ask for a summary or an order of events rest
on most of a chat, and are left out.
"""

import gzip
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.rig import Rig
from benchmarks.standin import Json
from benchmarks.texts import say
from benchmarks.view import View

WINDOW = 8192

_LEFT_OUT = ("summarization", "event_ordering")
_PIECE_WORDS = 8
_PART = 0.5


@dataclass(frozen=True)
class Question:
    chat: int
    kind: str
    messages: list[Json]
    """The whole chat, with the question at its end."""
    evidence: list[Json]
    rubric: list[str]

    @property
    def user_evidence(self) -> list[str]:
        return [turn["content"] for turn in self.evidence if turn["role"] == "user"]


def questions(folder: Path) -> Iterator[Question]:
    with gzip.open(folder / "beam-100k.jsonl.gz", "rt", encoding="utf-8") as lines:
        chats = [json.loads(line) for line in lines]
    for chat in chats:
        turns = {turn["id"]: say(turn["role"], turn["content"]) for turn in chat["messages"]}
        history = [say("system", "You are a helpful assistant."), *turns.values()]
        for item in chat["questions"]:
            evidence = [turns[id] for id in sorted(item["evidence"]) if id in turns]
            if evidence and item["kind"] not in _LEFT_OUT:
                messages = [*history, say("user", item["question"])]
                yield Question(chat["id"], item["kind"], messages, evidence, item["rubric"])


def shares(question: Question, messages: Sequence[Json]) -> list[float]:
    """How much of each of the user's evidence turns is in the messages. It is 1 only if whole."""
    view = View(messages)
    return [_share(turn, view) for turn in question.user_evidence]


def _share(turn: str, view: View) -> float:
    if view.shows(turn):
        return 1
    words = turn.split()
    pieces = [" ".join(words[i : i + _PIECE_WORDS]) for i in range(0, len(words), _PIECE_WORDS)]
    return min(sum(map(view.shows, pieces)) / len(pieces), 0.99)


def figures(found: Sequence[Sequence[float]]) -> Json:
    """From the `shares` of each question. `percent` is the mean over questions."""
    found = [each for each in found if each]
    turns = [share for each in found for share in each]
    whole = sum(each.count(1) / len(each) for each in found)
    return {
        "percent": round(100 * whole / len(found), 1),
        "of": len(found),
        "turns_whole": round(100 * turns.count(1) / len(turns), 1),
        "turns_half": round(100 * sum(share >= _PART for share in turns) / len(turns), 1),
        "turns": len(turns),
    }


def run(rig: Rig, folder: Path) -> Json:
    sent = ((question, rig.send(question.messages)) for question in questions(folder))
    return figures([shares(q, prompt.body["messages"] if prompt else ()) for q, prompt in sent])
