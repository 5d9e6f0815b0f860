"""A program that was written against a release keeps working."""

from pathlib import Path

import pytest
from support.surface import surface

RELEASES = sorted(Path(__file__).with_name("released").glob("*.txt"))
# Each of these has its upgrade step in the changelog.
WITHDRAWN = {"flag try --results _StoreAction None None"}
# These now take an optional value, and mean the same without one. tests/cli/test_parser.py checks that.
WIDENED = {"flag try --differs _StoreTrueAction 0 False"}
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)


def test_every_name_argument_flag_key_and_field_is_still_offered(release):
    promised = {line for line in release.read_text().splitlines() if not line.startswith("required ")}
    assert promised - surface() <= WITHDRAWN | WIDENED


def test_nothing_that_was_offered_requires_more_than_it_did(release):
    promised = set(release.read_text().splitlines())
    owners = {line.split()[1] for line in promised}
    required = {line for line in surface() if line.startswith("required ") and line.split()[1] in owners}
    assert required - promised == set()
