import json
from pathlib import Path

import click

from benchmarks import locomo, overlong, planted, prefill
from benchmarks.rig import LEADLINE, TEMPLATES, run_rig

MEASURES = {"overlong": overlong, "planted": planted, "locomo": locomo, "prefill": prefill}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(MEASURES)))
@click.option("--data", envvar="LEADLINE_TEST_DATA", required=True, type=Path, show_envvar=True)
@click.option("--family", type=click.Choice(list(TEMPLATES)), default="llama", show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option(
    "--proxy",
    default=LEADLINE,
    help="The command of the proxy to measure, with {upstream}, {port}, {window} and {scratch}.",
)
def main(names: tuple[str, ...], data: Path, family: str, seed: int, proxy: str) -> None:
    """Run the named measures, or all, and print a line of JSON for each."""
    for name in names or MEASURES:
        measure = MEASURES[name]
        with run_rig(data, family, measure.WINDOW, proxy) as rig:
            figures = measure.run(rig, data / "locomo" if measure is locomo else seed)
        click.echo(json.dumps({"measure": name, "family": family} | figures, ensure_ascii=False))


if __name__ == "__main__":
    main()
