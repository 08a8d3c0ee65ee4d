"""Short names for charts and terminals. They keep the words that tell the runs apart."""

import re
from collections import Counter
from collections.abc import Sequence

from leadline.report.comparison import Contender
from leadline.report.text import line

_WORD = re.compile(r"[-:/\\ (),]*[^-:/\\ (),]+\)?")
"""A word, with the separators before it."""
_SEPARATORS = "-:/\\ (),"
_GAP = "..."


def short_names(contenders: Sequence[Contender], most: int) -> dict[Contender, str]:
    """Names of at most `most` characters. No two are the same."""
    words = {contender: _WORD.findall(contender.label) for contender in contenders}
    uses = Counter(word for own in words.values() for word in set(map(_bare, own)))
    names = {
        contender: contender.label if len(contender.label) <= most else _shorter(own, uses, most)
        for contender, own in words.items()
    }
    repeats = Counter(names.values())
    for contender, name in names.items():
        if repeats[name] > 1 or len(name) > most:
            run = f" #{contender.run.id}" if contenders[1:] else ""
            names[contender] = line(name, max(most - len(run), 5)) + run
    return names


def _bare(word: str) -> str:
    return word.strip(_SEPARATORS)


def _shorter(words: list[str], uses: Counter[str], most: int) -> str:
    """Leave out the words that the most names share, from the end, until the rest fits."""
    order = sorted(range(len(words)), key=lambda at: (uses[_bare(words[at])], at))
    name = ""
    for count in range(len(words), 0, -1):
        kept, name = set(order[:count]), ""
        for at, word in enumerate(words):
            if at in kept:
                name += word.lstrip(_SEPARATORS) if name.endswith(_GAP) else word
            elif not name.endswith(_GAP):
                name += _GAP
        if len(name) <= most:
            break
    return name
