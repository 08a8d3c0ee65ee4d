"""A suite as a spreadsheet: a row for each case, with a prompt and an answer."""

import csv
import io
from itertools import islice

from leadline.conversation import Json

_PROMPTS = ("prompt", "question", "input")
_ANSWERS = ("answer", "expected", "expected answer", "expect", "output")
_CHECKS = ("contains", "excludes", "equals", "pattern")
_MEANINGS = (
    dict.fromkeys(_PROMPTS, "prompt")
    | dict.fromkeys(_ANSWERS, "answer")
    | {name: name for name in ("id", "system", *_CHECKS)}
    | {"fact": "facts", "facts": "facts"}
)
_ROWS_ABOVE_HEADER = 20


def csv_cases(text: str) -> list[Json]:
    """Raises ValueError. Columns with other names are the user's own notes."""
    try:
        delimiter, skipped, header = _header(text)
        reader = csv.reader(
            io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        rows = [(reader.line_num, row) for row in islice(reader, skipped + 1, None)]
    except csv.Error as error:
        raise ValueError(
            f"a quote isn't closed or doubled, or a cell is too long: {error}"
        ) from None
    named = [name for name in header if name]
    if len(set(named)) < len(named):
        raise ValueError(f"two columns give the {max(named, key=named.count)}")
    if not {"answer", *_CHECKS} & set(named):
        raise ValueError(f"no column is named {', '.join((*_ANSWERS, *_CHECKS))}")
    cases = []
    for line, row in rows:
        if any(cell.strip() for cell in row[len(header) :]):
            raise ValueError(f"line {line}: it has more cells than the header. Quote its texts")
        cells = {name: cell.strip() for name, cell in zip(header, row, strict=False) if name}
        if any(cells.values()) and _names(row) != header:
            cases.append(_case({name: cell for name, cell in cells.items() if cell}, line))
    return cases


def _header(text: str) -> tuple[str, int, list[str]]:
    """The delimiter under which a row names the prompt, that row's number, and its names."""
    for delimiter in ",;\t|":
        rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for number, row in enumerate(islice(rows, _ROWS_ABOVE_HEADER)):
            if "prompt" in _names(row) and sum(map(bool, row)) > 1:
                return delimiter, number, _names(row)
    raise ValueError("it needs a header row with a `prompt` column and an `answer` column")


def _names(row: list[str]) -> list[str]:
    return [_MEANINGS.get(" ".join(cell.lower().replace("_", " ").split()), "") for cell in row]


def _case(cells: Json, line: int) -> Json:
    """With no other check, a reply must hold the answer."""
    expect = {name: cells.pop(name) for name in _CHECKS if name in cells}
    if "answer" in cells and expect.keys() <= {"excludes"}:
        expect["contains"] = cells["answer"]
    if "prompt" not in cells or not expect:
        raise ValueError(f"line {line}: its {'answer' if 'prompt' in cells else 'prompt'} is empty")
    facts = {"facts": cells["facts"].splitlines()} if "facts" in cells else {}
    return cells | facts | {"expect": expect}
