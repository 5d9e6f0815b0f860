import ast

import pytest

from harness.base.model.trial import Probe
from harness.recipes import probe_check

SCRIPT = Probe(file="a.py", kind="script")
FUNCTION = Probe(file="a.py", kind="function", name="run")


def check(probe, source, **options):
    probe_check.check(probe, source.encode(), ("3.11",), **options)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("", True),
        ("'A docstring.'\nSIZES = [1, 2]\nsize: int", True),
        ("import widget\ndef run(): widget.work()", True),
        ("import widget\nclass Plain: pass", True),
        ("import unittest\nclass TestWidget(unittest.TestCase): pass", True),
        ("import widget", False),
        ("import widget\nclass Model(widget.Base): pass", False),
        ("import widget\nSIZE = widget.SIZE", False),
        ("def run(): pass\nrun()", False),
    ],
)
def test_a_file_only_defines_things_unless_running_it_could_show_a_bug(source, expected):
    assert probe_check.only_defines(ast.parse(source)) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def main(): pass\nmain()", set()),
        ("def main(): pass\ndef start(): main()\nstart()", set()),
        ("def main(): pass\ndef unused(): main()", {"main"}),
        ("def main(): pass\nmain", {"main"}),
        ("def main(): pass\nif __name__ == '__main__': main()", set()),
        ("def main(): pass\nif __name__ == 'main': main()", {"main"}),
        ("@app.command()\ndef main(): pass\napp()", set()),
        ("@click.command()\ndef main(): pass\nclick.echo()", {"main"}),
        ("def test_a(): pass", {"tests"}),
        ("def test_a(): pass\ntest_a()", set()),
        ("class Widgets(TestCase):\n    def test_a(self): pass", {"tests"}),
        ("class TestData:\n    def load(self): pass", set()),
        ("def test_a(): pass\nif __name__ == '__main__': pytest.main()", set()),
    ],
)
def test_tests_and_a_main_function_that_nothing_calls_are_found(source, expected):
    assert probe_check.uncalled_parts(ast.parse(source)) == expected


@pytest.mark.parametrize(
    "source",
    [
        "def run(size=1, *rest, fast=True): pass",
        "@supply\ndef run(size): pass",
        "try:\n    from helper import work as run\nexcept ImportError: pass",
        "run = lambda: 1",
        "from helper import *",
    ],
)
def test_a_function_may_be_bound_in_any_way(source):
    check(FUNCTION, source)


@pytest.mark.parametrize("source", ["def run(size): pass", "def run(size, /): pass", "async def run(*, size): pass"])
def test_a_function_that_needs_arguments_is_refused(source):
    with pytest.raises(ValueError, match=r"a\.py:1: run must be callable without arguments"):
        check(FUNCTION, source)


def test_a_test_may_take_fixtures_and_parameters():
    check(Probe(file="a.py", kind="test", name="test_a[1]"), "def test_a(tmp_path, size): pass")


def test_a_session_may_consist_of_definitions_but_may_not_be_empty():
    check(SCRIPT, "def run(): pass", is_session=True)
    with pytest.raises(ValueError, match="add the code that fails"):
        check(SCRIPT, "# nothing", is_session=True)


@pytest.mark.parametrize("source", ["#!/bin/sh\n  # a comment\n", "\ufeff# a comment", "l\0s\0"])
def test_a_shell_script_without_a_readable_command_is_refused(source):
    with pytest.raises(ValueError, match="no command"):
        check(Probe(file="a.sh", kind="shell"), source)


def test_an_error_that_only_the_compiler_finds_is_reported():
    with pytest.raises(ValueError, match=r"a\.py:2: syntax error: 'return' outside function"):
        check(SCRIPT, "print(1)\nreturn")


def test_a_probe_in_utf_16_is_refused():
    with pytest.raises(ValueError, match="save it as UTF-8"):
        probe_check.parse("a.py", "print(1)".encode("utf-16"), ("auto",))


def test_syntax_of_a_newer_python_is_accepted_if_the_recipe_may_run_on_one():
    source = b"type Size = int\ndef run(): pass"
    probe_check.check(FUNCTION, source, ("3.12",))
    with pytest.raises(ValueError, match='has no function "other"'):
        probe_check.check(Probe(file="a.py", kind="function", name="other"), source, ("3.12",))


def test_first_lines_are_those_of_top_level_statements():
    source = b"\xef\xbb\xbfx = [\r\n1]\r\nif x:  # why\r\n    f(); g()\r\nf(); g()\r\n"
    assert probe_check.first_lines("a.py", source, ("3.11",)) == ["x = [", "if x:  # why", "f(); g()"]
