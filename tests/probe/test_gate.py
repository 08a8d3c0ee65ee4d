"""The CI action's script."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from tests.support.probing import echo, echo_suite
from tests.support.simulated import simulate

SCRIPT = Path(__file__).parents[2] / ".github" / "actions" / "gate" / "gate.sh"


def test_a_failed_gate_still_publishes_its_reports(tmp_path):
    with simulate(lambda ask: echo(ask) if ask.tokens < 300 else "No.") as server:
        variables = {
            "GATE_PYTHON": sys.executable,
            "GATE_UPSTREAM": server.url,
            "GATE_SUITE": str(echo_suite(tmp_path, 9)),
            "GATE_REQUIRE_DEPTH": "500",
            "GATE_ARGUMENTS": "--cases\n8\n",
            "RUNNER_TEMP": str(tmp_path),
            "GITHUB_OUTPUT": str(tmp_path / "outputs"),
            "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
        }
        assert subprocess.run(["bash", SCRIPT], env=os.environ | variables).returncode == 10
    outputs = dict(line.split("=") for line in (tmp_path / "outputs").read_text().splitlines())
    junit = ElementTree.parse(Path(outputs["folder"]) / "junit.xml").getroot()
    assert (outputs["status"], junit.get("failures")) == ("10", "2")
    assert "8 cases of echo" in (tmp_path / "summary").read_text()
