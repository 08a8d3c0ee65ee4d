"""Puts a suite together from the user's conversations."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from msgspec import json
from msgspec.structs import replace

from leadline.conversation import BadRequest, Json
from leadline.dialects.base import function_tool
from leadline.probe.cases import Suite, Turn
from leadline.probe.making.moves import Move, moves_of
from leadline.probe.making.names import SHORTEST_NAME
from leadline.probe.making.sources import Conversation, files_in, read_conversations
from leadline.probe.statistics import FEWEST_CASES
from leadline.probe.turns import steps_of

_FILLER_CHARACTERS = 1_200_000
"""About 300,000 tokens."""
_LONGEST_STEP = 30_000
"""In characters. A longer step would be the whole of a shallow depth's filler."""
_SAME_OPENING = 200
"""System texts that begin alike for this many characters differ only in such things as a date."""
_TYPES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
}


@dataclass
class _Group:
    """Conversations that can share one system text and one list of tools."""

    conversations: list[Conversation] = field(default_factory=list)
    tool_names: set[str] = field(default_factory=set)
    tools: list[Json] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)


def make_suite(paths: Sequence[Path], name: str, most_cases: int) -> tuple[Suite, list[str]]:
    """The suite, and sentences on what was taken and what was skipped."""
    conversations, report = _read_all(paths)
    groups = _grouped(conversations)
    for group in groups:
        _find_moves(group)
    best = max(groups, key=lambda group: len(group.moves), default=_Group())
    skipped = [f"Replies skipped as they {why}: {n:,}." for why, n in best.skipped.most_common()]
    if not best.moves:
        need = "A case needs a reply that takes a name or a value from the turns before it."
        raise BadRequest(" ".join(["No case could be made.", *report, *skipped, need]))
    chosen = Random(0).sample(range(len(best.moves)), min(most_cases, len(best.moves)))
    moves = [best.moves[index] for index in sorted(chosen)]
    filler = list(_filler(best.conversations, moves))
    suite = Suite(
        name,
        [replace(move.case, id=f"{n}-{move.case.id}") for n, move in enumerate(moves, 1)],
        description="Made from real conversations",
        system=Counter(c.system for c in best.conversations).most_common(1)[0][0],
        tools=best.tools,
        filler=filler,
    )
    defined = {tool["function"]["name"] for c in best.conversations for tool in c.tools}
    report.append(
        f"Cases taken: {len(moves):,} of {len(best.moves):,}. Characters of system text: "
        f"{len(suite.system):,}. Tools: {len(best.tools)}. Turns of filler: {len(filler):,}."
    )
    if guessed := sorted(best.tool_names - defined):
        report.append(
            f"These tools weren't defined, and are taken from their calls: {', '.join(guessed)}."
        )
    report += skipped
    for group in (group for group in groups if group is not best and group.moves):
        report.append(
            "Conversations skipped as they have other system text or tools: "
            f"{len(group.conversations):,}, such as {group.conversations[0].name}. "
            f"Cases that they would give alone: {len(group.moves):,}."
        )
    if len(moves) < FEWEST_CASES:
        report.append(f"A depth needs {FEWEST_CASES} cases to hold, so add more conversations.")
    return suite, report


def write_suite(suite: Suite, path: Path) -> None:
    """Only its owner can read a new file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(json.format(json.encode(suite)) + b"\n")
    except OSError as error:
        raise BadRequest(f"{path} can't be written: {error.strerror}.") from None


def _read_all(paths: Sequence[Path]) -> tuple[list[Conversation], list[str]]:
    """A file that was named must be readable. One that was only found in a folder need not be."""
    conversations, report = [], []
    for path in paths:
        for file in files_in(path) if path.is_dir() else [path]:
            try:
                conversations += [c for c in read_conversations(file) if c.turns]
            except BadRequest as error:
                if file == path:
                    raise
                report.append(f"Skipped {error}")
    kinds = ", ".join(
        f"{n:,} ({kind})" for kind, n in Counter(c.source for c in conversations).items()
    )
    return conversations, [
        f"Conversations read: {kinds or 'none'}.",
        *report,
    ]


def _grouped(conversations: Iterable[Conversation]) -> list[_Group]:
    by_opening: defaultdict[str, list[_Group]] = defaultdict(list)
    for conversation in conversations:
        names = {tool["function"]["name"] for tool in conversation.tools}
        names |= {call.name for turn in conversation.turns for call in turn.calls}
        alike = by_opening[conversation.system[:_SAME_OPENING]]
        group = next((g for g in alike if names & g.tool_names or names == g.tool_names), None)
        if group is None:
            alike.append(group := _Group())
        group.conversations.append(conversation)
        group.tool_names |= names
    return [group for alike in by_opening.values() for group in alike]


def _find_moves(group: _Group) -> None:
    tools = {tool["function"]["name"]: tool for c in group.conversations for tool in c.tools}
    seen: defaultdict[str, list[Json]] = defaultdict(list)
    for call in (call for c in group.conversations for turn in c.turns for call in turn.calls):
        seen[call.name].append(call.arguments or {})
    group.tools = [*tools.values(), *(_guessed(n, seen[n]) for n in seen if n not in tools)]
    asked = set()
    for conversation in group.conversations:
        for move in moves_of(conversation, group.tools):
            if isinstance(move, str):
                group.skipped[move] += 1
            elif (key := _question(move)) in asked:
                group.skipped["repeated an earlier case"] += 1
            else:
                asked.add(key)
                group.moves.append(move)


def _question(move: Move) -> bytes:
    """Cases with one order and one answer would count the same evidence twice."""
    case = move.case
    return json.encode((case.history[0].content if case.history else case.prompt, case.expect))


def _guessed(name: str, calls: Sequence[Json]) -> Json:
    """A tool's definition, from the arguments that it was called with."""
    properties: Json = {}
    for key in dict.fromkeys(key for arguments in calls for key in arguments):
        types = {_TYPES.get(type(arguments[key])) for arguments in calls if key in arguments}
        properties[key] = {"type": types.pop()} if len(types) == 1 and None not in types else {}
    required = [key for key in properties if all(key in arguments for arguments in calls)]
    return function_tool(
        name, "", {"type": "object", "properties": properties, "required": required}
    )


def _filler(conversations: Sequence[Conversation], moves: Sequence[Move]) -> Iterator[Turn]:
    """The history's steps in order, each once, less those that hold the answer of a case."""
    answers = {answer.lower() for move in moves for answer in move.answers}
    # A short answer such as "en" stands inside many words, where it gives nothing away.
    answers = {answer if len(answer) >= SHORTEST_NAME else f" {answer} " for answer in answers}
    seen, size = set(), 0
    for step in (step for c in conversations for step in steps_of(c.turns)):
        text = json.encode(step).decode().lower()
        if text in seen or len(text) > _LONGEST_STEP or any(answer in text for answer in answers):
            continue
        seen.add(text)
        yield from step
        if (size := size + len(text)) > _FILLER_CHARACTERS:
            return
