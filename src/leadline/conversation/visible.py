"""Users' and models' text, made safe to show."""

import re

# Control characters but tab and newline, the marks that reorder text, and what XML can't hold.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def visible(text: str) -> str:
    """With escapes shown, as in `\\x1b`, so that no terminal or parser obeys them."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
