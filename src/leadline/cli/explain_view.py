"""What `leadline explain` prints."""

import json
from contextlib import aclosing

import msgspec
from msgspec.structs import replace
from rich.table import Table
from rich.text import Text

from leadline.backends import bearer
from leadline.cli.serving import with_upstreams
from leadline.cli.terminal import console, plain
from leadline.conversation import Request
from leadline.guard import Router
from leadline.guard.explaining import Explanation, explain
from leadline.guard.planning.depths import StoredProfiles
from leadline.proxy import ProxySettings

_STYLES = {"kept": "green", "shrunk": "yellow", "evicted": "red"}


async def show(request: Request, settings: ProxySettings, *, prompt: bool, as_json: bool) -> None:
    settings = await with_upstreams(settings)
    key = bearer(settings.upstream_key)
    async with aclosing(Router(settings.upstream, settings, StoredProfiles())) as router:
        guard = await router.find(request.model, key)
        told = await explain(guard, replace(request, authorization=key))
    out = console()
    if as_json:
        print(json.dumps({"route": request.route} | msgspec.to_builtins(told)), file=out.file)
        return
    summarizer = settings.for_model(request.model).summarize
    for line in _summary(told, request.route, summarizer):
        out.print(plain(line), soft_wrap=True)
    out.print("", _messages(told))
    for passage in told.recalled:
        source = passage.source or passage.section
        title = f"\nRecalled from message {passage.message} ({source}): {passage.why}"
        out.print(plain(title, "cyan"), plain(passage.text), sep="\n", soft_wrap=True)
    for message in told.forwarded if prompt else ():
        title = f"\nForwarded as {message['role']}"
        out.print(plain(title, "bold"), plain(message["text"]), sep="\n", soft_wrap=True)


def _summary(told: Explanation, route: str, summarizer: str | None) -> list[str]:
    receipt = told.receipt
    depth = f", safe depth {told.safe_depth:,}" if told.safe_depth else ""
    tools = f", {told.tool_tokens:,} of them tools" if told.tool_tokens else ""
    lines = [
        f"{told.model} on {route}: window {receipt.window:,}, "
        f"reply reserve {told.reply_reserve:,}{depth}, budget {receipt.budget:,}",
        f"The request has {'' if receipt.exact else 'about '}{receipt.original_tokens:,} tokens"
        f"{tools}. It would be {'compacted' if receipt.compacted else 'left alone'}.",
    ]
    if receipt.compacted:
        lines.append(
            f"{receipt.original_tokens:,} - {receipt.evicted_tokens:,} evicted "
            f"+ {receipt.recalled_tokens:,} recalled + {receipt.marker_tokens:,} of markers "
            f"= {receipt.forwarded_tokens:,} forwarded"
        )
        if summarizer:
            lines.append(f"Room is set aside for a summary, which {summarizer} was not asked for.")
    return lines + [f"{flag.code}: {flag.message}" for flag in receipt.flags]


def _messages(told: Explanation) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("Messages", no_wrap=True)
    table.add_column("Tokens", justify="right", no_wrap=True)
    table.add_column("Sent", justify="right", no_wrap=True)
    table.add_column("Fate", no_wrap=True)
    table.add_column("Section", no_wrap=True)
    table.add_column("Why")
    table.add_column("Begins", max_width=max(16, console().width - 78), no_wrap=True)
    for run in told.messages:
        first, last = (str(index) if index >= 0 else "system" for index in (run.first, run.last))
        table.add_row(
            first if first == last else f"{first}-{last}",
            f"{run.tokens:,}",
            f"{run.forwarded_tokens:,}",
            Text(run.fate, _STYLES[run.fate]),
            run.section,
            run.why,
            plain(" ".join(run.opening.split()), "dim"),
        )
    return table
