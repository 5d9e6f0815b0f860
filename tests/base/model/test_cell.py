import pytest
from support.made_up import entry

from harness.base.model.cell import Cell

CELL = entry("1.0", "B").but()


@pytest.mark.parametrize(
    ("changes", "extra"),
    [
        ({}, ""),
        ({"launcher": "torchrun:2", "variant": "cuda"}, ", torchrun:2, cuda"),
        ({"env": {"A": "1", "B": None}}, ", A=1, B unset"),
        ({"as_of": "latest"}, ", as of latest"),
        ({"prepared_with": {"widget": "0.9"}}, ", prepared with widget 0.9"),
        ({"workaround": "cast"}, ", workaround cast"),
        ({"candidate": "fix.patch"}, ", candidate fix.patch"),
        ({"held": {"dep": "2"}}, ", dependencies pinned to find the cause"),
        ({"held": {}}, ", rerun to find the cause"),
    ],
)
def test_a_description_names_what_is_not_the_default(changes, extra):
    assert CELL.but(**changes).describe() == "widget 1.0, Python 3.12" + extra


@pytest.mark.parametrize("changes", [{"workaround": "w"}, {"candidate": "c"}, {"held": {}}])
def test_an_attempt_or_experiment_is_another_cell_of_the_same_series(changes):
    other = CELL.but(**changes)
    assert other.series == CELL.series
    assert other.key != CELL.key
    assert not other.is_plain


def test_the_key_ignores_the_order_of_variables_and_the_form_of_a_version():
    first = CELL.but(versions={"widget": "1.0"}, env={"A": "1", "B": "2"})
    second = CELL.but(versions={"widget": "1.0.0"}, env={"B": "2", "A": "1"})
    assert first.key == second.key


def test_another_release_gets_its_python_picked_again():
    picked = CELL.but(python="3.9", auto_python=True)
    later = picked.at("2.0")
    assert (later.version, later.python) == ("2.0", "auto")
    assert later.series == picked.series


def test_a_copy_of_an_entry_has_no_result():
    assert type(entry(1, "B").but(python="3.9")) is Cell


def test_the_choices_have_every_axis_except_the_subject():
    cell = CELL.but(versions={"widget": "1", "dep": "2"}, env={"A": None}, prepared_with={"widget": "0.9"})
    assert cell.choices() == {
        "A": "",
        "dep": "2",
        "python": "3.12",
        "launcher": "python",
        "variant": "cpu",
        "as_of": "release",
        "prepare-widget": "0.9",
    }
