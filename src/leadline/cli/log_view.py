"""What `leadline log` prints."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence

import click

from leadline.cli.terminal import console
from leadline.conversation.flag_meanings import MEANINGS
from leadline.conversation.visible import visible
from leadline.report.requests import reading_note, warming_note
from leadline.report.text import duration
from leadline.store.ledger import Entry

_COLUMNS = "{:14}  {:16}  {} {:>9} {:>9} {:>6} {:>8}  {}"
_COLOURS = {"compacted": "cyan", "refused": "yellow", "failed": "red"}


def print_list(batches: Iterable[Sequence[Entry]], as_json: bool) -> None:
    """Columns have set widths, so that lines which come later still line up."""
    out = console().file
    if not as_json:
        titles = "Time", "Id", "Outcome  ", "Sent", "Forwarded", "Cached", "Took", "Model"
        click.secho(_COLUMNS.format(*titles), out, bold=True)
    for entries in batches:
        if entries:
            click.echo("\n".join(map(_json if as_json else _line, entries)), out)


def print_entry(entry: Entry, as_json: bool) -> None:
    lines = (f"{name:9} {_one_line(text)}" for name, text in _facts(entry) if text)
    click.echo(_json(entry) if as_json else "\n".join(lines), console().file)


def _json(entry: Entry) -> str:
    return json.dumps(entry.as_json())


def _line(entry: Entry) -> str:
    tokens, notes = entry.tokens, " ".join(filter(None, (entry.error, *entry.flags)))
    return _COLUMNS.format(
        time.strftime("%m-%d %H:%M:%S", time.localtime(entry.time)),
        entry.id,
        click.style(f"{entry.outcome:9}", _COLOURS.get(entry.outcome)),
        f"{tokens.original:,}" if tokens else "-",
        f"{tokens.forwarded:,}" if tokens else "-",
        "-" if entry.cache_reuse is None else f"{entry.cache_reuse:.0%}",
        duration(entry.seconds),
        _one_line(entry.model or "-") + (click.style(f"  {notes}", "yellow") if notes else ""),
    )


def _facts(entry: Entry) -> Iterator[tuple[str, str]]:
    yield "Request", f"{entry.id} to {entry.route}"
    yield "Time", time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(entry.time))
    yield "Model", entry.model
    yield "Outcome", f"{entry.outcome} ({entry.status} {entry.error or 'OK'})"
    if tokens := entry.tokens:
        yield "Room", f"window {tokens.window:,}, budget {tokens.budget:,}"
        yield "Sent", f"{tokens.original:,} tokens{'' if tokens.exact else ' (estimated)'}"
        parts = ("head", "kept", "recalled", "marker")
        shares = " + ".join(f"{n:,} {part}" for part in parts if (n := getattr(tokens, part)))
        yield "Forwarded", f"{tokens.forwarded:,}{f' = {shares}' if shares else ''}"
        yield "Evicted", f"{tokens.evicted:,}" if tokens.evicted else ""
    yield from _messages(entry)
    yield "Document", reading_note(entry.reading)
    yield "Warming", warming_note(entry.warmed)
    if usage := entry.usage:
        cached = "" if entry.cache_reuse is None else f" ({entry.cache_reuse:.0%} cached)"
        yield "Server", f"read {usage.prompt_tokens:,}{cached}, wrote {usage.reply_tokens:,}"
        steps = usage.load_seconds, usage.prefill_seconds, usage.decode_seconds
        yield "", _timings(("loading", "prefill", "decode"), steps)
    moments = entry.fit_seconds, entry.first_token_seconds, entry.seconds
    yield "Timing", _timings(("fitted after", "first token after", "ended after"), moments)
    yield "Checks", ", ".join(entry.checks)
    for code in entry.flags:
        yield "Flag", f"{code}: {MEANINGS[code]}" if code in MEANINGS else code


def _messages(entry: Entry) -> Iterator[tuple[str, str]]:
    more = ", and perhaps more" if entry.lists_cut else ""
    runs = ", ".join(str(a) if a == b else f"{a}-{b}" for a, b in entry.evicted_messages)
    yield "Left out", runs and f"messages {runs}{more}"
    messages = entry.messages()
    for fate in ("logged", "recalled"):
        own = dict.fromkeys(str(message.index) for message in messages if message.fate == fate)
        yield fate.capitalize(), f"messages {', '.join(own)}" if own else ""
    shrunk = ", ".join(map(str, entry.shrunk_messages))
    yield "Shrunk", shrunk and f"messages {shrunk}{more}"


def _timings(names: Sequence[str], times: Sequence[float | None]) -> str:
    pairs = zip(names, times, strict=True)
    return ", ".join(f"{name} {duration(seconds)}" for name, seconds in pairs if seconds)


def _one_line(text: str) -> str:
    return visible(text).replace("\n", r"\n")
