"""The source stays easy to find one's way in."""

import ast
from collections import defaultdict

from support.lab import ROOT

SOURCE = ROOT / "harness"


def test_a_class_name_has_one_meaning():
    homes = defaultdict(list)
    for path in (path for path in SOURCE.rglob("*.py") if "inside" not in path.parts):
        for node in ast.parse(path.read_text()).body:
            is_alias = isinstance(node, ast.Assign) and not ast.unparse(node.targets[0]).isupper()
            name = node.name if isinstance(node, ast.ClassDef) else ast.unparse(node.targets[0]) if is_alias else ""
            homes[name].append(path.name)
    assert {name: paths for name, paths in homes.items() if name[:1].isupper() and len(paths) > 1} == {}


def test_each_folder_says_where_to_start_reading():
    for path in SOURCE.glob("*/__init__.py"):
        assert "Start at `" in ast.get_docstring(ast.parse(path.read_text())), path
