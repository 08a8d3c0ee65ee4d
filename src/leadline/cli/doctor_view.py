"""What `leadline doctor` and `leadline capacity` print."""

from rich.table import Table
from rich.text import Text

from leadline.cli.terminal import console, plain
from leadline.doctor.capacity import Cache, Capacity
from leadline.doctor.findings import Finding, Report

_COLOURS = {"error": "bold red", "warning": "bold yellow", "info": "bold cyan"}
_WIDTH = 100


def show_report(report: Report) -> None:
    out, window = console(), report.window
    out.print(plain(f"\n{report.model} on {report.server} at {report.url}", "bold"))
    asked = f"{window.asked:,} by {window.asked_by}" if window.asked else "nothing"
    asked = "unknown" if window.asked_by == "unknown" else asked
    trained = _tokens(window.trained)
    out.print(f"Window: asked {asked}; allocated {window.allocated:,}; trained {trained}\n")
    rows = _grid()
    for finding in report.findings:
        rows.add_row(Text(finding.severity, _COLOURS[finding.severity]), _finding(finding))
    for passed in report.passed:
        rows.add_row(Text("ok", "green"), plain(f"{passed.check}: {passed.summary}"))
    for unchecked in report.unchecked:
        rows.add_row(Text("not checked", "dim"), plain(f"{unchecked.check}: {unchecked.reason}"))
    out.print(rows, width=min(out.width, _WIDTH))


def _finding(finding: Finding) -> Text:
    places = finding.evidence.get("set_in")
    where = f" It is set in {' and '.join(places)}." if places else ""
    body = plain(f"\n{finding.summary}{where}\nFix: {finding.fix}\n")
    return Text.assemble((finding.id, "bold"), body)


def show_capacity(capacity: Capacity) -> None:
    out = console()
    kinds = f"{', '.join(capacity.attention)} attention" if capacity.known else "not known"
    out.print(plain(f"{capacity.model} ({capacity.architecture}: {kinds})\n", "bold"))
    memory = _grid()
    if capacity.memory_bytes:
        memory.add_row(
            "Memory", plain(f"{_size(capacity.memory_bytes)} ({capacity.memory_source})")
        )
    memory.add_row("Weights", _size(capacity.weights_bytes))
    if capacity.state_bytes:
        memory.add_row("Recurrent state", _size(capacity.state_bytes))
    memory.add_row("Headroom", _size(capacity.headroom_bytes))
    caches = Table("KV cache", box=None, pad_edge=False)
    for heading in ("Bytes a token", f"At {capacity.tokens:,} tokens", "Tokens that fit"):
        caches.add_column(heading, justify="right")
    for kind, cache in capacity.caches.items():
        if cache:
            sizes = f"{cache.token_bytes:,}", _size(cache.kv_bytes), _fits(capacity, cache)
            caches.add_row(kind, *sizes)
        else:
            caches.add_row(kind, "unusable: head size")
    safe = "at least " * capacity.safe_is_lower_bound + _tokens(capacity.safe_tokens, "")
    depths = _grid()
    if f16 := capacity.caches["f16"]:
        depths.add_row("Fits in memory (f16)", _fits(capacity, f16))
    depths.add_row("Trained", _tokens(capacity.trained_tokens))
    if capacity.served:
        depths.add_row("Allocated", _tokens(capacity.allocated_tokens, "not loaded"))
        depths.add_row("Measured safe", safe or "no profile: run `leadline probe --apply`")
        depths.add_row("Peak requested", _tokens(capacity.peak_tokens, "none through the proxy"))
    out.print(memory, "", caches, "", depths)
    for note in capacity.notes:
        out.print(plain(f"\n{note}", "yellow"), soft_wrap=True)


def _grid() -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    return grid


def _fits(capacity: Capacity, cache: Cache) -> str:
    return _tokens(cache.fits_tokens, "no limit" if capacity.memory_bytes else "unknown")


def _tokens(tokens: int | None, missing: str = "unknown") -> str:
    return missing if tokens is None else f"{tokens:,}"


def _size(size: int) -> str:
    return f"{size / 2**30:,.2f} GiB" if size >= 2**30 else f"{size / 2**20:,.2f} MiB"
