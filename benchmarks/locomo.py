"""For how many LoCoMo questions do all the evidence turns reach the model, each in one piece?

The conversations, questions and evidence labels are by Maharana et al. (snap-research/locomo,
CC BY-NC 4.0). Category 5 has no answers, and is left out.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice, takewhile
from pathlib import Path

from benchmarks.rig import Rig
from benchmarks.standin import Json
from benchmarks.texts import say

WINDOW = 4096


@dataclass(frozen=True)
class Question:
    messages: list[Json]
    """The whole conversation, with the question at its end."""
    evidence: list[str]
    labelled: list[str]
    """The evidence turns again, each with its date and its speaker."""
    category: int
    answer: str


def questions(file: Path) -> Iterator[Question]:
    data = json.loads(file.read_text("utf-8"))
    messages, turns, labelled = [say("system", "Answer from the conversation.")], {}, {}
    opener = data["session_1"][0]["speaker"]
    for session in takewhile(data.__contains__, (f"session_{n}" for n in count(1))):
        date = f"({data[f'{session}_date_time']}) "
        for number, turn in enumerate(data[session]):
            line = f"{turn['speaker']}: {turn['text']}"
            turns[turn["dia_id"]], labelled[turn["dia_id"]] = turn["text"].strip(), date + line
            role = "user" if turn["speaker"] == opener else "assistant"
            _append(messages, role, line if number else date + line)
    if messages[-1]["role"] == "user":
        messages.append(say("assistant", "I see."))
    for item in data["qa"]:
        ids = re.findall(r"D\d+:\d+", " ".join(item["evidence"]))
        if item["category"] != 5 and ids and turns.keys() >= set(ids):
            yield Question(
                [*messages, say("user", item["question"])],
                [turns[id] for id in ids],
                [line for id, line in labelled.items() if id in ids],
                item["category"],
                str(item["answer"]),
            )


def _append(messages: list[Json], role: str, text: str) -> None:
    """Some templates need the roles to alternate."""
    if messages[-1]["role"] == role:
        messages[-1]["content"] += f"\n{text}"
    else:
        messages.append(say(role, text))


def run(rig: Rig, folder: Path, every: int = 1) -> Json:
    each: dict[str, list[bool]] = {}
    for file in sorted(folder.glob("*.json")):
        for question in islice(questions(file), 0, None, every):
            prompt = rig.send(question.messages)
            whole = prompt is not None and all(turn in prompt.text for turn in question.evidence)
            each.setdefault(file.stem, []).append(whole)
    delivered, total = sum(map(sum, each.values())), sum(map(len, each.values()))
    return {
        "delivered": delivered,
        "of": total,
        "percent": round(100 * delivered / total, 1),
        "by_conversation": {name: f"{sum(r)} of {len(r)}" for name, r in each.items()},
    }
