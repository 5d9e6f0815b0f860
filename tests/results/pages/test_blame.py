import pytest
from support.made_up import entry

from harness.base.model.blame import PYTHON, Culprit
from harness.base.model.record import Blame
from harness.base.model.verdict import Verdict
from harness.results.pages.blame import (
    describe_blame,
    describe_cause_between_dates,
    describe_version_changes,
    explain_culprit,
)

GOOD = entry(1, "G")
BAD = entry(2, "B")


def blame(good, bad, as_of="release", **fields):
    return Blame(series=BAD.but(as_of=as_of), good=good, bad=bad, detail="Why.", fingerprints=("", ""), **fields)


@pytest.mark.parametrize(
    ("culprit", "conclusion"),
    [
        (Culprit("widget"), "With the same dependencies, the verdict still depends on the version of widget."),
        (
            Culprit("widget", unequal=("dep",)),
            "The two releases could not be run with the same dep, because of what they require. "
            "With all other dependencies the same, the verdict still depends on the version of widget.",
        ),
        (Culprit("dep", "4", "5"), "The cause is dep, not widget: dep 5 reproduces and 4 does not."),
        (
            Culprit("dep", None, "5", needs_subject=True),
            "The cause is dep together with widget 2: it reproduces with dep 5 installed, and not without.",
        ),
        (
            Culprit("dep", "4", None),
            "The cause is dep, not widget: it reproduces without dep, and not with dep 4 installed.",
        ),
        (
            Culprit("dep", "4", "5", unjudged=("4.1", "4.2"), brought_along={"six": (None, "1")}),
            "The cause is dep, not widget: dep 5 reproduces and 4 does not "
            "(the releases in between, starting with 4.1, gave no answer); changing it also changes six absent → 1.",
        ),
        (
            Culprit(None, follows_dependencies=True),
            "The cause is in the dependencies, not in widget, but the runs could not tell in which one.",
        ),
        (
            Culprit(None, exchanged=(Verdict.UNTESTABLE, Verdict.OTHER_FAILURE)),
            "Running each release with the other's dependencies gave untestable and other-failure, "
            "so the cause is unknown.",
        ),
    ],
)
def test_an_explanation_lists_the_changes_and_claims_only_what_was_shown(culprit, conclusion):
    changes = "Dependencies changed too, from the clean release to the affected one: dep 4 → 5."
    assert explain_culprit(culprit, {"dep": ("4", "5")}, GOOD, BAD, "3.12") == f"{changes} {conclusion}"


@pytest.mark.parametrize(
    ("culprit", "ending"),
    [
        (
            Culprit(PYTHON),
            ". On the same Python they do not differ, "
            "so the cause is the Python version or the packages that come with it.",
        ),
        (
            Culprit(None, no_common_python=True),
            ", and no Python was found on which both give an answer, so the cause is unknown.",
        ),
        (
            Culprit("widget"),
            ", and still differ when both run on 3.11. No dependency differs, so the change is in widget itself.",
        ),
    ],
)
def test_different_pythons_are_always_mentioned(culprit, ending):
    assert (
        explain_culprit(culprit, {}, GOOD.but(python="3.9"), BAD, "3.11") == f"They ran on Python 3.9 and 3.12{ending}"
    )


def test_a_long_list_of_changes_is_cut():
    text = describe_version_changes(dict.fromkeys("abcdefgh", ("1", "2")))
    assert text.endswith("e 1 → 2, f 1 → 2 and 2 more")


@pytest.mark.parametrize(
    ("stored", "sides"),
    [
        (blame("1.10", "1.9"), "widget 1.9 (affected) and 1.10 (clean)"),
        (
            blame("2024-01-01", "2024-02-01", as_of="2024-02-01"),
            "the dependencies of 2024-01-01 (clean) and 2024-02-01 (affected)",
        ),
    ],
)
def test_the_older_side_is_named_first(stored, sides):
    assert describe_blame(stored) == f"Between {sides}: Why."


@pytest.mark.parametrize(
    ("package", "text"),
    [("dep", "Caused by dep 5, and not by widget; with dep 4 it is clean."), (PYTHON, ""), (None, "")],
)
def test_a_search_between_dates_makes_a_headline_only_if_it_names_a_package(package, text):
    stored = blame("2024-01-01", "2024-02-01", as_of="2024-02-01", package=package, package_good="4", package_bad="5")
    assert describe_cause_between_dates(stored) == text
