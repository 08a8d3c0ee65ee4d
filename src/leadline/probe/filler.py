"""Text that pads a prompt. Each kind is an endless, seeded series of distinct passages."""

# ruff: noqa: SIM905

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from random import Random

from msgspec.structs import replace

from leadline.conversation import BadRequest
from leadline.probe.cases import Turn, tool
from leadline.probe.files import read_text
from leadline.probe.records import OWN_FILLER, Passage
from leadline.probe.turns import steps_of

# None of these words is an answer in a built-in suite.
_WHO = """
surveyor archivist ferryman beekeeper glazier miller botanist cooper warden printer engineer
shepherd mason weaver apprentice inspector gardener carpenter brewer clerk
""".split()
_DID = """
measured repaired sketched inspected painted cleared described rebuilt photographed widened praised
mapped sheltered drained surveyed restored fenced examined
""".split()
_KIND = """
narrow weathered northern abandoned mossy crooked sunlit flooded quiet ancient distant steep wooden
overgrown lower eastern crowded frozen dusty shallow
""".split()
_THING = """
footbridge orchard granary towpath quarry boathouse meadow sluice windmill terrace lighthouse kiln
harbour stable reservoir chapel workshop vineyard causeway cellar
""".split()
_WHEN = """before the thaw|after the harvest|during the long drought|at first light|late in autumn
on market day|while the river was low|in the second winter|once the fog had lifted|after the storm
towards evening|early that spring""".replace("\n", "|").split("|")
_THEN = """needed more care than anyone had guessed|was left as it stood|drew visitors for years
proved sounder than it looked|had to wait for better weather|cost less than the council feared
became the talk of the valley|was closed for a season|never appeared on any map
changed hands twice|kept its old name|slowly returned to use""".replace("\n", "|").split("|")
_SENTENCES = (
    "The {who} {did} the {kind} {thing} {when}, and the {other} beside it {then}.",
    "{When}, the {who} {did} a {thing} that {then}, though the {kind} {other} came first.",
    "Nobody had {did} the {thing} until the {who} came {when}; the {kind} {other} {then}.",
    "According to the {who}, the {kind} {thing} {then}, so they {did} the {other} {when}.",
    "The {kind} {thing} {then}. That is why the {who} {did} the {other} {when}.",
)
_QUESTIONS = (
    "What became of the {kind} {thing} that the {who} {did}?",
    "Tell me about the {who} and the {kind} {thing}.",
    "Who looked after the {kind} {thing} {when}?",
)
_PIECE = re.compile(r"\S.{0,199}(?!\S)|\S{1,200}")
"""A line, or as many of its words as fit in 200 characters."""
_OWN_PIECE = re.compile(r".{1,200}(?!\S)|.{1,200}", re.DOTALL)
"""Joined again, these pieces give the text exactly."""


def passages(kind: str, seed: int, own: Sequence[Turn] = ()) -> Iterator[Passage]:
    """`kind` is one of `KINDS`, a file, or the suite's `own` turns, which `chat` then follows.
    A file's passages come in order, and run out."""
    if kind == OWN_FILLER:
        chat = (
            t
            for p in passages("chat", seed)
            for t in (Turn("user", p.text), Turn("assistant", p.answer))
        )
        return chain(own_passages(own), (p for turn in chat for p in own_passages([turn])))
    if kind in _MAKERS:
        random = Random(f"{kind} {seed}")
        return _distinct(_MAKERS[kind](random, number) for number in count(1))
    return (Passage(piece[0].rstrip()) for piece in _PIECE.finditer(file_text(kind)))


def own_passages(turns: Sequence[Turn]) -> Iterator[Passage]:
    """The last text of each step comes in pieces, so that a depth can be met closely."""
    for *earlier, last in steps_of(turns):
        first, *rest = _OWN_PIECE.findall(last.content) or [""]
        yield Passage(first, turns=(*earlier, replace(last, content="")))
        yield from map(Passage, rest)


def file_text(kind: str) -> str:
    """Empty for the built-in kinds."""
    if kind in (*KINDS, OWN_FILLER):
        return ""
    if not Path(kind).exists():
        raise BadRequest(f"The filler {kind!r} is neither a file nor one of {', '.join(KINDS)}.")
    return read_text(Path(kind))


def _distinct(series: Iterator[Passage]) -> Iterator[Passage]:
    seen = set()
    for passage in series:
        if passage not in seen:
            seen.add(passage)
            yield passage


def _words(random: Random) -> dict[str, str]:
    lists = {"who": _WHO, "did": _DID, "kind": _KIND, "when": _WHEN, "then": _THEN}
    words = {name: random.choice(choices) for name, choices in lists.items()}
    words["thing"], words["other"] = random.sample(_THING, 2)
    return words | {"When": words["when"].capitalize()}


def _prose(random: Random, number: int) -> Passage:
    return Passage(random.choice(_SENTENCES).format(**_words(random)))


def _chat(random: Random, number: int) -> Passage:
    words = _words(random)
    question, answer = (random.choice(forms).format(**words) for forms in (_QUESTIONS, _SENTENCES))
    return Passage(question, answer)


def _nonsense(random: Random, number: int) -> Passage:
    a, b, c, d = (
        "".join(random.choice("bdfgkptvz") + random.choice("aeiou") for _ in range(3))
        for _ in range(4)
    )
    return Passage(f"{number}. A {a} is a {b} that can {c} its {d}.")


def _record(random: Random, number: int) -> Passage:
    words = _words(random)
    site, area = f"{words['kind']} {words['thing']}", random.randrange(20, 900)
    return Passage(json.dumps({"entry": number, "site": site, "by": words["who"], "area": area}))


def _log(random: Random, number: int) -> Passage:
    words, seconds = _words(random), number * 7 + random.randrange(7)
    clock = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    level, took = random.choice(("INFO", "INFO", "DEBUG", "WARN")), random.randrange(2, 900)
    return Passage(f"{clock} {level} {words['who']}: {words['did']} {words['thing']} in {took} ms")


def _tool(random: Random, number: int) -> Passage:
    words = _words(random)
    definition = tool(
        f"{words['thing']}_{words['who']}_log_{number}",
        "List the times that a {who} {did} a {kind} {thing}.".format(**words),
        **{words["other"]: {"type": "string"}},
    )
    return Passage(json.dumps(definition))


_MAKERS: dict[str, Callable[[Random, int], Passage]] = {
    "prose": _prose,
    "nonsense": _nonsense,
    "json": _record,
    "logs": _log,
    "chat": _chat,
    "tool-results": _record,
    "tools": _tool,
}
KINDS = tuple(_MAKERS)
