"""Each call into a package is written as the code that would repeat it."""

import datetime
import decimal
import json
import sys
from types import ModuleType

import pytest

from harness.inside.watchers.calls import CallFormatter, CallRecorder, UnrepresentableValue

PACKAGE_FILE = "/site/widget/core.py"
PACKAGE = """
import functools
def work(first, second=2, *more, flag=False, **options): return helper(first)
def helper(value): return 1
def numbers(): yield 1
def decorate(function):
    @functools.wraps(function)
    def wrapper(*arguments): return function(*arguments)
    return wrapper
@decorate
def decorated(value): return 1
class Box:
    def __init__(self, size=0): pass
    def __getitem__(self, key): return 1
    def __setitem__(self, key, value): pass
    def __len__(self): return 1
    def fill(self, value): pass
    @property
    def size(self): return 1
    @classmethod
    def empty(cls): pass
"""


@pytest.fixture
def widget(monkeypatch):
    """A package that defines everything in `widget.core`, and exports all but `helper`."""
    core = ModuleType("widget.core")
    core.__file__ = PACKAGE_FILE
    exec(compile(PACKAGE, PACKAGE_FILE, "exec"), vars(core))
    package = ModuleType("widget")
    package.core = core
    for name in ("work", "numbers", "decorated", "Box"):
        setattr(package, name, getattr(core, name))
    monkeypatch.setitem(sys.modules, "widget", package)
    monkeypatch.setitem(sys.modules, "widget.core", core)
    return package


@pytest.fixture
def record(widget, tmp_path):
    def run(source):
        log = tmp_path / "calls"
        log.touch()
        sys.setprofile(CallRecorder({PACKAGE_FILE}, str(log)).on_profile_event)
        try:
            exec(source, {"widget": widget})
        finally:
            sys.setprofile(None)
        return [json.loads(line)["call"] for line in log.read_text().splitlines()]

    return run


@pytest.mark.parametrize(
    "call",
    [
        "widget.work(1)",
        "widget.work(1, 3)",
        "widget.work(1, 2, 3, flag=True, extra='x')",
        "widget.work(1, flag=True)",
        "widget.core.helper(1)",
        "widget.decorated(1)",
        "widget.Box.empty()",
    ],
)
def test_a_call_is_written_by_its_shortest_name_and_without_defaults(record, call):
    assert record(call) == [call]


@pytest.mark.parametrize("call", ["v1.fill([v1])", "v1.size", "v1['key']", "v1['key'] = 2", "len(v1)"])
def test_an_object_that_the_package_made_is_referred_to_by_its_variable(record, call):
    assert record(f"v1 = widget.Box(3)\n{call}") == ["widget.Box(3)", call]


@pytest.mark.parametrize("call", ["widget.work(object())", "list(widget.numbers())", "widget.work('x' * 20_000)"])
def test_a_call_that_a_script_cannot_repeat_is_left_out(record, call):
    assert record(f"{call}\nwidget.work(1)") == ["widget.work(1)"]


@pytest.mark.parametrize(
    ("value", "code", "imports"),
    [
        (float("-inf"), "float('-inf')", set()),
        ({"a": [(1,), (), {2}]}, "{'a': [(1,), tuple([]), set([2])]}", set()),
        (int, "int", set()),
        (datetime.date(2020, 1, 2), "datetime.date(2020, 1, 2)", {"datetime"}),
        (decimal.Decimal("1.5"), "decimal.Decimal('1.5')", {"decimal"}),
    ],
)
def test_plain_data_is_written_with_the_imports_that_it_needs(value, code, imports):
    formatter = CallFormatter(set())
    assert formatter.format_value(value) == code
    assert formatter.imports == imports


def test_a_function_from_outside_the_package_cannot_be_written():
    with pytest.raises(UnrepresentableValue):
        CallFormatter({PACKAGE_FILE}).format_value(json.loads)
