"""A model's own tokenizer, rebuilt from the `tokenizer.ggml.*` keys of its GGUF file."""

import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from tokenizers import Encoding, Regex, Tokenizer, decoders, normalizers, pre_tokenizers
from tokenizers.models import BPE

from leadline.tokens import merges
from leadline.tokens.splits import Split, likely_splits

_SPECIAL_TYPES = (2, 3, 4)
"""Unknown, control and user-defined tokens. Servers match these wherever their text stands."""
_SPACE = "▁"
_MANY_MERGES = 250_000
"""Each takes 180 bytes, so a longer list is worth two seconds of pruning."""

_PIECE = 1 << 16
"""Longer texts are counted in pieces, as the tokenizer keeps 50 bytes for each character of the
longest word that it has met."""
_WORD_END = re.compile(r"[^\W_](?= [^\W_])")
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Keys(Struct, rename=lambda name: f"tokenizer.ggml.{name}"):
    model: str
    tokens: list[str]
    token_type: list[int] = []
    merges: list[str] | None = None
    scores: list[float] | None = None
    pre: str = "default"
    add_space_prefix: bool | None = None


class Vocabulary:
    """Raises ValueError for metadata that holds no vocabulary of a known kind."""

    exact = True

    def __init__(self, metadata: Mapping[str, Any]) -> None:
        keys = _keys(metadata)
        # The tokenizer keeps a cache of up to 35 MB for each thread that is in it at one time.
        self._lock = threading.Lock()
        self.splits = _splits(keys)
        """The ways in which a server might split text for this vocabulary, likeliest first."""
        try:
            self._recipe = _recipe(keys)
            self.split_by(self.splits[0])
        except Exception as error:  # The library raises nothing more specific.
            raise ValueError(f"the vocabulary can't be rebuilt: {error}") from error

    def split_by(self, split: Split) -> None:
        recipe = self._recipe
        assert isinstance(recipe.model, BPE)
        if recipe.model.ignore_merges != split.whole_words:
            recipe.model.ignore_merges = split.whole_words
        recipe.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.Split(Regex(pattern)) for pattern in split.patterns]
        )
        if split.space_prefix is not None:
            prefix = [normalizers.Prepend(_SPACE)] if split.space_prefix else []
            recipe.normalizer = normalizers.Sequence([*prefix, normalizers.Replace(" ", _SPACE)])
        self._split, self._tokenizer = split, recipe.compile()

    def count(self, text: str) -> int:
        if len(text) <= _PIECE:
            return len(self._encode(text))
        return sum(len(self._encode(piece)) for piece in self._pieces(text))

    def encode(self, text: str) -> list[int]:
        return self._encode(text).ids

    def decode(self, ids: Sequence[int]) -> str:
        return self._tokenizer.decode(ids, skip_special_tokens=False)

    def _encode(self, text: str) -> Encoding:
        with self._lock:
            try:
                return self._tokenizer.encode(text)
            except (TypeError, UnicodeError):  # Half an emoji, which servers replace likewise.
                return self._tokenizer.encode(_SURROGATE.sub("\ufffd", text))

    def _pieces(self, text: str) -> Iterator[str]:
        """Cuts between two words, which changes no count, if there are two near the end."""
        start = 0
        while len(text) - start > _PIECE:
            end = start + _PIECE
            if word := _WORD_END.search(text, end - 1024, end):
                end = word.end()
            yield text[start:end]
            start = end + bool(word and self._split.space_prefix)
        yield text[start:]


def _keys(metadata: Mapping[str, Any]) -> _Keys:
    try:
        keys = msgspec.convert(metadata, _Keys)
    except msgspec.ValidationError as error:
        raise ValueError(f"the model has no readable vocabulary: {error}") from None
    if keys.model not in ("gpt2", "llama", "gemma4"):
        raise ValueError(f"vocabularies of the kind {keys.model!r} aren't supported")
    if not (keys.merges or keys.scores):
        raise ValueError("the vocabulary has neither merges nor scores")
    return keys


def _splits(keys: _Keys) -> list[Split]:
    if keys.model == "gpt2":
        return likely_splits(keys.pre)
    # SentencePiece doesn't split. It is quicker if we do, at the spaces that no token spans.
    spanned = sorted(set(re.findall(f"([^{_SPACE}\0]){_SPACE}", "\0".join(keys.tokens))))
    joins = "".join(rf"\x{{{ord(character):x}}}{_SPACE}+|" for character in spanned)
    words = (f"{_SPACE}*(?:{joins}[^{_SPACE}])+",)
    prefix = keys.model == "llama" if keys.add_space_prefix is None else keys.add_space_prefix
    return [Split(words, space_prefix=prefix), Split(words, space_prefix=not prefix)]


def _recipe(keys: _Keys) -> Tokenizer:
    ids = {token: index for index, token in enumerate(keys.tokens)}
    if keys.merges and not (keys.model == "llama" and keys.scores):
        pairs = keys.merges
    else:
        pairs = merges.from_scores(ids, keys.scores or [])
    byte_level = keys.model == "gpt2"
    model = {
        "type": "BPE",
        "vocab": ids,
        "merges": merges.reachable(pairs) if len(pairs) > _MANY_MERGES else pairs,
        "byte_level": byte_level,
        "byte_fallback": not byte_level,
    }
    # Unlike its constructors, the library's JSON reader lets other threads run.
    spec = msgspec.json.encode({"version": "2.0", "added_tokens": [], "model": model})
    recipe = Tokenizer.from_str(spec.decode())
    pieces = [decoders.Replace(_SPACE, " "), decoders.ByteFallback(), decoders.Fuse()]
    recipe.decoder = decoders.ByteLevel() if byte_level else decoders.Sequence(pieces)
    kinds = zip(keys.tokens, keys.token_type, strict=False)
    recipe.add_special_tokens([token for token, kind in kinds if kind in _SPECIAL_TYPES])
    return recipe
