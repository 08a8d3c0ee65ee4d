"""What commands share: the console, safe text, progress bars and the way errors end a run."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn
from rich.text import Text

from leadline.conversation import LeadlineError
from leadline.conversation.visible import visible


def console(*, stderr: bool = False) -> Console:
    """A console for results, or with `stderr` for progress and errors."""
    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")  # Windows pipes aren't UTF-8.
    return Console(stderr=stderr, highlight=False, emoji=False)


def plain(text: object, style: str = "") -> Text:
    """A user's or a model's text, safe to print: never markup, and escapes shown, not obeyed."""
    return Text(visible(str(text)), style)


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


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int | None], None]]:
    """A `progress` callback for `start_engine`. Leave this block once the engine has started.

    A terminal gets a bar for each step, and anything else a line.
    """
    errors = console(stderr=True)
    bars = Progress(
        SpinnerColumn("line" if errors.options.ascii_only else "dots"),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[size]}", style="dim"),
        console=errors,
        transient=True,
        redirect_stdout=False,
    )
    lock = threading.Lock()

    def report(label: str, done: int, total: int | None) -> None:
        with lock:
            if not bars.tasks or bars.tasks[-1].description != label:
                for task in bars.tasks[-1:]:
                    bars.update(task.id, total=task.total or 1, completed=task.total or 1)
                bars.add_task(label, total=None, size="")
                if not errors.is_interactive:
                    errors.print(plain(label))
            if total:
                size = f"{decimal(done)} of {decimal(total)}"
                bars.update(bars.task_ids[-1], completed=done, total=total, size=size)

    if errors.is_interactive:
        with bars:
            yield report
    else:
        yield report
