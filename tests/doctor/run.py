import json

from click.testing import CliRunner

from leadline.cli import main


def leadline(*arguments, **environment):
    result = CliRunner().invoke(main, list(map(str, arguments)), env=environment)
    assert isinstance(result.exception, SystemExit | None), result.exc_info
    return result


def report_of(*arguments, **environment):
    result = leadline(*arguments, "--json", **environment)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)
