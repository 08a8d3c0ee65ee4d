"""`leadline doctor`."""

from functools import partial
from pathlib import Path

import click

from leadline.cli.one_server import find_server, print_json, server_options

FOUND = 10


@click.command("doctor")
@server_options
@click.option(
    "--num-ctx",
    type=click.IntRange(256, 2**31),
    metavar="TOKENS",
    help="The window that your client asks Ollama for, or that a server has and doesn't tell.",
)
@click.option(
    "--log",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The server's log, if doctor can't find it.",
)
@click.option(
    "--fail-on",
    type=click.Choice(["error", "warning", "info"], case_sensitive=False),
    help=f"End with status {FOUND} on a finding that is at least this severe.",
)
def command(
    upstream: str | None,
    upstream_key: str | None,
    model: str | None,
    as_json: bool,
    num_ctx: int | None,
    log: Path | None,
    fail_on: str | None,
) -> None:
    """Test a server and model by experiment, and say what to change.

    It says before it loads a model, and afterwards puts the server's models back as they were.
    """
    import asyncio

    from leadline.cli.doctor_view import show_report
    from leadline.cli.terminal import clean_errors, say
    from leadline.doctor.examine import examine
    from leadline.doctor.findings import SEVERITIES

    note = partial(say, style="dim", stderr=True)

    with clean_errors():
        url, key = find_server(upstream, upstream_key)
        report = asyncio.run(
            examine(url, model, num_ctx=num_ctx, log=log, authorization=key, say=note)
        )
    (print_json if as_json else show_report)(report)
    failing = SEVERITIES[: SEVERITIES.index(fail_on) + 1] if fail_on in SEVERITIES else ()
    if any(finding.severity in failing for finding in report.findings):
        raise SystemExit(FOUND)
