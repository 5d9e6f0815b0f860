"""The source stays easy to find one's way in."""

import ast

from support.lab import ROOT

SOURCE = ROOT / "harness"


def test_each_folder_says_where_to_start_reading():
    for path in SOURCE.glob("*/__init__.py"):
        assert "Start at `" in ast.get_docstring(ast.parse(path.read_text())), path
