import pytest

from harness import InputError
from harness.recipes import requirements

METADATA = b"""Name: widget
Requires-Dist: pytz (>=2011k) ; extra == 'zones'
Requires-Dist: click
  >=8
Requires-Dist: tool @ https://example.invalid/tool.zip
Requires-Dist: ???
Provides-Extra: zones
"""


def applicable(*lines, extras=()):
    return requirements.applicable_requirements("widget", lines, "3.9.2", "aarch64", extras)


@pytest.mark.parametrize(
    ("marker", "expected"),
    [
        ("python_version == '3.9'", ["a>=1"]),
        ("python_full_version < '3.9.2'", []),
        ("platform_machine == 'aarch64' and sys_platform == 'linux'", ["a>=1"]),
        ("platform_system == 'Windows'", []),
        ("extra == 'fast'", ["a>=1"]),
        ("extra == 'docs'", []),
    ],
)
def test_markers_are_evaluated_for_the_cell_and_removed(marker, expected):
    assert applicable(f"a>=1; {marker}", extras=["fast"]) == expected


@pytest.mark.parametrize("line", ["a @ https://example.invalid/a.zip", "a===anything"])
def test_a_requirement_that_is_not_a_release_is_refused(line):
    with pytest.raises(InputError, match="only releases"):
        applicable(line)


def test_a_url_is_no_problem_where_its_marker_does_not_apply():
    assert applicable("a @ https://example.invalid/a.zip ; os_name == 'nt'") == []


def test_an_option_is_not_a_requirement():
    with pytest.raises(InputError, match='widget: "--pre" is not a requirement'):
        applicable("--pre")


def test_only_valid_requirements_without_a_url_are_safe_and_invalid_bounds_are_dropped():
    assert requirements.safe_requirements(METADATA) == ['pytz; extra == "zones"', "click>=8"]


def test_extras_are_read():
    assert requirements.extras_of(METADATA) == ["zones"]
