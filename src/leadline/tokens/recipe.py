"""What a tokenizer is built from, made out of a GGUF file's keys or a tokenizer.json."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from leadline.tokens import merges
from leadline.tokens.splits import SPACE, Split, likely_splits, named_split

SPECIAL_TYPES = (2, 3, 4)
"""Unknown, control and user-defined tokens. Servers match these wherever their text stands."""
_MANY_MERGES = 250_000
"""Each takes 180 bytes, so a longer list is worth two seconds of pruning."""
_NOT_BYTE_LEVEL = ("gemma4", "granite-embed-multi-311m", "mmbert", "sarvam-moe", "domyn-small")
"""These rules have SentencePiece's spelling, even in a file of the kind `gpt2`."""

_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_STAND_INS = {byte: 256 + n for n, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))}


def byte_letters(data: bytes) -> str:
    """Bytes as a byte-level vocabulary spells them, with one printable character for each."""
    return data.decode("latin-1").translate(_STAND_INS)


class Recipe(Struct, frozen=True):
    spec: str
    """The text of a tokenizer.json."""
    split: Split | None = None
    """For a spec that holds only the tokens and merges, these three give the rest."""
    specials: list[str] = []
    composes: bool = False
    """The text's accents are composed first, as Unicode's form NFC has them."""
    exact: bool = True


class Keys(Struct, rename=lambda name: f"tokenizer.ggml.{name}"):
    """A vocabulary as a GGUF file holds it."""

    model: str
    tokens: list[str]
    token_type: list[int] = []
    merges: list[str] | None = None
    scores: list[float] | None = None
    pre: str = "default"
    add_space_prefix: bool | None = None

    @property
    def byte_level(self) -> bool:
        return self.model == "gpt2" and self.pre not in _NOT_BYTE_LEVEL

    def splits(self) -> list[Split]:
        """The ways in which a server might split text for this vocabulary, likeliest first."""
        if self.byte_level:
            return likely_splits(self.pre)
        joiners = set(re.findall(f"([^{SPACE}\0]){SPACE}", "\0".join(self.tokens)))
        split = Split((), joiners="".join(sorted(joiners)))
        prefix = self.model == "llama" if self.add_space_prefix is None else self.add_space_prefix
        return [replace(split, space_prefix=each) for each in (prefix, not prefix)]

    def recipe(self, split: Split | None = None) -> Recipe:
        """By default, text is split by the rule that the file names."""
        ids = {token: index for index, token in enumerate(self.tokens)}
        if self.scores and (self.model == "llama" or not self.merges):
            pairs = merges.from_scores(ids, self.scores)
        else:
            pairs = self.merges or []
        model = {
            "type": "BPE",
            "vocab": ids,
            "merges": _pruned(pairs),
            "byte_level": self.byte_level,
            "byte_fallback": not self.byte_level,
        }
        spec = msgspec.json.encode({"version": "2.0", "added_tokens": [], "model": model})
        kinds = zip(self.tokens, self.token_type, strict=False)
        return Recipe(
            spec.decode(),
            split or (named_split(self.pre) if self.byte_level else self.splits()[0]),
            [token for token, kind in kinds if kind in SPECIAL_TYPES],
        )

    def only_for(self, text: str) -> "Keys":
        """Only the tokens that can form in `text`. They count it alike, and are quick to build."""
        if self.byte_level:
            text = byte_letters(text.encode() + bytes(range(256)))
        else:
            text = f" {text}".replace(" ", SPACE) + "".join(f"<0x{n:02X}>" for n in range(256))
        kept = [index for index, token in enumerate(self.tokens) if token in text]
        tokens = [self.tokens[index] for index in kept]
        formed = set(tokens)
        return replace(
            self,
            tokens=tokens,
            token_type=self.token_type and [self.token_type[index] for index in kept],
            scores=self.scores and [self.scores[index] for index in kept],
            merges=self.merges and [m for m in self.merges if m.replace(" ", "") in formed],
        )


def gguf_keys(metadata: Mapping[str, Any]) -> Keys:
    """Raises ValueError for metadata that holds no vocabulary of a known kind."""
    try:
        keys = msgspec.convert(metadata, Keys)
    except msgspec.ValidationError as error:
        raise ValueError(f"the model has no readable vocabulary: {error}") from None
    if keys.model not in ("gpt2", "llama", "gemma4"):
        raise ValueError(f"vocabularies of the kind {keys.model!r} aren't supported")
    if not (keys.merges or keys.scores):
        raise ValueError("the vocabulary has neither merges nor scores")
    if any(column and len(column) != len(keys.tokens) for column in (keys.scores, keys.token_type)):
        raise ValueError("the vocabulary can't be rebuilt: its lists differ in length")
    return keys


class _Model(Struct):
    merges: list[str | tuple[str, str]] = []


def json_recipe(text: str) -> Recipe:
    """A tokenizer.json, with its merges in the form that takes the least memory."""
    try:
        spec = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
        listed = msgspec.json.decode(spec["model"], type=_Model).merges
        model = msgspec.json.decode(spec["model"], type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, KeyError, RecursionError) as error:
        raise ValueError(f"it isn't a tokenizer.json: {error}") from None
    pairs = [merge if isinstance(merge, str) else " ".join(merge) for merge in listed]
    if not pairs or any(pair.count(" ") != 1 for pair in pairs):
        return Recipe(text)
    smaller = {**spec, "model": {**model, "merges": _pruned(pairs)}}
    return Recipe(msgspec.json.encode(smaller).decode())


def _pruned(pairs: list[str]) -> list[str]:
    return merges.reachable(pairs) if len(pairs) > _MANY_MERGES else pairs
