"""Where is each person's thing? Every owner has three things, and every thing many owners."""

# ruff: noqa: SIM905

from leadline.judge import Expect
from leadline.probe.cases import Case, Suite

OWNERS = """
Nadia Omar Priya Tomas Ingrid Kofi Mei Rafael Yusuf Greta Hana Diego Amara Felix Leila Marek Noor
Oscar Rosa Samir Tessa Umar Vera Wendy Xavier Yara Zoe Anton Bianca Carlos Dalia Emil Farah Gustav
Helen Ivan Jonas Keiko Lucas Marta
""".split()
_THINGS = """
violin bicycle camera passport telescope kayak laptop piano suitcase tent guitar watch
""".split()
CITIES = """
Lisbon Oslo Vienna Prague Dublin Madrid Berlin Warsaw Athens Helsinki Zurich Geneva Munich Hamburg
Naples Milan Venice Turin Seville Valencia Porto Lyon Marseille Bordeaux Antwerp Rotterdam
Amsterdam Brussels Copenhagen Stockholm Bergen Tallinn Vilnius Budapest Bucharest Belgrade Zagreb
Istanbul Ankara Cairo Tunis Algiers Casablanca Dakar Lagos Accra Nairobi Kampala Lusaka Harare
Durban Luanda Khartoum Tehran Baghdad Beirut Amman Riyadh Dubai Doha Muscat Karachi Lahore Delhi
Mumbai Chennai Kolkata Dhaka Colombo Kathmandu Bangkok Hanoi Manila Jakarta Singapore Taipei Seoul
Busan Tokyo Osaka Kyoto Beijing Shanghai Sydney Melbourne Brisbane Perth Auckland Wellington
Honolulu Seattle Portland Denver Dallas Houston Chicago Detroit Boston Atlanta Miami Phoenix
Memphis Nashville Baltimore Toronto Montreal Ottawa Calgary Vancouver Havana Kingston Caracas Quito
Santiago Montevideo London Glasgow Edinburgh Cardiff Belfast Liverpool Manchester Bristol Oxford
Paris Barcelona Frankfurt Cologne Dresden Salzburg Moscow Minsk Tbilisi Tashkent Kabul Tripoli
Kigali Mombasa Pittsburgh Orlando
""".split()


def suite() -> Suite:
    cities, cases = iter(CITIES), []
    for number, owner in enumerate(OWNERS):
        things = [_THINGS[(number + step) % len(_THINGS)] for step in (0, 4, 7)]
        places = {thing: next(cities) for thing in things}
        facts = {thing: [f"{owner}'s {thing} is in {city}."] for thing, city in places.items()}
        if number % 2:
            moved = things[0]
            places[moved] = next(cities)
            facts[moved].append(f"Correction: {owner}'s {moved} is in {places[moved]}.")
        for thing in things:
            others = [other for other in things if other != thing and len(facts[other]) == 1]
            cases.append(
                Case(
                    f"{owner.lower()}-{thing}",
                    f"In which city is {owner}'s {thing}?",
                    Expect(contains=places[thing], excludes=[places[other] for other in others]),
                    facts=facts[thing],
                    look_alikes=[facts[other][0] for other in others],
                )
            )
    return Suite(
        "recall",
        cases,
        description="Facts planted across the filler, with look-alikes and later corrections",
        system="Answer from what you were told, with only the name of the city. "
        "A correction replaces what came before it.",
        max_tokens=128,
    )
