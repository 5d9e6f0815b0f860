import pytest

from harness import InputError
from harness.reports.parsing.draft import Draft, WantedReleases
from harness.reports.parsing.flags import Flags, parse_env_flags, parse_requirements
from harness.reports.parsing.script import read_script

DRAFT = Draft(name="bug", probe=b"", matrix={"widget": WantedReleases(("1.0",))}, pins={"numpy": "*", "rich": "*"})


def test_requirements_become_packages_with_ranges():
    assert parse_requirements(["Dask[array]>=2", "rich"]) == {"dask[array]": ">=2", "rich": "*"}


@pytest.mark.parametrize("line", ["two words", "widget @ file:///x", "widget===1"])
def test_a_requirement_that_is_not_a_range_is_refused(line):
    with pytest.raises(InputError, match="is not a package with a range"):
        parse_requirements([line])


def test_a_variable_that_is_set_twice_gets_both_values():
    assert parse_env_flags(["A=1", "B=x=y", "A=2"]) == {"A": ["1", "2"], "B": "x=y"}


def test_a_variable_without_a_value_is_refused():
    with pytest.raises(InputError, match="NAME=VALUE"):
        parse_env_flags(["A"])


@pytest.mark.parametrize("symptom", [{"message": "x"}, {"instead_of": "4"}])
def test_a_flag_that_qualifies_a_symptom_is_refused_without_one(symptom):
    with pytest.raises(InputError, match="--raises"):
        Flags(symptom=symptom)


def test_the_suggested_command_repeats_the_flags_that_affect_the_recipe():
    flags = Flags(packages=["widget>=1"], args=["-v"], symptom={"prints": "5", "instead_of": "4"}, forward=True)
    assert flags.command("a.md") == "repro try a.md --with 'widget>=1' --arg=-v --prints 5 --instead-of 4"


def test_the_users_pin_overrides_the_reports(tmp_path):
    assert Flags(pins=["numpy<2"]).applied_to(DRAFT, tmp_path).pins == {"numpy": "<2", "rich": "*"}


def test_a_freeze_pins_only_the_packages_that_are_needed(tmp_path):
    freeze = tmp_path / "freeze.txt"
    freeze.write_text("NumPy==1.26.4+local\nflask==3.0.0\n-e ./mine\n")
    assert Flags(freeze=str(freeze)).applied_to(DRAFT, tmp_path).pins == {"numpy": "1.26.4", "rich": "*"}


def test_a_file_outside_the_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"^--file: "):
        Flags(files=["../secret"]).applied_to(DRAFT, tmp_path)


@pytest.mark.parametrize(
    ("named", "subject", "pin"), [([], "widget>=1", "rich"), (["rich==13"], "rich==13", "widget>=1")]
)
def test_a_scripts_first_dependency_is_the_subject_unless_the_user_names_one(named, subject, pin, tmp_path):
    path = tmp_path / "bug.py"
    path.write_text('# /// script\n# dependencies = ["widget>=1", "rich"]\n# ///\nprint(1)\n')
    flags = Flags(packages=named).with_script_requirements(read_script(path))
    assert (list(flags.packages), list(flags.pins)) == ([subject], [pin])
