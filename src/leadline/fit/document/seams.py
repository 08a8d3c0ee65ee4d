"""Joins the answers for a document's parts, as they come, so that no seam shows."""

import re
from collections.abc import Sequence

from leadline.fit.document.answers import is_blank, is_rewritten
from leadline.fit.document.prompts import TAG

_OPENING_LENGTH = 200
"""An answer's preamble and opening fence lie within this many characters."""
_LONGEST_SIGN_OFF = 300
_FIRST_LINE = re.compile(r"(.{1,160}?)[ \t\r]*\n\s*")
_OPENER = re.compile(r"(`{3,}|~{3,})[\w+#.-]*[ \t\r]*\n")
_FENCE = re.compile(r"^[ \t]*(?:```|~~~).*$", re.MULTILINE)
_OUR_TAG = re.compile(rf"</?{TAG}_*>\s*")
_COLON = re.compile(r"[:：]\W{0,4}$", re.MULTILINE)
_PARAGRAPH_BREAK = re.compile(r"\n[ \t\r]*\n\s*")
_UNFINISHED_MARK = re.compile(r"(?:\n[ \t]*[`~].{0,40}|</?\w{0,12})\Z")
_PREAMBLE = re.compile(r"\W*(?:here(?:'s| is| are)|sure|certainly|okay|below is)\b", re.IGNORECASE)
_SIGN_OFF = re.compile(
    r"\W*(?:let me know|please let me|i hope|feel free|if you (?:need|have))", re.I
)


class Seams:
    """Call `begin`, `add` and `end` for each part in turn. They return the reply's next text.

    What a model wraps around an answer (a preamble, a code fence, a sign-off) stands once around
    the whole reply. Between parts stands the document's own white space.
    """

    def __init__(self) -> None:
        self._first: tuple[str, str] | None = None
        """The first lines of the first answer and of its part."""
        self._had_preamble = False
        self._closer = self._gap = ""
        self._sign_offs: set[str] = set()
        self.begin("")

    def begin(self, part: str) -> None:
        self._part, self._source = part, part.strip()
        self._fences = len(_FENCE.findall(self._source))
        self._breaks = len(_PARAGRAPH_BREAK.findall(self._source))
        self._answer, self._sent = "", 0
        self._start: int | None = None

    def add(self, text: str) -> str:
        self._answer = (self._answer + text).lstrip()
        return self._next(done=False)[0] if len(self._answer) > _OPENING_LENGTH else ""

    def end(self, *, last: bool) -> str:
        text = sign_off = ""
        if self._answer.strip() == self._source or not is_blank(self._answer):
            text, sign_off = self._next(done=True)
            self._gap = self._part[len(self._part.rstrip()) :]
            # A text without spaces may have been translated into one with them.
            if not self._gap and not self._source[-1:].isascii() and text[-1:] in (".", "!", "?"):
                self._gap = " " * (not last)
        if not last:
            return text
        return text + self._closer + (f"\n\n{sign_off}" if sign_off else self._gap)

    def _next(self, *, done: bool) -> tuple[str, str]:
        """The text that is new and sure to stay, and the answer's sign-off."""
        opening = self._open() if self._start is None else ""
        body, sign_off = self._body(self._answer[self._start :].lstrip(), done)
        new, self._sent = body[self._sent :], max(self._sent, len(body))
        return opening + new, sign_off

    def _open(self) -> str:
        """Find where the answer proper starts, and give what goes before it in the reply."""
        answer, source = self._answer, self._source
        line = _FIRST_LINE.match(answer)
        preamble = line[0] if line and self._is_preamble(line[1], answer[line.end() :]) else ""
        at = len(preamble)
        if (tag := _OUR_TAG.match(answer, at)) and not _OUR_TAG.match(source):
            at = tag.end()
        opener = None if _FENCE.match(source) else _OPENER.match(answer, at)
        self._start = opener.end() if opener else at
        space = self._part[: len(self._part) - len(self._part.lstrip())]
        if self._first:
            return self._gap + space
        self._first, self._had_preamble = (_line(answer), _line(source)), bool(preamble)
        self._closer = f"\n{opener[1]}" if opener else ""
        wrapping = preamble + (opener[0] if opener else "")
        return wrapping + (space.rpartition("\n")[2] if wrapping else space)

    def _is_preamble(self, line: str, rest: str) -> bool:
        """In doubt it is not, as a preamble left in does less harm than a line lost."""
        own = _line(self._source)
        if line == own or not rest or _FENCE.match(line):
            return False
        if self._first and line == self._first[0] and own != self._first[1]:
            return True
        if _OPENER.match(rest) and not self._fences:
            return True
        if not _COLON.search(line) or _COLON.search(_PARAGRAPH_BREAK.split(self._source, 1)[0]):
            return False
        return not self._first or self._had_preamble or bool(_PREAMBLE.match(line))

    def _body(self, text: str, done: bool) -> tuple[str, str]:
        """An answer without its closing fence and its sign-off, and that sign-off."""
        if not _OUR_TAG.search(self._source):
            text = _OUR_TAG.sub("", text)
        if not done:
            text = _UNFINISHED_MARK.sub("", text)
        added = list(_FENCE.finditer(text))[self._fences :]
        if added and not done:
            text = text[: added[0].start()]
        elif len(added) % 2:
            body, after = text[: added[-1].start()].rstrip(), text[added[-1].end() :]
            if is_rewritten(body, self._source):
                return body, after.strip()
            text = body + after
        text = text.rstrip()
        breaks = list(_PARAGRAPH_BREAK.finditer(text))
        if len(breaks) <= self._breaks or len(text) - breaks[-1].end() > _LONGEST_SIGN_OFF:
            return text, ""
        body, ending = text[: breaks[-1].start()].rstrip(), text[breaks[-1].end() :]
        if not done or _SIGN_OFF.match(ending) or ending in self._sign_offs:
            return body, ending
        self._sign_offs.add(ending)
        return text, ""


def joined(answers: Sequence[str], parts: Sequence[str]) -> str:
    seams, texts = Seams(), []
    for index, (answer, part) in enumerate(zip(answers, parts, strict=True)):
        seams.begin(part)
        texts += [seams.add(answer), seams.end(last=index + 1 == len(parts))]
    return "".join(texts)


def _line(text: str) -> str:
    return text.partition("\n")[0].rstrip()
