"""Leadline's command with one more option, `--without SECTION`, to measure a section's worth."""

import argparse
from unittest.mock import patch

from msgspec.structs import replace

from leadline.cli import main
from leadline.fit.sections import SECTIONS
from leadline.guard.planning import aids

if __name__ == "__main__":
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--without", action="append", choices={each.name for each in SECTIONS})
    own, others = parser.parse_known_args()
    usual, without = aids._policy, frozenset(own.without)
    with patch.object(aids, "_policy", lambda *given: replace(usual(*given), without=without)):
        main(others)
