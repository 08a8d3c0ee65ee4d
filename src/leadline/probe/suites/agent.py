"""Tasks of several dependent steps in small worlds. `worlds.yaml` holds them as a suite file."""

from pathlib import Path

from leadline.probe.cases import Suite
from leadline.probe.suite_files import read_suite


def suite() -> Suite:
    return read_suite(Path(__file__).with_name("worlds.yaml"))
