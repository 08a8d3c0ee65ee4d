"""A model's own tokenizer."""

import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cachetools import LRUCache
from tokenizers import (
    CompiledTokenizer,
    Encoding,
    Regex,
    Tokenizer,
    decoders,
    normalizers,
    pre_tokenizers,
)
from tokenizers.models import BPE

from leadline.conversation.abandon import checkpoint
from leadline.tokens.recipe import Recipe, gguf_keys
from leadline.tokens.splits import SPACE, Split

_PIECE = 1 << 14
"""A longer text is counted in pieces of about this many characters, and their counts are kept.
So a text that only grew at its end is counted only at its end."""
_LONGEST_PIECE = 1 << 16
"""The tokenizer keeps 50 bytes for each character of the longest word that it has met."""
_KEPT_PIECES = 4096
_BETWEEN_WORDS = re.compile(r" (?<=[^\W_] )[^\W_]")
_CUT, _LIKE_CUT = "\ufdd0", "\ufdd1"
"""Two code points that Unicode leaves to programs. No vocabulary has a token for either."""
_SURROGATE = re.compile("[\ud800-\udfff]")


class Vocabulary:
    def __init__(self, source: Recipe | Mapping[str, Any]) -> None:
        """`source` may be a GGUF file's metadata. Raises ValueError if it can't be used."""
        recipe = source if isinstance(source, Recipe) else gguf_keys(source).recipe()
        self.exact = recipe.exact
        # The tokenizer keeps a cache of up to 35 MB for each thread that is in it at one time.
        self._lock = threading.Lock()
        self._counts: LRUCache[tuple[int, int], int] = LRUCache(_KEPT_PIECES)
        try:
            self._tokenizer = _compile(recipe)
            self._adds_space = self.encode("a") + self.encode("b") == self.encode("a b")
        except Exception as error:  # The library raises nothing more specific.
            raise ValueError(f"the vocabulary can't be rebuilt: {error}") from error

    def count(self, text: str) -> int:
        if len(text) <= _PIECE:
            return len(self._encode(text))
        return sum(map(self._count_piece, self._pieces(text)))

    def encode(self, text: str) -> list[int]:
        return self._encode(text).ids

    def decode(self, ids: Sequence[int]) -> str:
        return self._tokenizer.decode(ids, skip_special_tokens=False)

    def _encode(self, text: str) -> Encoding:
        checkpoint()
        with self._lock:
            try:
                return self._tokenizer.encode(text, add_special_tokens=False)
            except (TypeError, UnicodeError):  # Half an emoji, which servers replace likewise.
                whole = _SURROGATE.sub("\ufffd", text)
                return self._tokenizer.encode(whole, add_special_tokens=False)

    def _count_piece(self, piece: str) -> int:
        key = len(piece), hash(piece)
        with self._lock:
            tokens = self._counts.get(key)
        if tokens is None:
            tokens = len(self._encode(piece))
            with self._lock:
                self._counts[key] = tokens
        return tokens

    def _pieces(self, text: str) -> Iterator[str]:
        """Cuts between two words, which changes no count, unless there are none for too long."""
        start = 0
        while start < len(text):
            word = _BETWEEN_WORDS.search(text, start + _PIECE, start + _LONGEST_PIECE)
            end = word.start() if word else start + _LONGEST_PIECE
            yield text[start:end]
            start = end + bool(word and self._adds_space)


def _compile(recipe: Recipe) -> CompiledTokenizer:
    # Unlike its constructors, the library's JSON reader lets other threads run.
    tokenizer = Tokenizer.from_str(recipe.spec)
    tokenizer.truncation = tokenizer.padding = None
    if split := recipe.split:
        assert isinstance(tokenizer.model, BPE)
        if split.whole_words:
            tokenizer.model.ignore_merges = True
        steps: list[normalizers.Normalizer] = [normalizers.NFC()] if recipe.composes else []
        if split.space_prefix is None:
            tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
                [pre_tokenizers.Split(Regex(pattern)) for pattern in split.patterns]
            )
            tokenizer.decoder = decoders.ByteLevel()
        else:
            steps += _sentence_piece_steps(split)
            tokenizer.pre_tokenizer = pre_tokenizers.CharDelimiterSplit(_CUT)
            tokenizer.decoder = decoders.Sequence(
                [decoders.Replace(SPACE, " "), decoders.ByteFallback(), decoders.Fuse()]
            )
        if steps:
            tokenizer.normalizer = normalizers.Sequence(steps)
        tokenizer.add_special_tokens(recipe.specials)
    return tokenizer.compile()


def _sentence_piece_steps(split: Split) -> list[normalizers.Normalizer]:
    """SentencePiece doesn't split. It is quicker if we do, at the spaces that no token spans.

    Marking those places with plain replacements takes half the time of a pattern.
    """
    return [
        *([normalizers.Prepend(SPACE)] if split.space_prefix else []),
        normalizers.Replace(_CUT, _LIKE_CUT),
        normalizers.Replace(" ", _CUT + SPACE),
        *(normalizers.Replace(joiner + _CUT, joiner) for joiner in SPACE + split.joiners),
    ]
