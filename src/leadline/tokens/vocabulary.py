"""A model's own tokenizer, rebuilt from the `tokenizer.ggml.*` keys of its GGUF file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from tokenizers import Encoding, Regex, Tokenizer, decoders, normalizers, pre_tokenizers
from tokenizers.models import BPE

from leadline.tokens.splits import Split, likely_splits

_SPECIAL_TYPES = (2, 3, 4)
"""Unknown, control and user-defined tokens. Servers match these wherever their text stands."""
_SPACE = "▁"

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

    def __init__(self, metadata: Mapping[str, Any], split: Split | None = None) -> None:
        keys = _keys(metadata)
        self._split = split or splits_to_try(metadata)[0]
        try:
            self._tokenizer = _build(keys, self._split).compile()
        except Exception as error:  # The library raises nothing more specific.
            raise ValueError(f"the vocabulary can't be rebuilt: {error}") from error

    def count(self, text: str) -> int:
        if len(text) <= _PIECE:
            return len(self._encode(text))
        return sum(len(self._encode(piece)) for piece in self._pieces(text))

    def encode(self, text: str) -> list[int]:
        return self._encode(text).ids

    def decode(self, ids: Sequence[int]) -> str:
        return self._tokenizer.decode(ids, skip_special_tokens=False)

    def _encode(self, text: str) -> Encoding:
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


def splits_to_try(metadata: Mapping[str, Any]) -> list[Split]:
    """The ways in which a server might split text for this vocabulary, likeliest first."""
    keys = _keys(metadata)
    if keys.model == "gpt2":
        return likely_splits(keys.pre)
    prefix = keys.model == "llama" if keys.add_space_prefix is None else keys.add_space_prefix
    return [Split(space_prefix=prefix), Split(space_prefix=not prefix)]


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


def _build(keys: _Keys, split: Split) -> Tokenizer:
    ids = {token: index for index, token in enumerate(keys.tokens)}
    if keys.model == "gpt2":
        model = BPE(ids, _merges(keys, ids), byte_level=True, ignore_merges=split.whole_words)
        tokenizer = Tokenizer(model)
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.Split(Regex(pattern)) for pattern in split.patterns]
        )
        tokenizer.decoder = decoders.ByteLevel()
    else:
        tokenizer = Tokenizer(BPE(ids, _merges(keys, ids), byte_fallback=True))
        prefix = [normalizers.Prepend(_SPACE)] if split.space_prefix else []
        tokenizer.normalizer = normalizers.Sequence([*prefix, normalizers.Replace(" ", _SPACE)])
        tokenizer.decoder = decoders.Sequence(
            [decoders.Replace(_SPACE, " "), decoders.ByteFallback(), decoders.Fuse()]
        )
    kinds = zip(keys.tokens, keys.token_type, strict=False)
    tokenizer.add_special_tokens([token for token, kind in kinds if kind in _SPECIAL_TYPES])
    return tokenizer


def _merges(keys: _Keys, ids: dict[str, int]) -> list[tuple[str, str]]:
    if keys.merges and not (keys.model == "llama" and keys.scores):
        return [(pair[: (at := pair.index(" ", 1))], pair[at + 1 :]) for pair in keys.merges]
    # SentencePiece lists no merges: any two tokens merge if they spell one, best score first.
    scores = keys.scores or []
    return [
        (token[:at], token[at:])
        for token in sorted(ids, key=lambda token: -scores[ids[token]])
        for at in range(1, len(token))
        if token[:at] in ids and token[at:] in ids
    ]
