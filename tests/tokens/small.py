"""A byte-level vocabulary that is small enough to build in every test."""

_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = [*map(chr, _PRINTABLE), *(chr(256 + n) for n in range(256 - len(_PRINTABLE)))]
_MERGES = ["t h", "th e", "Ġ the", "1 2", "3 4", "12 34", "0 0", "Ċ Ċ", ". Ċ", "' s", 'Ġ "']


def metadata(pre="gpt-2"):
    tokens = [*_BYTES, *(merge.replace(" ", "") for merge in _MERGES)]
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": pre,
        "tokenizer.ggml.tokens": [*tokens, "<|start|>", "<|end|>"],
        "tokenizer.ggml.token_type": [1] * len(tokens) + [3, 4],
        "tokenizer.ggml.merges": _MERGES,
    }
