"""The built-in suites, and the way to any suite by its name or file."""

from importlib import import_module
from pathlib import Path

from leadline.conversation import BadRequest
from leadline.probe.cases import Suite
from leadline.probe.suite_files import read_suite

BUILT_IN = ("recall", "lookup", "reasoning", "tools", "cards", "agent")


def load_suite(name: str) -> Suite:
    if name in BUILT_IN:
        suite: Suite = import_module(f"{__name__}.{name}").suite()
        return suite
    if not Path(name).exists():
        raise BadRequest(f"The suite {name!r} is neither a file nor one of {', '.join(BUILT_IN)}.")
    return read_suite(Path(name))
