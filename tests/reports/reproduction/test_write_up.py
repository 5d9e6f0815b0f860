"""Which kind of finding a conclusion becomes, given what its recipe's runs and the experiments for blame show."""

import pytest
from support import made_up
from support.tables import BOOM

from harness.base.model.state import State
from harness.reports.reproduction import write_up as module
from harness.reports.reproduction.conclusion import Reason
from harness.reports.reproduction.findings import ChangeFound, NothingFound, RecipeFound

ODD = "# A bug in widget 1.0\n```python\nimport widget\nwidget.f()\n```\n"
RAISES = f"{ODD}```\n{BOOM}\n```\n"
GOES_IN_1_1 = {"1.0": BOOM, "1.1": "5", "1.2": "5"}


@pytest.fixture
def finding_for(builder_of, monkeypatch):
    """`recipe_fails_on` has the releases on which any recipe shows its symptom."""

    def write_up(text, results, *, recipe_fails_on, is_caused_by_subject=True):
        def run_recipe(draft, revision, **options):
            return made_up.entry(revision, "B" if str(revision) in recipe_fails_on else "G")

        monkeypatch.setattr(module, "is_caused_by_subject", lambda builder, change: is_caused_by_subject)
        builder = builder_of(text, {"widget.f()": results}, forward=True)
        builder.probe_runner.run = run_recipe
        finding = module.write_up(builder)
        return type(finding), finding.state, finding.reason

    return write_up


def test_a_fix_that_its_recipe_confirms_is_claimed(finding_for):
    assert finding_for(RAISES, GOES_IN_1_1, recipe_fails_on=["1.0"]) == (RecipeFound, State.FIXED, Reason.ALL_FIXED)


def test_a_fix_on_which_the_recipe_still_fails_is_only_a_change(finding_for):
    finding = finding_for(RAISES, GOES_IN_1_1, recipe_fails_on=["1.0", "1.1"])
    assert finding == (ChangeFound, State.CHANGED, Reason.NO_RECIPE_AGREES)


def test_a_fix_without_a_recipe_is_nothing_if_a_dependency_causes_it(finding_for):
    finding = finding_for(RAISES, GOES_IN_1_1, recipe_fails_on=[], is_caused_by_subject=False)
    assert finding == (NothingFound, State.NOT_SHOWN, Reason.NO_RECIPE_AGREES)


def test_a_bug_is_not_called_open_if_its_recipe_does_not_show_it(finding_for):
    assert finding_for(RAISES, BOOM, recipe_fails_on=[]) == (NothingFound, State.NOT_SHOWN, Reason.NO_RECIPE_AGREES)


def test_a_change_that_a_dependency_causes_is_ignored(finding_for):
    finding = finding_for(ODD, GOES_IN_1_1, recipe_fails_on=["1.0"], is_caused_by_subject=False)
    assert finding == (NothingFound, State.NOT_SHOWN, Reason.NO_BUG_SHOWN)
