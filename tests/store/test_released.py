"""`released` holds a store that each release wrote, and what that release printed from it."""

import gzip
import json
from pathlib import Path

import pytest

from leadline.store import default_path
from tests.support.probing import leadline

RELEASES = sorted((Path(__file__).parent / "released").glob("*.json"))


def within(old, new):
    """The new value without the fields that the old one lacked."""
    if isinstance(old, dict):
        return {name: within(value, new[name]) for name, value in old.items()}
    if isinstance(old, list):
        return [within(*pair) for pair in zip(old, new, strict=True)]
    return new


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_a_released_store_opens_whole(release, tmp_path):
    default_path().write_bytes(gzip.decompress(release.with_suffix(".db.gz").read_bytes()))
    for command, old in json.loads(release.read_text()).items():
        text = leadline(*command.split()).stdout
        new = list(map(json.loads, text.splitlines())) if "log" in command else json.loads(text)
        assert within(old, new) == old, command
    assert all(leadline("runs", "regrade", run).stderr.startswith("0 of") for run in (1, 2))
    assert leadline("report", 1, 2, "-o", tmp_path / "report.md").exit_code == 0


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_released_profiles_import(release, tmp_path):
    old = json.loads(release.read_text())["profile export"]
    (path := tmp_path / "profiles.json").write_text(json.dumps(old))
    assert leadline("profile", "import", path).exit_code == 0
    assert within(old, json.loads(leadline("profile", "export").stdout)) == old
