"""Dependency groups, in a manifest and in a lock."""

from textwrap import dedent

import pytest

from harness.recipes.requirements import marker_environment
from harness.upgrades.project.lock_files import LockReader
from harness.upgrades.project.manifest import Manifest, read_manifest


def test_a_group_may_include_another_by_any_spelling_of_its_name():
    text = b'[dependency-groups]\nfake_data = ["faker"]\nci = [{include-group = "Fake-Data"}, "coverage"]\n'
    groups = {group.name: group for group in read_manifest({"pyproject.toml": text}).groups}
    assert [requirement.name for requirement in groups["ci"].requirements] == ["faker", "coverage"]


@pytest.mark.parametrize(("groups", "pinned"), [('["main", "lint"]', ["clock"]), ('["lint"]', [])])
def test_poetrys_marker_for_one_group_does_not_apply_to_the_packages_other_groups(groups, pinned):
    lock = f"""
        [[package]]
        name = "clock"
        version = "3.0"
        groups = {groups}
        markers = {{lint = "sys_platform == 'darwin'"}}
        [metadata]
        lock-version = "2.1"
        content-hash = "ab12"
    """
    reader = LockReader(None, [Manifest(name="shop")], [], marker_environment("3.12.1", "x86_64"))
    contents = reader.read(["poetry.lock"], {"poetry.lock": dedent(lock).encode()}.get)
    assert [pin.name for pin in contents.all_pins] == pinned
