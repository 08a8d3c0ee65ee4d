"""Where does each person live? One name finds the fact, so the smallest models can do it."""

# ruff: noqa: SIM905

from leadline.judge import Expect
from leadline.probe.cases import Case, Suite
from leadline.probe.suites.recall import CITIES, OWNERS

MORE_NAMES = """
Aaron Alice Andrew Arthur Barbara Bella Boris Brian Bruno Carmen Chloe Clara Colin Daniel David
Edith Elena Eric Esther Fatima Fiona Frank Gemma George Gloria Harold Henry Hugo Irene Isaac Jack
Janet Jasmine Joseph Julia Karen Kevin Laura Leon Linda Louis Martin Maya Michael Monica Nathan
Nina Oliver Olga Pablo Patrick Peter Philip Quentin Rachel Ravi Robert Ruth Sandra Sarah Simon
Sophie Steven Susan Sylvia Thomas Tina Ursula Victor Vincent Walter William Yvonne Zachary Agnes
Bernard Cecilia Dennis Emma Gordon
""".split()


def suite() -> Suite:
    homes = dict(zip([*OWNERS, *MORE_NAMES], CITIES, strict=False))
    cases = [
        Case(
            name.lower(),
            f"Where does {name} live?",
            Expect(contains=city),
            facts=[f"{name} lives in {city}."],
        )
        for name, city in homes.items()
    ]
    return Suite(
        "lookup",
        cases,
        description="An easier recall for the smallest models: one fact for each name",
        system="Answer from what you were told, with only the name of the city.",
        max_tokens=128,
    )
