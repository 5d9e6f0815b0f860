import pytest
from packaging.version import Version

from harness.base.errors import Stopped
from harness.base.model.state import State
from harness.reports.parsing.declined import Declined
from harness.reports.parsing.supplied_probe import SuppliedProbe
from harness.reports.reproduction.findings import NothingFound
from harness.reports.reproduction.investigation import investigate
from harness.reports.reproduction.probe_runner import OutOfRuns

CODE = "# A bug in widget 1.0\n```python\nimport widget\nwidget.f()\n```\n"


def raising(error):
    def behaviour(program):
        raise error

    return {"widget.f()": behaviour}


def test_at_the_limit_on_runs_a_short_script_is_asked_for(context_of, scripted_runner):
    finding = investigate(context_of(CODE), scripted_runner(raising(OutOfRuns)))
    assert finding.notes == (
        "Stopped after 200 runs without an answer. "
        "Give a short script that shows the bug: repro try issue.md --probe FILE",
    )


def test_at_the_limit_on_runs_the_author_of_a_probe_is_not_asked_for_one(context_of, scripted_runner):
    context = context_of(CODE, probe=SuppliedProbe("mine.py", "import widget\nwidget.f()\n"))
    assert investigate(context, scripted_runner(raising(OutOfRuns))).notes == (
        "Stopped after 200 runs without an answer.",
    )


def test_when_time_is_up_nothing_is_claimed(context_of, scripted_runner):
    finding = investigate(context_of(CODE), scripted_runner(raising(Stopped("time is up"))))
    assert (type(finding), finding.state, finding.is_cut_short) == (NothingFound, State.TROUBLE, True)


def test_a_comparison_is_made_with_the_release_that_the_report_calls_good(context_of, scripted_runner):
    context = context_of(CODE + "It works with widget 0.9.", symptom={"differs": True})
    finding = investigate(context, scripted_runner({}))
    assert finding.draft.symptoms == ({"differs": True, "than": "0.9"},)
    assert (finding.draft.kind, finding.start) == ("script", Version("1.0"))


def test_a_comparison_without_a_good_release_is_declined(context_of, scripted_runner):
    with pytest.raises(Declined, match="--differs --than VERSION"):
        investigate(context_of(CODE, symptom={"differs": True}), scripted_runner({}))
