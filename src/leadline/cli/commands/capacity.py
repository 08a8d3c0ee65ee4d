"""`leadline capacity`."""

import re
from pathlib import Path
from typing import Any

import click

from leadline.cli.one_server import find_server, print_json, server_options


class _Bytes(click.ParamType[int]):
    """`24GB` is 24 GiB, as memory is sold. A bare number is in that unit too."""

    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        size = re.fullmatch(
            r"(\d{1,15}(?:\.\d+)?)\s*(?:([kmgt])(?:i?b)?|(b))?", value.lower().strip()
        )
        if not size:
            self.fail(f"{value!r} is not a size such as 24GB, 7.5GiB or 512MB.", param, ctx)
        if not (size[2] or size[3]) and float(size[1]) > 2048:
            self.fail(f"{value} needs a unit: GB, MB or B.", param, ctx)
        return int(float(size[1]) * (1 << 10 * "bkmgt".index(size[2] or size[3] or "g")))


@click.command("capacity")
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@server_options
@click.option("--memory", type=_Bytes(), help="By default what the GPU can address, or else RAM.")
@click.option(
    "--headroom",
    type=_Bytes(),
    help="Memory to leave free. By default a batch's compute buffer and 5% of the memory.",
)
@click.option(
    "--tokens",
    type=click.IntRange(1, 2**31),
    metavar="N",
    help="The window to size the cache for. By default the allocated one, or else the trained.",
)
def command(
    file: Path | None,
    upstream: str | None,
    upstream_key: str | None,
    model: str | None,
    as_json: bool,
    **sizes: int | None,
) -> None:
    """Show how much context fits in memory, for a GGUF FILE or a served model.

    For a served model it also shows the window allocated, the depth measured safe and the largest
    prompt that `leadline serve` has seen. Nothing is loaded.
    """
    import asyncio

    from leadline.cli.doctor_view import show_capacity
    from leadline.cli.terminal import clean_errors
    from leadline.doctor.capacity import Question, file_capacity, served_capacity
    from leadline.store import Store

    if file and model:
        raise click.UsageError("Give a GGUF file or --model, not both.")
    if sizes["memory"] == 0:
        raise click.UsageError("--memory must be more than nothing.")
    if model and not upstream and model.lower().endswith(".gguf") and Path(model).is_file():
        file = Path(model)
    with clean_errors():
        if file:
            capacity = file_capacity(file, Question(**sizes))
        else:
            url, key = find_server(upstream, upstream_key)
            with Store() as store:
                capacity = asyncio.run(served_capacity(url, model, Question(**sizes), store, key))
    (print_json if as_json else show_capacity)(capacity)
