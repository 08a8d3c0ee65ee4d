"""Tells a turn's instruction from the material that was pasted with it."""

import re

from msgspec import Struct

from leadline.fit.document import cues

LONGEST = 1500
"""The most characters that an instruction at one end may have."""

_SURE, _LIKELY, _POSSIBLE = 4.2, 2.6, 1.3
"""The scores at which a stretch of text counts as an instruction."""
_SHORT = 200
_MOST_PARAGRAPHS, _MOST_LINES = 4, 8
_SAMPLE = 100_000
"""How many characters at each end of the material an instruction's words are compared with."""

_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{2}|[^\W\d_]{2,}")
_ADDRESS = re.compile(r"\S+(?:://|@)\S+")
_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)]) ")
_MARKUP = re.compile(r"<\?xml|<!doctype|<html", re.IGNORECASE)
_PARAGRAPH_BREAK = re.compile(r"\n[ \t\r]*\n\s*")
_LINE_BREAK = re.compile(r"\n\s*")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?:])\s+|(?<=[。！？：])")
_OPENER = re.compile(r"^(?:(```+|~~~+|\"\"\"|-{3,}|={3,})[\w+ ]*\r?$|<([\w:-]+)[^<>\n]*>)", re.M)
_NOT_PROSE = re.compile(
    r"\A(?:[ \t]{2}|\t|#|//|```|\"{3}|[|{}\[\]]|\d{4}-\d\d)|[;{}=|]\s*$|\w\(.*\):?\s*$"
)


class Split(Struct, frozen=True):
    before: str
    material: str
    after: str
    guess: str = ""
    """An end that may be part of the instruction. In case it is not, it stays in the material."""

    @property
    def sure(self) -> bool:
        return bool(self.before.strip() or self.after.strip())

    @property
    def instruction(self) -> str:
        ends = (self.before, self.guess, self.after)
        return "\n\n".join(filter(None, map(str.strip, ends)))


def split(text: str, *, told: bool = False) -> Split:
    """The instruction is looked for at each end. It may be at both, or at neither.

    `told` says that the system text names a job, so that the turn may be all material.
    """
    if wrapped := _wrapped(text):
        return wrapped
    start, end = len(text) - len(text.lstrip("\r\n")), len(text.rstrip())
    reach = min(LONGEST, (end - start) // 3)
    judge = _Judge(text, start + reach, end - reach)
    first, head = _at_one_end(text[start : start + reach], judge, leads=True)
    last, tail = _at_one_end(text[end - reach : end], judge, leads=False)
    before, after = text[: start + head], text[end - tail :]
    if told and max(first, last) < _SURE:
        return Split("", text, "")
    if max(first, last) < _LIKELY:
        ends = [(first, before), (last, after)]
        guesses = [(score, said) for score, said in ends if score >= _least_score(said)]
        return Split("", text, "", max(guesses, default=(0, ""))[1])
    # The end that names a job is the instruction, even if the document ends in a question.
    leads = (first >= _LIKELY and cues.gives_a_job(before), first) > (
        last >= _LIKELY and cues.gives_a_job(after),
        last,
    )
    main, other, score = (before, after, last) if leads else (after, before, first)
    said = other.strip()
    introduces = not leads and said.endswith((":", "："))
    orders = introduces or cues.gives_a_job(said) or cues.ORDER.match(said)
    # A rewrite would lose a line that was taken for an instruction, or else repeat it.
    rewrites = cues.REWRITES.search(main)
    guess = ""
    if score < _SURE or (rewrites and not orders):
        possible = score >= _POSSIBLE and (orders or said.endswith(("?", "？")))
        guess = other if possible and not rewrites else ""
        before, after = (before, "") if leads else ("", after)
    return Split(before, text[len(before) : len(text) - len(after)], after, guess)


def _least_score(said: str) -> float:
    """One short sentence needs less to be guessed at: it may use only the document's own words."""
    said = said.strip()
    plain = len(said) <= _SHORT // 2 and "\n" not in said and said.endswith((".", "!", "。", "！"))
    return _POSSIBLE / 4 if plain else _POSSIBLE


def _wrapped(text: str) -> Split | None:
    """Material inside a fence, a tag or a pair of rules. A fence stays with its material."""
    if _MARKUP.search(text, 0, LONGEST):  # The outermost tags then belong to the pasted file.
        return None
    for opener in _OPENER.finditer(text, 0, LONGEST):
        closer = f"\n{opener[1]}" if opener[1] else f"</{opener[2]}>"
        at = text.rfind(closer, max(opener.end(), len(text) - 2 * LONGEST))
        if at - opener.end() < len(text) // 2:
            continue
        start, end = opener.start(), at + len(closer)
        before, after = text[:start], text[end:]
        # Where the mark also occurs in between, it may just be part of the document.
        alone = text.find(closer, opener.end()) == at
        if (before + after).strip() and (alone or (opener[2] and not before.strip())):
            quotes = alone and closer[1] not in "`~"
            inner = text[opener.end() : at].strip("\r\n") if quotes else text[start:end]
            return Split(before, inner, after)
    return None


class _Judge:
    """Scores how much a stretch of text looks like something said about a document."""

    def __init__(self, text: str, start: int, end: int) -> None:
        """The document's own words are taken from `text[start:end]`."""
        held_out = start + min((end - start) // 4, LONGEST)
        middle = min(held_out + _SAMPLE, end)
        self._known = (text[held_out:middle] + text[max(middle, end - _SAMPLE) : end]).casefold()
        self._usual = self._strange(text[start:held_out])
        self.apart = 1 if "\n\n" in self._known or "\n\r\n" in self._known else 1.5
        """What a blank line adds. It says more in a document that has none."""

    def score(self, stretch: str, *, leads: bool) -> float:
        said = stretch.strip()
        if not _WORD.search(_ADDRESS.sub("", said)):
            return 0
        title = leads and said[-1] not in ".!?:。！？：؟" and (said.istitle() or said.isupper())
        return (
            1
            + 2 * min(1, 2 * max(0, self._strange(said) - self._usual))
            + 2 * cues.gives_a_job(said)
            + bool(cues.ADDRESSES.search(said) or cues.DOCUMENT.search(said))
            + bool(cues.ORDER.match(said) or cues.QUESTION.match(said))
            + (2.5 if said[-1] in "?？؟" else 2 if said[-1] in ":：" and leads else 0)
            - 1.5 * title
            - 3 * bool(_NOT_PROSE.search(stretch))
            - min(2, len(said) / _SHORT)
        )

    def _strange(self, text: str) -> float:
        """The share of a text's words that the document doesn't use."""
        words = _WORD.findall(_ADDRESS.sub("", text).casefold())[:60]
        return sum(word not in self._known for word in words) / max(1, len(words))


def _at_one_end(edge: str, judge: _Judge, *, leads: bool) -> tuple[float, int]:
    """The score and the length of the likeliest instruction at the outer end of `edge`."""
    paragraphs = _stretches(edge, _PARAGRAPH_BREAK, leads)[:_MOST_PARAGRAPHS]
    lines = _stretches(edge, _LINE_BREAK, leads)[:2]
    choices = [(judge.score(text, leads=leads) - 0.5, length) for text, length in lines[:1]]
    if not lines or len(lines[0][0]) > _SHORT:
        sentence = _stretches(edge, _SENTENCE_BREAK, leads)[:1]
        choices += [(judge.score(text, leads=leads) - 1, length) for text, length in sentence]
    blocks = [(judge.score(text, leads=leads) + judge.apart - 1, n) for text, n in paragraphs]
    if paragraphs and _hangs_together(paragraphs[0][0].splitlines(), leads):
        choices = [(max([blocks[0], *choices])[0], blocks[0][1])]
    best = max(choices, default=(0.0, 0))
    # An instruction may have several paragraphs. It then reaches to the innermost clear one.
    inner = [block for block in blocks[1:] if block[0] >= _SURE]
    return inner[-1] if inner and (not leads or best[0] >= _LIKELY) else best


def _hangs_together(lines: list[str], leads: bool) -> bool:
    """Whether a paragraph is one utterance, and not an instruction run on to pasted lines."""
    if len(lines) < 2:
        return len(lines[0]) <= LONGEST // 2 if lines else False
    if not leads and all(_ITEM.match(line) for line in lines[1:]):
        return True
    inmost = _ITEM.sub("", lines[-1] if leads else lines[0], 1)
    if len(lines) > _MOST_LINES or len(inmost) > _SHORT or _NOT_PROSE.search(inmost):
        return False
    orders = cues.gives_a_job(inmost) or cues.ORDER.match(inmost) or cues.ADDRESSES.match(inmost)
    return bool(orders) or inmost.rstrip().endswith(("?", "？"))


def _stretches(edge: str, breaks: re.Pattern[str], leads: bool) -> list[tuple[str, int]]:
    """Each whole stretch from the outer end inwards, with the length up to its inner side."""
    spans = [found.span() for found in breaks.finditer(edge) if 0 < found.end() < len(edge)]
    # A line's indentation belongs to that line.
    spans = [(start, edge.rfind("\n", start, end) + 1 or end) for start, end in spans]
    if leads:
        starts = [0, *(end for _, end in spans)]
        return [(edge[at:start], end) for at, (start, end) in zip(starts, spans, strict=False)]
    spans.reverse()
    stops = [len(edge), *(start for start, _ in spans)]
    pairs = zip(stops, spans, strict=False)
    return [(edge[end:stop], len(edge) - start) for stop, (start, end) in pairs]
