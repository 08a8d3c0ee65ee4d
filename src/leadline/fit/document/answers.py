"""What a model's answer for one part amounts to."""

import re
import zlib

_ABOUT_AS_LONG = 0.65
"""An answer of this share of its part's length is the part over again, and no note on it."""
_LONG_IF_ASKED = 0.15
"""A shorter answer to "translate the title" or "convert the total" is only a note."""
_WIDE = re.compile("[\u3040-\u9fff\uac00-\ud7af]")
_WIDE_EXTRA = 1.5
"""A Chinese, Japanese or Korean character says as much as this many more Latin ones."""
_LOOPING = 2
"""An answer that compresses this many times better than its part is repeating itself."""

_LONGEST_DENIAL = 400
_BLANK = re.compile(r"\W*(?:(?:none|nothing|n/a)\W*)?", re.IGNORECASE)
_REFUSAL = re.compile(r"\W*(?:i'm sorry|i am sorry|i cannot|i can't|i'm unable|i apologi)", re.I)
_DENIAL = re.compile(
    r"\W*(?:(?:there (?:are|is) no|no|nothing|none)\b[^.]*\b(?:mentioned|found|listed|provided"
    r"|relevant|in (?:this|the) (?:part|text|document))"
    r"|(?:this|the) (?:\w+ )?(?:part|text|document) (?:does not|doesn't) (?:contain|mention|list))"
    r"[^.]*\.?\s*",
    re.IGNORECASE,
)


def is_blank(answer: str) -> bool:
    return _BLANK.fullmatch(answer) is not None


def is_refusal(answer: str) -> bool:
    return (
        len(answer) <= _LONGEST_DENIAL
        and "\n" not in answer.strip()
        and bool(_REFUSAL.match(answer))
    )


def says_nothing(answer: str) -> bool:
    """Whether an answer is blank, a refusal, or one sentence that finds nothing in the part."""
    denies = len(answer) <= _LONGEST_DENIAL and _DENIAL.fullmatch(answer) is not None
    return denies or is_blank(answer) or is_refusal(answer)


def is_rewritten(answer: str, part: str, *, asked: bool = False) -> bool:
    """Whether an answer is about as long as its part, and not through repeating itself.

    `asked` says that the instruction's words ask for a rewrite.
    """
    share = _LONG_IF_ASKED if asked else _ABOUT_AS_LONG
    if _length(answer) < share * _length(part):
        return False
    packed = [len(zlib.compress(text.encode())) for text in (answer, part)]
    return _LOOPING * packed[0] > share * packed[1]


def _length(text: str) -> float:
    return len(" ".join(text.split())) + _WIDE_EXTRA * len(_WIDE.findall(text))
