from pathlib import Path

import pytest

from harness.base.errors import InputError
from harness.base.model.record import Proposal, Record
from harness.tracker.accepted_recipe import watch_accepted


def record_proposing(probe_name):
    recipe = f"title: A change\nprobe: {probe_name}\nmatrix: {{widget: '1.0'}}\nsymptom: {{prints: '5'}}\n"
    proposal = Proposal(recipe=recipe, probe_name=probe_name, probe="import widget\nwidget.f()\n")
    return Record(recipe="bug", subject="widget", proposal=proposal)


@pytest.mark.parametrize("probe_name", ["../bug.py", "conftest.py", "bug.pth"])
def test_a_probe_that_is_not_named_after_its_recipe_is_never_written(folder, probe_name):
    with pytest.raises(InputError, match="the record of bug is damaged"):
        watch_accepted(None, record_proposing(probe_name))
    assert list(Path().iterdir()) == []


def test_a_recipe_of_the_same_name_is_not_overwritten(folder):
    mine = folder.write("recipes/bug.yaml", "mine")
    record = record_proposing("bug.py")
    assert watch_accepted(None, record) is record
    assert list(Path("recipes").iterdir()) == [Path("recipes/bug.yaml")]
    assert mine.read_text() == "mine"
