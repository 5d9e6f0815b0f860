from dataclasses import replace

import pytest
import yaml

from harness import InputError
from harness.recipes.seal import is_unedited_draft
from harness.reports.parsing.draft import Draft, WantedReleases

DRAFT = Draft(name="bug", probe=b"import widget\nwidget.f()\n", matrix={"widget": WantedReleases(("1.0", "latest"))})


def test_the_recipe_has_only_the_keys_with_a_value():
    draft = replace(DRAFT, kind="test", matrix={"widget": WantedReleases((">=1",), "minors")})
    assert yaml.safe_load(draft.text("bug")) == {
        "probe": "bug.py::*",
        "matrix": {"widget": {"range": ">=1", "pick": "minors"}},
        "python": "auto",
        "symptom": {"hangs": True},
    }


@pytest.mark.parametrize(
    ("name", "file"),
    [("bug", "bug.py"), ("Widget", "Widget_probe.py"), ("json", "json_probe.py"), ("conftest", "conftest_probe.py")],
)
def test_the_probe_is_not_named_like_a_module(name, file):
    assert DRAFT.probe_file(name) == file


def test_a_reports_files_are_stored_inside_the_recipe(tmp_path):
    path = replace(DRAFT, inline_files={"conftest.py": "a = 1\n"}).save(tmp_path)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["bug.py", "bug.yaml"]
    assert yaml.safe_load(path.read_text())["files"] == {"conftest.py": "a = 1\n"}


@pytest.mark.parametrize("is_sealed", [True, False])
def test_only_a_sealed_draft_may_be_replaced_later(is_sealed):
    assert is_unedited_draft(DRAFT.recipe(is_sealed=is_sealed)) is is_sealed


def test_the_same_draft_is_saved_under_the_same_name(tmp_path):
    DRAFT.save(tmp_path)
    assert DRAFT.save(tmp_path) == tmp_path / "bug.yaml"


def test_a_draft_gets_a_number_if_its_probe_would_overwrite_a_file(tmp_path):
    (tmp_path / "bug.py").write_text("mine")
    assert DRAFT.save(tmp_path) == tmp_path / "bug_2.yaml"
    assert (tmp_path / "bug.py").read_text() == "mine"


def test_a_users_file_that_differs_at_the_destination_stops_the_save(tmp_path):
    (tmp_path / "data.csv").write_text("mine")
    with pytest.raises(InputError, match=r"data\.csv exists and differs"):
        replace(DRAFT, user_files={"data.csv": b"other"}).save(tmp_path)
