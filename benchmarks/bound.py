"""The count that needs no vocabulary, beside real ones.

python -m benchmarks.bound compare --vocabularies FILE... --texts FILE...
python -m benchmarks.bound measure --vocabularies FILE... --texts FILE...

`compare` prints how many times the true count the bound is. `measure` writes the bound's table
afresh, from the commonest pieces of the texts. A vocabulary is a GGUF file or a tokenizer.json.
"""

import argparse
import json
import random
import string
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path

from leadline.tokens import bound
from leadline.tokens.files import read_vocabulary

PIECES = 30_000
LONGEST_PIECE = 20
SHORT_TEXTS = 200
BEFORE_A_WORD = ["a" + sign for sign in "\n\t._(-/\"',=[<:\\*`@$&#1"]


def dearest(vocabularies, text, befores):
    """The most tokens that `text` adds after any of `befores`, or takes at the very start."""
    return max(
        max(v.count(text) - 1, *(v.count(before + text) - v.count(before) for before in befores))
        for v in vocabularies
    )


def neighbours(piece):
    """What may stand before a piece, and take its first character into another token."""
    if piece.isspace():
        return ["a", "a\n", "a" + piece]
    if piece[0] == " ":
        return ["a", "a\n   "]
    if piece[0].isalpha():
        return BEFORE_A_WORD + (["get", "HTTP"] if piece[0].isupper() else [])
    return ["a", "a " + piece]


def by_tokens(vocabularies, texts, befores):
    found = defaultdict(list)
    for text in sorted(texts):
        if (tokens := dearest(vocabularies, text, befores(text))) < len(text.encode()):
            found[tokens].append(text)
    return dict(sorted(found.items()))


def measure(vocabularies, texts):
    seen = Counter(piece for text in texts.values() for piece in bound.PIECE.findall(text))
    common = [piece for piece, _ in seen.most_common(PIECES) if len(piece) <= LONGEST_PIECE]
    letters = [chr(code) for code in range(0x80, 0x10000) if chr(code).isprintable()]
    characters = by_tokens(vocabularies, letters, lambda letter: ["a", "a ", letter])
    pairs = [
        *map("".join, product(" " + string.ascii_letters, string.ascii_lowercase)),
        *map("".join, product(" " + string.ascii_uppercase, string.ascii_uppercase)),
    ]
    table = {
        "pieces": by_tokens(vocabularies, common, neighbours),
        "characters": {tokens: "".join(found) for tokens, found in characters.items()},
        "pairs": by_tokens(vocabularies, pairs, lambda _: ["a1"])[1],
    }
    text = json.dumps(table, ensure_ascii=False, separators=(",", ":"))
    Path(bound.__file__).with_suffix(".json").write_text(text + "\n", "utf-8")


def compare(vocabularies, texts):
    """Each text whole, and short stretches of it that start and end anywhere."""
    count, rng = bound.Bound().count, random.Random(0)
    print("text", *vocabularies, "short texts counted low", sep="\t")
    for name, text in texts.items():
        starts = (rng.randrange(len(text)) for _ in range(SHORT_TEXTS))
        short = [text[start : start + rng.choice([2, 5, 12, 30, 100])] for start in starts]
        low = sum(count(part) < v.count(part) for part in short for v in vocabularies.values())
        ratios = (f"{count(text) / v.count(text):.2f}" for v in vocabularies.values())
        print(name, *ratios, low, sep="\t")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["compare", "measure"])
    parser.add_argument("--vocabularies", type=Path, nargs="+", required=True)
    parser.add_argument("--texts", type=Path, nargs="+", required=True)
    chosen = parser.parse_args()
    vocabularies = {path.stem: read_vocabulary(path) for path in chosen.vocabularies}
    texts = {str(path): path.read_text("utf-8", "replace") for path in chosen.texts}
    if chosen.job == "measure":
        measure(list(vocabularies.values()), texts)
    else:
        compare(vocabularies, texts)


if __name__ == "__main__":
    main()
