"""Shows stored probe runs to people.

`comparison` groups runs by suite and names them, `ranking` tests their differences, `choice`
picks among them and `headline` says so in words, with `caveats`.
`tables` and `charts` hold the figures. Each format lays those out in a module of its own, and
`files` picks one by extension. Only `charts` imports the plotting library.
"""

from leadline.store import Store


def run_page(store: Store, run: int) -> str:
    """One run's self-contained HTML report. Raises BadRequest if there is no such run."""
    from leadline.probe.stored import load_run
    from leadline.report.comparison import compare
    from leadline.report.page import render

    return render(compare([load_run(store, run)]))
