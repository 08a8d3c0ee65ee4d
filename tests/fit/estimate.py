"""A counter for tests that need no vocabulary."""

import math
import string


class Estimate:
    """Counts from the kinds of character in the text."""

    exact = False

    def __init__(self) -> None:
        kinds = {
            b"a": string.ascii_lowercase.encode(),
            b"A": string.ascii_uppercase.encode(),
            b"0": string.digits.encode(),
            b" ": b" ",
            b"-": range(0x80, 0xC0),
            b"2": range(0xC0, 0xE0),
            b"3": range(0xE0, 0xF0),
            b"4": range(0xF0, 0x100),
        }
        kind_of = {byte: kind for kind, members in kinds.items() for byte in members}
        self._kinds = b"".join(kind_of.get(byte, b".") for byte in range(256))

    def count(self, text: str) -> int:
        kinds = text.encode(errors="surrogatepass").translate(self._kinds)
        return math.ceil(sum(kinds.count(kind) * tokens for kind, tokens in _TOKENS.items()))


_TOKENS = {
    b"a": 0.3,
    b"A": 0.8,
    b"0": 1.0,
    b".": 1.0,  # Punctuation, line ends and control characters.
    b" ": 0.1,
    b"2": 0.8,  # A character of two, three or four bytes.
    b"3": 1.6,
    b"4": 4.0,
    b"aA": 1.0,  # These pairs start a token. They are what makes hashes and base64 dear.
    b"0a": 0.7,
    b" 0": 0.9,
    b"aaaaaaaa": 1.4,  # Long words, as in Finnish or German, are seldom in a vocabulary.
}
