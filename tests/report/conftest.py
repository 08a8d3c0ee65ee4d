import pytest
from click.testing import CliRunner

from leadline.cli import main
from leadline.store import Store


@pytest.fixture
def store():
    with Store() as store:
        yield store


@pytest.fixture
def report(tmp_path):
    """Runs `leadline report` for some runs, and gives the file that it wrote."""

    def write(runs, extension):
        path = tmp_path / f"report{extension}"
        result = CliRunner().invoke(main, ["report", *(str(r.id) for r in runs), "-o", str(path)])
        assert result.exit_code == 0, result.output or result.exception
        return path

    return write
