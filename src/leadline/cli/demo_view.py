"""What `leadline demo` prints. Every verdict and figure comes from the trial."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from leadline.backends import connect
from leadline.cli.terminal import console, plain, progress_bars
from leadline.conversation import Overflow
from leadline.demo import Answer, Side, Trial, prepare

_WIDTH = 120
_ABOUT = {
    "marker alone": "Keeps the head; says what is gone.",
    "with digest": "Adds a summary of what is gone.",
    "with recall": "Quotes back what is needed (the default).",
}


async def show(
    url: str, key: str | None, model: str | None, window: int | None, summarize: str | None
) -> None:
    """A terminal sees the answers as they are written. Anything else gets them at the end."""
    out = console()
    out.width = min(out.width, _WIDTH)
    marks = "+x" if out.options.ascii_only else "✓✗"
    authorization = key and f"Bearer {key}"
    async with connect(url, authorization) as backend:
        with progress_bars() as progress:
            progress("Loading the model", 0, None)
            trial = await prepare(
                backend, model, window=window, summarize=summarize, authorization=authorization
            )
        out.print(_introduction(trial))
        if summarize:
            out.print("The digest row is slow: its model has to read the whole log.\n", style="dim")

        def so_far() -> Group:
            """A line for each answer, if more would scroll."""
            whole = _answers(trial, marks, wrap=True)
            fits = len(out.render_lines(whole)) < out.height - 4  # The introduction stays in view.
            return whole if fits else _answers(trial, marks, wrap=False)

        with Live(console=out, get_renderable=so_far, transient=True):
            await trial.run()
    out.print(_answers(trial, marks, wrap=True), _conclusion(trial))
    trial.raise_failure()
    out.print("\nTo guard your own server, run [bold]leadline serve[/].")


def _introduction(trial: Trial) -> Text:
    window = trial.model.window
    lowered = f" (down from {trial.own_window:,}, for speed)" if window < trial.own_window else ""
    return Text.assemble(
        plain(trial.model.name, "bold"),
        f" on {trial.backend.kind} has a window of {window:,} tokens{lowered}.\n"
        f"It is sent {trial.tokens:,}: a password, then a long ship's log, then one question.\n",
    )


def _answers(trial: Trial, marks: str, *, wrap: bool) -> Group:
    """Each question above its answers: the server's alone beside those through Leadline."""
    direct, *guarded = trial.sides
    titles = f"{trial.backend.kind} alone", "Through Leadline"
    parts: list[RenderableType] = [_beside(*(Text(title, "bold underline") for title in titles))]
    for index, answer in enumerate(direct.answers):
        question = answer.question
        place = f"{question.place:.0%} of the way in" if question.place else "at the head"
        parts += [
            "",
            Text.assemble((question.text, "bold"), (f"  {question.answer}, {place}", "dim")),
            _beside(
                _said([("", answer)], marks, wrap),
                _said([(side.name, side.answers[index]) for side in guarded], marks, wrap),
            ),
        ]
    return Group(*parts)


def _conclusion(trial: Trial) -> Group:
    direct, *guarded = trial.sides
    table = Table.grid(padding=(0, 2))
    for side in trial.sides:
        name = f"{trial.backend.kind} alone" if side is direct else f"Leadline, {side.name}"
        note = _what_the_server_did(side, trial) if side is direct else _ABOUT[side.name]
        note += _flags(side)
        score = f"{side.score} of {len(side.answers)}"
        table.add_row(Text(name, "bold"), Text(score, "bold"), plain(note))
    table.columns[0].no_wrap = table.columns[1].no_wrap = True
    return Group("", table, *_receipt(guarded[-1].answers[-1]))


def _beside(left: RenderableType, right: RenderableType) -> Table:
    row = Table.grid(padding=(0, 3), expand=True)
    row.add_column(ratio=2)
    row.add_column(ratio=3)
    row.add_row(left, right)
    return row


def _said(named: list[tuple[str, Answer]], marks: str, wrap: bool) -> Table:
    lines = Table.grid(padding=(0, 1), expand=True)
    lines.add_column(no_wrap=True)
    lines.add_column(ratio=1, no_wrap=not wrap, overflow="fold" if wrap else "crop")
    for name, answer in named:
        label = Text.assemble(_verdict(answer, marks), (f" {name}:" if name else "", "dim"))
        lines.add_row(label, _words(answer))
    return lines


def _verdict(answer: Answer, marks: str) -> Text:
    if not answer.done:
        return Text(" ")
    return Text(marks[0], "bold green") if answer.right else Text(marks[1], "bold red")


def _words(answer: Answer) -> Text:
    if isinstance(answer.error, Overflow) and not answer.receipt:
        return Text("HTTP 400: no reply", "red")
    if answer.error:
        return plain(f"{answer.text} [{answer.error}]".strip(), "red")
    if words := " ".join(answer.text.split()):
        return plain(words + "..." * answer.cut_short)
    return Text("(no answer)" if answer.done else "reading..." if answer.begun else "", "dim")


def _what_the_server_did(direct: Side, trial: Trial) -> str:
    last = direct.answers[-1]
    if last.error:
        return f"HTTP {last.error.status}: {last.error}"
    if not last.usage:
        return "HTTP 200, with no count of what it read."
    return f"HTTP 200, having read {last.usage.prompt_tokens:,} of {trial.tokens:,} tokens."


def _receipt(answer: Answer) -> Iterator[Text]:
    if receipt := answer.receipt:
        counted = "exact" if receipt.exact else "estimated"
        yield Text.assemble(
            ("\nThe last reply's receipt", "bold"),
            f" ({counted} tokens; the budget is {receipt.budget:,}):\n"
            f"{receipt.original_tokens:,} sent - {receipt.evicted_tokens:,} evicted "
            f"+ {receipt.recalled_tokens:,} recalled + {receipt.marker_tokens:,} of markers "
            f"= {receipt.forwarded_tokens:,} forwarded",
        )


def _flags(side: Side) -> str:
    receipts = [answer.receipt for answer in side.answers if answer.receipt]
    flags = {flag.code: flag.message for receipt in receipts for flag in receipt.flags}
    return "".join(f" {message}" for message in flags.values())
