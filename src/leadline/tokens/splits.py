"""How each family of byte-level vocabularies splits text into words before merging.

A GGUF file only names its rule, in `tokenizer.ggml.pre`. The patterns are spelled as their
publishers spell them, because `tokenizers` has fast paths for those spellings.
"""

from msgspec import Struct


class Split(Struct, frozen=True):
    patterns: tuple[str, ...]
    """Each splits the pieces that the one before it left."""
    whole_words: bool = False
    """A word that is itself a token skips the merges."""
    space_prefix: bool | None = None
    """Whether SentencePiece puts a space in front of the text. None for byte-level rules."""


_ENDINGS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SIGNS = r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_GPT2 = rf"'s|'t|'re|'ve|'m|'ll|'d| ?\p{{L}}+| ?\p{{N}}+|{_SIGNS}|\s+(?!\S)|\s+"
_DIGIT, _THREE_DIGITS = r"\p{N}", r"\p{N}{1,3}"


def _words(digits: str) -> str:
    return rf"{_ENDINGS}|{_LEAD}\p{{L}}+|{digits}|{_SIGNS}[\r\n]*|{_SPACES}"


def _cased_words(ending: str, digits: str) -> str:
    words = f"{_LEAD}{_UPPER}*{_LOWER}+{ending}|{_LEAD}{_UPPER}+{_LOWER}*{ending}"
    return rf"{words}|{digits}|{_SIGNS}[\r\n/]*|{_SPACES}"


_QWEN35 = (
    rf"{_ENDINGS}|{_LEAD}[\p{{L}}\p{{M}}]+|\p{{N}}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|{_SPACES}"
)
_DEEPSEEK = (
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    rf"| ?[\p{{P}}\p{{S}}]+[\r\n]*|{_SPACES}"
)

_FAMILIES = {
    "default": Split((r"[\p{P}$+<=>^~|]+", _GPT2, r"\p{N}+", "[0-9][0-9][0-9]")),
    "gpt-2 phi-2 mpt olmo jais mellum gigachat": Split((_GPT2,)),
    "smollm starcoder refact command-r codeshell exaone": Split((_DIGIT, _GPT2)),
    "llama-bpe llama3 llama-v3 falcon3 falcon-h1 lfm2": Split((_words(_THREE_DIGITS),), True),
    "dbrx smaug-bpe glm4 chatglm-bpe": Split((_words(_THREE_DIGITS),)),
    "qwen2 deepseek-r1-qwen stablelm2 hunyuan grok-2": Split((_words(_DIGIT),)),
    "qwen35": Split((_QWEN35,)),
    "tekken": Split((_cased_words("", _DIGIT),), True),
    "gpt-4o llama4 minimax-m2": Split((_cased_words(f"{_ENDINGS}?", _THREE_DIGITS),)),
    "deepseek-v3 hunyuan-dense": Split((_THREE_DIGITS, "[一-龥぀-ゟ゠-ヿ]+", _DEEPSEEK)),
    "deepseek-coder": Split((r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[一-龥ࠀ-一가-퟿]+", _DIGIT)),
    "falcon": Split((r"[\p{P}$+<=>^~|`]+", _GPT2, "[0-9][0-9][0-9]")),
}


def likely_splits(name: str) -> list[Split]:
    """Every known rule, starting with the named one."""
    names = sorted(_FAMILIES, key=lambda family: name not in family.split())
    return [_FAMILIES[family] for family in names]
