"""Running the probe's commands as a user does."""

import json

from click.testing import CliRunner

from leadline.cli import main
from leadline.probe.stored import load_run
from leadline.store import Store


def leadline(*arguments):
    arguments = list(map(str, arguments))
    return CliRunner().invoke(main, arguments, env={"COLUMNS": "100"}, catch_exceptions=False)


def probe(server, *arguments):
    """The summary that `--json` prints, with the exit status as `status`."""
    result = leadline("probe", "--upstream", server.url, "--json", *arguments)
    assert result.stdout, result.stderr
    return json.loads(result.stdout) | {"status": result.exit_code}


def stored(run):
    with Store() as store:
        return load_run(store, run)


def echo_suite(folder, cases):
    """A suite file whose cases `echo` passes."""
    path = folder / "echo.jsonl"
    lines = (
        {"id": f"c{n}", "prompt": f"Say w{n}x", "expect": {"contains": f"w{n}x"}}
        for n in range(cases)
    )
    path.write_text("\n".join(map(json.dumps, lines)))
    return path


def echo(ask):
    return ask.question.split()[-1]
