"""Loads the runs that a report is asked for, and writes it in the format of a file's extension."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from leadline.conversation import BadRequest
from leadline.probe.stored import Run, load_run
from leadline.report.comparison import Comparison, compare
from leadline.store import Store
from leadline.store.runs import Runs

MAX_RUNS = 50

_MODULES = {
    ".html": "page",
    ".htm": "page",
    ".md": "markdown",
    ".markdown": "markdown",
    ".csv": "spreadsheet",
    ".xml": "junit",
    ".svg": "picture",
    ".png": "picture",
}
"""Imported when needed, so that only the formats with charts wait for the plotting library."""


def load_runs(store: Store, ids: Sequence[int]) -> list[Run]:
    """Each once, in the order given. With none, the newest."""
    ids = list(dict.fromkeys(ids)) or [row.id for row in Runs(store).all()[:1]]
    if not ids:
        raise BadRequest(f"There are no runs in {store.path}. Make one with `leadline probe`.")
    if len(ids) > MAX_RUNS:
        raise BadRequest(f"A report takes at most {MAX_RUNS} runs, and these are {len(ids)}.")
    return [load_run(store, run) for run in ids]


def write_reports(runs: Sequence[Run], paths: Sequence[Path]) -> None:
    for path in paths:
        if path.suffix.lower() not in _MODULES:
            raise BadRequest(
                f"The extension picks the format, so {path} must end in "
                ".html, .md, .csv, .xml (JUnit), .svg or .png."
            )
    comparisons = compare(runs)
    for path in paths:
        content = _render(comparisons, path.suffix.lower())
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        except OSError as error:
            raise BadRequest(f"{path} can't be written: {error.strerror}.") from error


def _render(comparisons: Sequence[Comparison], extension: str) -> bytes:
    name = _MODULES[extension]
    render = import_module(f"{__package__}.{name}").render
    return bytes(
        render(comparisons, extension[1:]) if name == "picture" else render(comparisons).encode()
    )
