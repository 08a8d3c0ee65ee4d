"""What commands share: the console, safe text, progress bars and the way errors end a run."""

import sys
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn
from rich.text import Text

from leadline.conversation import LeadlineError
from leadline.conversation.visible import visible

ENGINE = "engine"
"""The key of the bar that shows a server being fetched and started."""


def console(*, stderr: bool = False) -> Console:
    """A console for results, or with `stderr` for progress and errors."""
    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")  # Windows pipes aren't UTF-8.
    return Console(stderr=stderr, highlight=False, emoji=False)


def plain(text: object, style: str = "") -> Text:
    """A user's or a model's text, safe to print: never markup, and escapes shown, not obeyed."""
    return Text(visible(str(text)), style)


def say(text: object, style: str = "", *, stderr: bool = False) -> None:
    """Print a line of plain text. It is not wrapped, so that it can be copied."""
    console(stderr=stderr).print(plain(text, style), soft_wrap=True)


@contextmanager
def clean_errors() -> Iterator[None]:
    """End the command on a LeadlineError with its message and status 1; on Ctrl-C with 130."""
    try:
        yield
    except LeadlineError as error:
        message = Text.assemble(("Error: ", "bold red"), plain(error))
        console(stderr=True).print(message, soft_wrap=True)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


class Bars:
    """Progress on standard error, for the length of a `with` block. Any thread may report.

    A terminal gets a bar for each key. Anything else gets a line for each new label and minute.
    """

    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._bars = Progress(
            SpinnerColumn("line" if self._console.options.ascii_only else "dots"),
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[note]}", style="dim", markup=False),
            console=self._console,
            transient=True,
            redirect_stdout=False,
        )
        self._lock = threading.Lock()
        self._began = time.monotonic()
        self._tasks: dict[Hashable, TaskID] = {}
        self._said: dict[Hashable, tuple[str, float]] = {}

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_interactive:
            self._bars.stop()

    def notice(self, text: str) -> None:
        """Print a line above the bars."""
        self._console.print(plain(text), soft_wrap=True)

    def show(self, key: Hashable, label: str, done: int, total: int | None, note: str = "") -> None:
        label, note = visible(label), visible(note)
        with self._lock:
            said = self._said.get(key)
            self._said[key] = label, (time.monotonic() - self._began) // 60
            if key in self._tasks and said and said[0] != label and total is None:
                self._bars.remove_task(self._tasks.pop(key))  # rich can't forget a bar's total.
            if key not in self._tasks:
                self._tasks[key] = self._bars.add_task(label, total=total, note=note)
            self._bars.update(
                self._tasks[key], description=label, completed=done, total=total, note=note
            )
            if said != self._said[key] and not self._console.is_interactive:
                self.notice(f"{label}: {note}" if note else label)

    def remove(self, key: Hashable) -> None:
        with self._lock:
            if key in self._tasks:
                self._bars.remove_task(self._tasks.pop(key))

    def engine(self, label: str, done: int, total: int | None) -> None:
        """A `progress` callback for `start_engine`, which counts bytes. Its key is `ENGINE`."""
        note = f"{decimal(done)} of {decimal(total)}" if total else ""
        self.show(ENGINE, label, done, total, note)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int | None], None]]:
    """A `progress` callback for `start_engine`. Leave this block once the engine has started."""
    with Bars() as bars:
        yield bars.engine
