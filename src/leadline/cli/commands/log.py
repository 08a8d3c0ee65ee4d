"""`leadline log`."""

import click


@click.command("log")
@click.argument("request_id", required=False, metavar="[ID]")
@click.option(
    "-n",
    "--last",
    type=click.IntRange(0, 10**9),
    default=20,
    show_default=True,
    metavar="COUNT",
    help="How many requests to list.",
)
@click.option("-f", "--follow", is_flag=True, help="Keep listing requests as they finish.")
@click.option("--model", metavar="NAME", help="Only this model's requests.")
@click.option("--flagged", is_flag=True, help="Only flagged requests.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object on each line.")
def command(
    request_id: str | None, last: int, follow: bool, model: str | None, flagged: bool, as_json: bool
) -> None:
    """List what `serve` did with recent requests, or show one in full.

    ID is a reply's X-Request-Id header. The ledger holds no prompt or reply text.
    """
    from leadline.cli import log_view
    from leadline.cli.terminal import clean_errors
    from leadline.store import Store
    from leadline.store.ledger import Ledger

    if request_id and (follow or model or flagged):
        raise click.UsageError("An ID names one request. --follow and the filters are for lists.")
    with clean_errors(), Store() as store:
        ledger = Ledger(store)
        if request_id:
            log_view.print_entry(ledger.get(request_id), as_json)
        elif follow:
            log_view.print_list(ledger.follow(last, model=model, flagged=flagged), as_json)
        elif entries := ledger.latest(last, model=model, flagged=flagged)[0]:
            log_view.print_list([entries], as_json)
        elif not as_json:
            click.echo(_why_empty(ledger.count(), ledger.count(model), model, flagged))


def _why_empty(total: int, of_model: int, model: str | None, flagged: bool) -> str:
    if not total:
        return "No requests to show. `leadline serve` records them."
    if not of_model:
        return f"None of the {total:,} requests in the ledger is for {model!r}."
    if flagged:
        return f"None of the {of_model:,} requests is flagged."
    return f"The ledger holds {total:,} requests, and none was asked for."
