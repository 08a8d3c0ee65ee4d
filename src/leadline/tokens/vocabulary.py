"""A model's own tokenizer, rebuilt from the `tokenizer.ggml.*` keys of its GGUF file."""

from collections.abc import Mapping, Sequence
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, decoders, normalizers, pre_tokenizers
from tokenizers.models import BPE

from leadline.tokens.splits import Split, likely_splits

_NORMAL, _UNKNOWN, _CONTROL, _USER_DEFINED = 1, 2, 3, 4
_SPACE = "▁"


class Vocabulary:
    """Raises ValueError for metadata that holds no vocabulary of a known kind."""

    exact = True

    def __init__(self, metadata: Mapping[str, Any], split: Split | None = None) -> None:
        keys = {key.removeprefix("tokenizer.ggml."): value for key, value in metadata.items()}
        self._tokenizer = _build(keys, split).compile()

    def count(self, text: str) -> int:
        return len(self._tokenizer.encode(text))

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text).ids

    def decode(self, ids: Sequence[int]) -> str:
        return self._tokenizer.decode(ids, skip_special_tokens=False)


def _build(keys, split):
    tokens = keys["tokens"]
    ids = {token: index for index, token in enumerate(tokens)}
    if keys["model"] == "gpt2":
        split = split or likely_splits(keys.get("pre", ""))[0]
        tokenizer = Tokenizer(
            BPE(ids, _listed(keys), byte_level=True, ignore_merges=split.whole_words)
        )
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.Split(Regex(p)) for p in split.patterns]
        )
        tokenizer.decoder = decoders.ByteLevel()
    else:
        merges = _listed(keys) if keys["model"] == "gemma4" else _scored(ids, keys["scores"])
        tokenizer = Tokenizer(BPE(ids, merges, byte_fallback=True))
        steps = [normalizers.Replace(" ", _SPACE)]
        if keys.get("add_space_prefix", keys["model"] == "llama"):
            steps.append(normalizers.Prepend(_SPACE))
        tokenizer.normalizer = normalizers.Sequence(steps)
        tokenizer.decoder = decoders.Sequence(
            [decoders.Replace(_SPACE, " "), decoders.ByteFallback(), decoders.Fuse()]
        )
    tokenizer.add_special_tokens([t for t, k in zip(tokens, keys["token_type"]) if k in (2, 3, 4)])
    return tokenizer


def _listed(keys):
    return [(m[: (at := m.index(" ", 1))], m[at + 1 :]) for m in keys["merges"]]


def _scored(ids, scores):
    return [
        (t[:at], t[at:])
        for t in sorted(ids, key=lambda t: -scores[ids[t]])
        for at in range(1, len(t))
        if t[:at] in ids and t[at:] in ids
    ]
