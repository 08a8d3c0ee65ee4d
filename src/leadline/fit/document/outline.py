"""A document's headings, and the sections that an instruction asks for."""

import re

from msgspec import Struct

from leadline.fit.document.cues import SECTION

_NUMBER = r"\d+(?:\.\d+)*"
_HAN_DIGITS = "一二三四五六七八九"
_HAN_NUMBER = rf"第\s*({_NUMBER}|[{_HAN_DIGITS}十]+)\s*[章节節条條]"
_HEADING = re.compile(
    r"\n(?:(?P<hashes>#{1,6}) +\S.{0,120}$"
    r"|(?P<underlined>\S.{0,120}+)\n(?:={3,}|-{3,})\r?$"
    rf"|[ \t]{{0,8}}+(?P<named>(?i:{SECTION}) ?(?:{_NUMBER}|[IVXL]+\b)|{_HAN_NUMBER})"
    r"[^\n。]{0,80}$"
    rf"|(?:(?<=\A\n)|(?<=\n\n)|(?<=\n\r\n)) {{0,4}}(?P<numbered>{_NUMBER})[.)]? +[^\W\d].{{0,90}}$"
    r"(?!\n *\d+[.)] |\n *[a-z])"
    r"|(?P<defined>(?:export |pub |async )*(?:def|class|fn|func|function) )\w.*$)",
    re.MULTILINE,
)
_OWN_NUMBER = re.compile(rf"[#\s]*(?:(?:(?i:{SECTION}) ?)?({_NUMBER}|[IVXL]+\b)|{_HAN_NUMBER})")
_ASKED_NUMBERS = re.compile(
    rf"(?<!\w)(?i:{SECTION}) ?((?:{_NUMBER}|[IVXL]+\b)(?:(?:, ?| ?[-–] ?| and | to | und | et | y )"
    rf"{_NUMBER})*)|{_HAN_NUMBER}"
)
_CALLED_A_SECTION = re.compile(
    rf"(?<!\w)(?:{SECTION}|heading|function|class)\b|[\"“«„`「章节節]", re.IGNORECASE
)


class Heading(Struct, frozen=True):
    start: int
    title: str
    number: str
    kind: str
    level: int
    """Among headings of one kind, a deeper one has a higher level."""


def outline(text: str) -> list[Heading]:
    headings = []
    # A pattern that starts with a line end is searched for several times as fast as one with `^`.
    for found in _HEADING.finditer(f"\n{text}"):
        title = (found["underlined"] or found[0]).strip()
        own = _OWN_NUMBER.match(title)
        number = _in_digits(own[1] or own[2]) if own else ""
        kind = next(name for name, value in found.groupdict().items() if value)
        if kind == "named":  # Chapters and articles are numbered apart.
            kind = re.sub(rf"[\d.\sIVXL{_HAN_DIGITS}十]", "", found["named"]).casefold()
        level = len(found["hashes"] or "") or number.count(".")
        headings.append(Heading(found.start(), title, number, kind, level))
    return headings


def sections_asked(instruction: str, text: str) -> list[str]:
    """The text of each section that the instruction names by its number or its title."""
    numbers = set()
    for found in _ASKED_NUMBERS.finditer(instruction):
        listed = found[1] or found[2]
        numbers |= set(map(_in_digits, re.findall(rf"{_NUMBER}|[IVXL{_HAN_DIGITS}十]+", listed)))
        for first, last in re.findall(r"(\d{1,3})(?: ?[-–] ?| to )(\d{1,3})", listed):
            numbers |= set(map(str, range(int(first), int(last))))
    if not (numbers or _CALLED_A_SECTION.search(instruction)):
        return []
    headings, said = outline(text), instruction.casefold()
    chosen = [
        index
        for index, heading in enumerate(headings)
        if (heading.number in numbers if numbers else _is_named(heading, said))
    ]
    if numbers - {headings[index].number for index in chosen}:
        return []
    sections, covered = [], 0
    for index in chosen:
        if (heading := headings[index]).start >= covered:
            later = (headings[at] for at in range(index + 1, len(headings)))
            peers = (other for other in later if other.kind == heading.kind)
            covered = next((h.start for h in peers if h.level <= heading.level), len(text))
            sections.append(text[heading.start : covered])
    return sections


def _is_named(heading: Heading, said: str) -> bool:
    """Whether the title is in quotes, or close to a word such as "section"."""
    if heading.kind == "defined":
        title = re.findall(r"(?:def|class|fn|func|function) (\w+)", heading.title)[0]
    else:
        title = _OWN_NUMBER.sub("", heading.title, 1) if heading.number else heading.title
    title = title.strip("#.:：)- \t").casefold()
    at = said.find(title) if len(title) > 1 else -1
    if at < 0 or (title.isascii() and not re.search(rf"\b{re.escape(title)}\b", said)):
        return False
    around = f"{said[max(0, at - 20) : at]} {said[at + len(title) :][:12]}"
    return _CALLED_A_SECTION.search(around) is not None


def _in_digits(number: str) -> str:
    """Chinese and Roman numerals as digits, so that any spelling finds any other."""
    if number[0] in "IVXL":
        values = [{"I": 1, "V": 5, "X": 10, "L": 50}.get(letter, 0) for letter in number]
        pairs = zip(values, [*values[1:], 0], strict=True)
        return str(sum(-value if value < after else value for value, after in pairs))
    if number[0].isdigit():
        return number
    tens, ten, ones = number.rpartition("十")
    value = _HAN_DIGITS.find(ones) + 1 if ones else 0
    return str(value + (10 * (_HAN_DIGITS.find(tens) + 1) if ten else 0))
