"""Checks on a reply's words. Letter case and spacing don't count."""

import re
import unicodedata
from collections.abc import Iterator

from leadline.judge.expect import Expect, phrases
from leadline.judge.schemas import check_schema
from leadline.judge.verdict import Verdict, quote


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _holds(text: str, phrase: str) -> bool:
    """A number counts only when it is whole: 42 is not in 1428, 42.5 or 3.42."""
    phrase = _plain(phrase)
    if phrase not in text:
        return False
    before = r"(?<!\d)(?<!\d\.)" if phrase[:1].isdigit() else ""
    after = r"(?!\d|\.\d*[1-9])" if phrase[-1:].isdigit() else ""
    return not (before or after) or bool(re.search(before + re.escape(phrase) + after, text))


def judge_text(text: str, expect: Expect) -> Iterator[Verdict]:
    plain = _plain(text)
    for phrase in phrases(expect.contains):
        if not _holds(plain, phrase):
            yield Verdict("wrong-answer", f"the reply lacks {quote(phrase)}")
    for phrase in phrases(expect.excludes):
        if _holds(plain, phrase):
            yield Verdict("wrong-answer", f"the reply holds {quote(phrase)}")
    if expect.equals is not None:
        wanted = _plain(str(expect.equals))
        if plain not in (wanted, wanted + "."):
            yield Verdict("wrong-answer", f"the reply is not {quote(expect.equals)}")
    if expect.pattern is not None:
        yield check_schema({"pattern": expect.pattern}, text.strip(), len(text), "wrong-answer")
