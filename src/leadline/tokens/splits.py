"""How each family of byte-level vocabularies splits text into words before merging.

A GGUF file only names its rule, in `tokenizer.ggml.pre`. The patterns are spelled as their
publishers spell them, because `tokenizers` has fast paths for those spellings.
"""

from msgspec import Struct

SPACE = "▁"
"""A space, as SentencePiece spells it."""


class Split(Struct, frozen=True):
    patterns: tuple[str, ...]
    """Each splits the pieces that the one before it left."""
    whole_words: bool = False
    """A word that is itself a token skips the merges."""
    space_prefix: bool | None = None
    """Whether SentencePiece puts a space in front of the text. None for byte-level rules."""
    joiners: str = ""
    """For SentencePiece, the characters that some token joins to a space after them."""


_ENDINGS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SIGNS = r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_GPT2 = rf"'s|'t|'re|'ve|'m|'ll|'d| ?\p{{L}}+| ?\p{{N}}+|{_SIGNS}|\s+(?!\S)|\s+"
_DIGIT, _THREE_DIGITS = r"\p{N}", r"\p{N}{1,3}"
_DIGITS_FROM_THE_RIGHT = r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))"
_UP_TO_DIGITS = rf"\P{{N}}++(?:{_DIGITS_FROM_THE_RIGHT})?|{_DIGITS_FROM_THE_RIGHT}"
_CJK = "[一-龥぀-ゟ゠-ヿ]+"
_ASIAN = (
    "[\u4e00-\u9fff\u3400-\u4dbf\uf900-\ufaff\u3040-\u30ff\uff65-\uff9f\u2f00-\u2fdf\u0e40-\u0eff"
    "\u1780-\u17ff\u1000-\u109f\uaa60-\uaa7f\ua9e0-\ua9ff\uac00-\ud7af\u1100-\u11ff]+"
)


def _words(
    digits: str, letters: str = r"\p{L}+", signs: str = rf"{_SIGNS}[\r\n]*", spaces: str = _SPACES
) -> str:
    return rf"{_ENDINGS}|{_LEAD}{letters}|{digits}|{signs}|{spaces}"


def _cased_words(ending: str, digits: str, signs: str = rf"{_SIGNS}[\r\n/]*") -> str:
    words = f"{_LEAD}{_UPPER}*{_LOWER}+{ending}|{_LEAD}{_UPPER}+{_LOWER}*{ending}"
    return rf"{words}|{digits}|{signs}|{_SPACES}"


def _uncased_words(letter: str, signs: str) -> str:
    return rf"{_LEAD}{letter}+{_ENDINGS}?|{_THREE_DIGITS}|{_SIGNS}{signs}|{_SPACES}"


_LLAMA3 = _words(_THREE_DIGITS)
_GPT4O = _cased_words(f"{_ENDINGS}?", _THREE_DIGITS)
_KIMI = _cased_words(f"{_ENDINGS}?", _THREE_DIGITS, rf"{_SIGNS}[\r\n]*")
_QWEN35 = _words(_DIGIT, r"[\p{L}\p{M}]+", r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*")
_ONE_LINE_END = r"\s*[\r\n]|\s+(?!\S)|\s+"
_EXAONE = _words(_DIGIT, r"(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+", rf"{_SIGNS}[\r\n/]?", _ONE_LINE_END)
_DEEPSEEK = (
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    rf"| ?[\p{{P}}\p{{S}}]+[\r\n]*|{_SPACES}"
)
_FINEST = Split((_DIGIT, _GPT2))

_FAMILIES = {
    "llama-bpe llama3 llama-v3 falcon3 falcon-h1 midm-2.0 jina-v5-nano lfm2 glm4 glm5": Split(
        (_LLAMA3,), True
    ),
    "dbrx smaug-bpe chatglm-bpe": Split((_LLAMA3,)),
    "qwen2 deepseek-r1-qwen kormo f2llmv2 domyn-edge megrez stablelm2 hunyuan solar-open grok-2": (
        Split((_words(_DIGIT),))
    ),
    "qwen35": Split((_QWEN35,)),
    "gpt-4o llama4 kanana2 talkie minimax-m2": Split((_GPT4O,)),
    "inkling2 granite-embed-multi-97m": Split((_GPT4O,), True),
    "tekken pixtral nemotron-3.5-embed": Split((_cased_words("", _DIGIT),), True),
    "deepseek-v3 hunyuan-dense hy_v4 joyai-llm": Split((_THREE_DIGITS, _CJK, _DEEPSEEK)),
    "gpt-2 phi-2 mpt olmo jais mellum gigachat exaone4 trillion granite-docling a.x-4.0 "
    "modern-bert roberta-bpe": Split((_GPT2,)),
    "smollm starcoder refact command-r codeshell exaone minerva-7b mellum2": _FINEST,
    "default": Split((r"[\p{P}$+<=>^~|]+", _GPT2, r"\p{N}+", "[0-9][0-9][0-9]")),
    "tekken-num3": Split((_cased_words("", rf"{_DIGITS_FROM_THE_RIGHT}|\p{{N}}{{1,2}}"),), True),
    "seed-coder": Split((_words(_DIGIT, signs=r" ?[^\s\p{L}\p{N}\r\n]+"),)),
    "bailingmoe bailingmoe2 llada-moe": Split((_words(_DIGIT, spaces=_ONE_LINE_END),)),
    "laguna": Split((r"[^\n]+|[\n]+", _words(_DIGIT))),
    "minicpm5": Split((_THREE_DIGITS, _words(r"\p{N}+")), True),
    "k2-horizon": Split((_words(_THREE_DIGITS, "[\\p{L}\\p{M}\u200c\u200d]+"),)),
    "exaone-moe": Split((_EXAONE,)),
    # llama.cpp departs from the publishers' patterns for these. Other engines follow them.
    "kimi-k2": Split((r"\p{Han}+", _uncased_words(r"\p{L}", r"[\r\n]*"))),
    "kimi-k2 published": Split((r"\p{Han}+", _KIMI)),
    "tiny_aya cohere2moe": Split((_UP_TO_DIGITS, _uncased_words(r"[\p{L}\p{M}]", r"[\r\n/]*"))),
    "tiny_aya cohere2moe published": Split((_DIGITS_FROM_THE_RIGHT, _GPT4O)),
    "afmoe": Split((_UP_TO_DIGITS, _ASIAN, _DEEPSEEK)),
    "afmoe published": Split((_DIGITS_FROM_THE_RIGHT, _ASIAN, _DEEPSEEK)),
    "deepseek-coder": Split((r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[一-龥ࠀ-一가-퟿]+", _DIGIT)),
    "falcon": Split((r"[\p{P}$+<=>^~|`]+", _GPT2, "[0-9][0-9][0-9]")),
}


def named_split(name: str) -> Split:
    """For a name that isn't known, it is the rule with the smallest pieces, which counts high."""
    return next((split for names, split in _FAMILIES.items() if name in names.split()), _FINEST)


def likely_splits(name: str) -> list[Split]:
    """Every known rule: the named one, and then the commonest."""
    names = sorted(_FAMILIES, key=lambda family: name not in family.split())
    return [_FAMILIES[family] for family in names]
