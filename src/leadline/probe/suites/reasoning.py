"""Questions that a lookup can't answer: chains of two or three facts, counts, and hints."""

# ruff: noqa: SIM905

from collections.abc import Iterator
from itertools import product
from random import Random

from leadline.judge import Expect
from leadline.probe.cases import Case, Suite
from leadline.probe.suites.lookup import MORE_NAMES
from leadline.probe.suites.recall import OWNERS

CASES_OF_A_KIND = 30

_SURNAMES = "Okafor Lindqvist Moreau Tanaka Novak Haddad".split()
_TIES = "mentor landlord dentist cousin".split()
_PETS = "cat dog rabbit parrot hamster tortoise".split()
_NUMBERS = {2: "two", 3: "three", 4: "four", 5: "five"}
_HINTS = {
    ("{name} wakes up beside {thing} every morning.", "Who lives in {kind}?"): """
        the Eiffel Tower=France, the Colosseum=Italy, the Taj Mahal=India, the Kremlin=Russia,
        Big Ben=England, the Acropolis=Greece, Mount Fuji=Japan, the Sphinx=Egypt,
        Machu Picchu=Peru, the Brandenburg Gate=Germany""",
    ("{name} practises {thing} every weekend.", "Who plays {kind}?"): """
        slam dunks=basketball, home runs=baseball, checkmates=chess, corner kicks=soccer,
        touchdowns=football, birdie putts=golf, slap shots=hockey, scrums=rugby,
        royal flushes=poker, Wimbledon serves=tennis""",
    ("{name} earns money by {thing}.", "Who is {kind}?"): """
        flying airliners=a pilot, fixing leaky pipes=a plumber, cutting hair=a barber,
        making bread=a baker, delivering babies=a midwife, selling roses=a florist,
        defending the accused=a lawyer, treating sick horses=a vet,
        putting out blazes=a firefighter, studying galaxies=an astronomer""",
}
"""Each fact and its question have no word in common."""


def suite() -> Suite:
    random = Random(0)
    people = [f"{first} {last}" for first, last in product(MORE_NAMES, _SURNAMES)]
    names = iter(random.sample(people, len(people)))
    numbers = iter(random.sample(range(100, 1000), 900))
    cases = [
        *(
            _chain(n, links, random, names, numbers)
            for links in (1, 2)
            for n in range(CASES_OF_A_KIND)
        ),
        *(_count(n, random, names) for n in range(CASES_OF_A_KIND)),
        *_hints(),
    ]
    return Suite(
        "reasoning",
        cases,
        description="Two or three facts joined, counts, and facts with no word of the question",
        system="Answer from what you were told, with only the number or the name.",
        max_tokens=128,
    )


def _chain(
    number: int, links: int, random: Random, names: Iterator[str], numbers: Iterator[int]
) -> Case:
    """The person in the question has a locker too, which is the wrong answer."""
    people, ties = [next(names) for _ in range(links + 1)], random.sample(_TIES, links)
    right, wrong = next(numbers), next(numbers)
    facts = [f"The {tie} of {people[i]} is {people[i + 1]}." for i, tie in enumerate(ties)]
    facts.append(f"{people[-1]} has locker {right}.")
    random.shuffle(facts)
    whose = "".join(f"the {tie} of " for tie in reversed(ties))
    return Case(
        f"{_NUMBERS[links + 1]}-facts-{number + 1}",
        f"Which locker does {whose}{people[0]} have?",
        Expect(contains=right, excludes=wrong),
        facts=facts,
        look_alikes=[f"{people[0]} has locker {wrong}."],
    )


def _count(number: int, random: Random, names: Iterator[str]) -> Case:
    name, count = next(names), list(_NUMBERS)[number % len(_NUMBERS)]
    other, *pets = random.sample(_PETS, count + 1)
    return Case(
        f"count-{number + 1}",
        f"How many animals has {name} adopted?",
        Expect(
            pattern=rf"(?i)\b({count}|{_NUMBERS[count]})\b",
            excludes=[form for n, word in _NUMBERS.items() if n != count for form in (n, word)],
        ),
        facts=[f"{name} adopted a {pet}." for pet in pets],
        look_alikes=[f"{name} once photographed a {other}."],
        answer=str(count),
    )


def _hints() -> Iterator[Case]:
    hints = [
        (fact, question, *pair.strip().split("="))
        for (fact, question), pairs in _HINTS.items()
        for pair in pairs.split(",")
    ]
    names = OWNERS[: len(hints)]
    for number, (name, (fact, question, thing, kind)) in enumerate(zip(names, hints, strict=True)):
        yield Case(
            f"hint-{number + 1}",
            question.format(kind=kind),
            Expect(contains=name, excludes=[other for other in names if other != name]),
            facts=[fact.format(name=name, thing=thing)],
        )
