import pytest

from harness.recipes.syntax.names import names_bound_by, names_read_by, undefined_names


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("first, second = pair", {"first", "second"}),
        ("import os.path, numpy as np", {"os", "np"}),
        ("from widget import *", {"*"}),
        ("def double(size):\n    twice = 2 * size", {"double"}),
        ("try: pass\nexcept KeyError as error: pass", {"error"}),
        ("work(size=3)", set()),
        ("not Python at all", set()),
    ],
)
def test_a_statement_binds_only_global_names(code, names):
    assert names_bound_by(code) == names


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("print(len(items), limit, items)", ["items", "limit"]),
        ("total = total + 1", ["total"]),
        ("sizes = [row.size for row in rows]", ["rows"]),
        ("def scale(size):\n    return size * factor", ["factor"]),
        ("_", ["_"]),
    ],
)
def test_a_statement_reads_the_globals_that_are_not_built_in(code, names):
    assert sorted(names_read_by(code)) == names


def test_an_undefined_name_comes_with_the_attributes_that_are_used():
    assert undefined_names(["x = np.zeros(size)", "np.sum(x)"]) == {"np": {"zeros", "sum"}, "size": set()}


def test_a_name_that_is_bound_too_late_is_undefined():
    assert undefined_names(["print(limit)", "limit = 3"]) == {"limit": set()}


def test_a_function_may_use_a_name_that_is_bound_below_it():
    assert undefined_names(["def show():\n    print(limit)", "limit = 3"]) == {}
