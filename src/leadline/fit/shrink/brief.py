"""Which paragraphs of a long instruction state the job, and which are examples or boilerplate."""

import re

from leadline.fit.shrink.cuts import Span

_TITLE = re.compile(
    r"\n(?:<(/?)([\w-]+)>|-{3} ?(END OF )?([A-Z][A-Z ]+?) ?-{3}"
    r"|#+ (.{1,60})|([A-Z][\w ]{2,40}+):)[ \t]*$",
    re.MULTILINE,
)
_JOB = re.compile(r"(?i)task|issue|problem|description|goal|objective|request|ticket|requirement")
_ASIDE = re.compile(r"(?i)example|demonstrat|sample|useful|tips|guideline|format|environment")
_PARAGRAPH = re.compile(r"(?:[^\n]|\n(?!\n)){1,600}\n*")
_MOST_CHARACTERS = 1 << 20


def job_spans(text: str) -> tuple[list[Span], list[Span]]:
    """The paragraphs under a title that names the job and, if there are any, those under no
    telling title.

    A tag's title holds until it closes. A heading's holds until the next heading or tag.
    """
    job: list[Span] = []
    plain: list[Span] = []
    tags: list[str] = []
    heading, at = "", 0
    # A pattern that starts with a line end is searched for several times as fast as one with `^`.
    for found in [*_TITLE.finditer(f"\n{text[:_MOST_CHARACTERS]}"), None]:
        stop = found.start() if found else min(len(text), _MOST_CHARACTERS)
        in_job = any(map(_JOB.search, tags))
        aside = any(map(_ASIDE.search, tags)) or (not in_job and _ASIDE.search(heading))
        if not aside:
            spans = job if in_job or _JOB.search(heading) else plain
            spans.append((at, stop))
        if found and (tag := found[2] or found[4]):
            closes = found[1] or found[3]
            tags = tags[: tags.index(tag)] if closes and tag in tags else [*tags[-8:], tag]
            heading = ""
        elif found:
            heading = found[5] or found[6]
        at = stop
    job = _paragraphs(text, job)
    return job, _paragraphs(text, plain) if job else []


def _paragraphs(text: str, spans: list[Span]) -> list[Span]:
    return [found.span() for span in spans for found in _PARAGRAPH.finditer(text, *span)]
