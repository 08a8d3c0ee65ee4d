"""Reads a model's vocabulary from a server that only turns text into tokens and back.

In the vocabularies of chat models, a token's id is also its rank among the merges. So the text of
each id is all that is needed, and the result is then checked against the server's own counts.
"""

import re
import string
from collections.abc import Iterable, Sequence
from itertools import chain, product

from leadline.backends.counting.server import Detokenizes, in_thread, in_time
from leadline.tokens import merges
from leadline.tokens.recipe import Keys, byte_letters
from leadline.tokens.splits import SPACE

_IDS_A_CALL = 100_000
_MOST_TOKENS = 1_000_000
_CHARACTERS_A_CALL = 16_384
_DIVIDER = "7Q"
"""It stands between the tokens of one call. No vocabulary joins a digit to a letter."""
_BROKEN = "\ufffd"
_RARE = [bytes([0xF3, 0xB0 + n, 0x80 + n, 0xB0 + n]).decode() for n in range(16)]
"""Private-use characters. For most of them, a vocabulary gives one token for each byte."""
_SPACING = "".join(
    f"{word}{blank * n}"
    for n in range(1, 33)
    for blank, word in product((" ", "\t", "\n", "\r\n"), ("the", "}", "return"))
)
_TWO_SPACES = "a  the"
_CHECKED_TOKENS = 2000
_LOOKS_SPECIAL = re.compile(r"<.*[\w|].*>|\[.*\w.*\]")
_NORMAL, _CONTROL = 1, 3


class Download:
    """Raises ValueError if the server's answers aren't those of a vocabulary that this can read."""

    def __init__(self, server: Detokenizes) -> None:
        self._server = server
        self._divider: list[int] = []

    async def vocabulary(self, chats: str) -> tuple[Keys, list[str]]:
        """The vocabulary, and texts to check it on. Rendered `chats` show the special tokens."""
        _, self._divider = await self._spelled([_DIVIDER])
        rare, rare_ids = await self._spelled(_RARE)
        # Some servers crash on an id past their last, so only those up to one that was seen are
        # asked for. Any later tokens are the rarest, and the count is never lower without them.
        size = max(await self._ids(f"{chats}{_TWO_SPACES}\n{_SPACING}{_wide_text()}")) + 1
        if size > _MOST_TOKENS:
            raise ValueError("the server has too many tokens")
        texts = await self._texts([[token] for token in range(size)])
        candidates = "\n".join(filter(_LOOKS_SPECIAL.fullmatch, texts))
        specials = {
            token
            for token in await self._ids(candidates)
            if token < size and _LOOKS_SPECIAL.fullmatch(texts[token])
        }
        kinds = [_CONTROL if token in specials else _NORMAL for token in range(size)]
        if texts.count("A") > 1:  # SentencePiece has each letter as a byte and as a character.
            blanks_first = texts[(await self._ids(_TWO_SPACES))[-1]] == "the"
            keys = _sentence_piece(texts, kinds, rare_ids[0] - rare[0], blanks_first)
        else:
            pieces = await self._bytes(texts, rare, rare_ids)
            keys = await in_thread(lambda: _byte_level(pieces, kinds))
        words = texts[:: size // _CHECKED_TOKENS + 1]
        return keys, [chats, _SPACING, "".join(filter(str.isprintable, words))]

    async def _ids(self, text: str) -> list[int]:
        ids = []
        for start in range(0, len(text), _CHARACTERS_A_CALL):
            part = text[start : start + _CHARACTERS_A_CALL]
            ids += await in_time(self._server, self._server.token_ids(part))
        return ids

    async def _text(self, ids: Sequence[int]) -> str:
        return await in_time(self._server, self._server.text_of(ids))

    async def _spelled(self, texts: Iterable[str]) -> tuple[bytes, list[int]]:
        """The bytes and the ids of the first of `texts` that takes one token for each byte."""
        for text in texts:
            data = text.encode()
            ids = (await self._ids(f"\n{text}"))[-len(data) :]
            if len(ids) == len(data) and await self._text(ids) == text:
                return data, ids
        raise ValueError("the server's tokens aren't made of bytes")

    async def _texts(self, runs: Sequence[Sequence[int]]) -> list[str]:
        """The text of each run of ids. A divider comes first, as decoders drop an opening space."""
        texts = []
        step = _IDS_A_CALL // (max(map(len, runs), default=0) + len(self._divider))
        for start in range(0, len(runs), step):
            batch = runs[start : start + step]
            ids = [token for run in batch for token in chain(self._divider, run)]
            texts += (await self._text(ids)).split(_DIVIDER)[1:]
        if len(texts) != len(runs):
            raise ValueError("the server's tokens can't be told apart")
        return texts

    async def _bytes(self, texts: Sequence[str], rare: bytes, ids: Sequence[int]) -> list[bytes]:
        """JSON can't carry half a character, so such tokens are read between other bytes.

        One of these openings and one of these endings make whole characters of any token.
        """
        (lead, high, low, _), byte_ids = rare, dict(zip(rare, ids, strict=True))
        openings = [b"", *(bytes([lead, *[low] * n]) for n in range(3))]
        endings = [b"", *(bytes([byte] * n) for n in (1, 2, 3) for byte in (low, high))]
        frames = list(product(openings, endings))
        pieces = [text.encode(errors="replace") for text in texts]
        broken = [token for token, text in enumerate(texts) if _BROKEN in text]
        around = [[[byte_ids[byte] for byte in side] for side in frame] for frame in frames]
        runs = [[*opening, token, *ending] for token in broken for opening, ending in around]
        answers = iter(await self._texts(runs))
        for token in broken:
            tries = [(next(answers), *frame) for frame in frames]
            text, opening, ending = min(tries, key=lambda each: each[0].count(_BROKEN))
            pieces[token] = text.encode(errors="replace").removeprefix(opening).removesuffix(ending)
        return pieces


def _wide_text() -> str:
    """A text that is likely to use some of any vocabulary's last tokens."""
    characters = filter(str.isprintable, map(chr, range(0x80, 0x20000, 5)))
    words = (" " + "".join(letters) for letters in product(string.ascii_lowercase, repeat=3))
    return "".join(chain(characters, words))


def _byte_level(pieces: Sequence[bytes], kinds: Sequence[int]) -> Keys:
    """Every single byte is put first, even one that the server lacks or that can't be read."""
    named = {
        piece.decode(errors="replace") if kind == _CONTROL else byte_letters(piece): kind
        for piece, kind in zip(pieces, kinds, strict=True)
        if len(piece) > 1
    }
    tokens = dict.fromkeys(byte_letters(bytes(range(256))), _NORMAL) | named
    ranks = {token: rank for rank, token in enumerate(tokens) if tokens[token] == _NORMAL}
    pairs = merges.reachable(merges.from_scores(ranks, [-rank for rank in range(len(tokens))]))
    return Keys("gpt2", list(tokens), list(tokens.values()), pairs, pre="")


def _sentence_piece(
    texts: Sequence[str], kinds: Sequence[int], first_byte: int, blanks_first: bool
) -> Keys:
    """Runs of blanks don't merge in the order of their ids, but before or after all the rest."""
    tokens = {
        text.replace(" ", SPACE): kind
        for token, (text, kind) in enumerate(zip(texts, kinds, strict=True))
        if text and not first_byte <= token < first_byte + 256
    }
    tokens |= {f"<0x{byte:02X}>": _NORMAL for byte in range(256)}

    def score(rank: int, token: str) -> float:
        if token.strip(f"{SPACE}\t\n"):
            return -rank
        return len(token) if blanks_first else -len(tokens)

    scores = [score(rank, token) for rank, token in enumerate(tokens)]
    return Keys("llama", list(tokens), list(tokens.values()), scores=scores)
