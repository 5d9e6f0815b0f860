from dataclasses import replace

import pytest
from support.made_up import entry, evidence, raised, record, run

from harness.base.model.record import About, Blame, Change, Outcome, Reported, Side
from harness.base.model.ruling import Ruling
from harness.results.pages.answer import build_answer, example_cell


def record_of(*cells, releases=2, **fields):
    return record("." * releases, cells=cells, **fields)


def facts(made):
    return dict(build_answer(made).facts)


def with_dependencies(version, sign):
    """Make a cell whose dependencies differ from those of every other version."""
    proof = replace(evidence(), dependencies=f"deps-{version}")
    return entry(version, sign, evidence=proof, fingerprint=f"recipe.{version}")


def blame(good, bad, **fields):
    fingerprints = (good.fingerprint, bad.fingerprint)
    return Blame(series=bad.but(), good=good.version, bad=bad.version, detail="", fingerprints=fingerprints, **fields)


@pytest.mark.parametrize(
    ("signs", "fields", "headline"),
    [
        ("GBG", {}, "Fixed in widget 3: upgrade."),
        ("GBG.", {}, "Fixed in widget 3: upgrade. Releases after 3 were not run."),
        ("GBG.", {"yanked": ("4",)}, "Fixed in widget 3: upgrade."),
        ("B.G", {}, "Gone in widget 3: upgrade."),
        ("GBB", {}, "Still open in widget 3."),
        ("BGB", {}, "Still open in widget 3. It was fixed in 2, and came back in 3."),
        ("BG.B", {}, "Still open in widget 4. It was fixed in 2, and came back later."),
        ("B.GB", {}, "Still open in widget 4. It was gone in 3, and came back in 4."),
        ("B?", {}, "Reproduced on widget 1; no fix seen."),
        ("B.G", {"yanked": ("3",)}, "Reproduced on widget 1; 3 is clean but yanked."),
        ("GG", {}, "Not reproduced on widget 1 and 2."),
        ("?-", {}, "Could not tell whether widget has the bug: its runs failed in another way."),
        ("--", {}, "No release of widget could be tested."),
        ("..", {}, "No cell has a current verdict."),
        ("BG", {"ruling": Ruling(ruling="dismissed")}, "A maintainer has dismissed the answer."),
    ],
)
def test_the_headline_says_whether_it_is_fixed(signs, fields, headline):
    assert build_answer(record(signs, **fields)).headline == headline


@pytest.mark.parametrize(
    ("made", "reason"),
    [
        (record("BG", published={"1": "2025-02", "2": "2025-01"}), "2 is clean, but came out before 1"),
        (
            record("BG", reported=Reported(code="", last_seen="2")),
            "2 is clean, but the report's thread says that the bug is still there",
        ),
        (
            record_of(entry(1, "B"), entry(2, "G", crashed_at_exit=True)),
            "on 2 the probe returns, but every run then dies of the same signal",
        ),
    ],
)
def test_a_doubtful_clean_release_is_not_called_the_fix(made, reason):
    assert build_answer(made).headline == f"Reproduced on widget 1; no fix seen: {reason}."


def test_the_headline_names_the_launcher_and_the_workaround():
    cells = [entry(2, "G"), entry(2, "B", launcher="torchrun:1"), entry(2, "B", launcher="torchrun:2")]
    workaround = entry(2, "G", launcher="torchrun:2", workaround="cast to float", effect="works")
    headline = build_answer(record_of(*cells, workaround)).headline
    assert headline == "Still open in widget 2, with torchrun. Workaround: cast to float."


def test_unexplained_dependency_changes_give_a_command_that_finds_the_cause():
    made = record_of(with_dependencies(1, "B"), with_dependencies(2, "G"), about=About(path="my recipes/bug.yaml"))
    assert build_answer(made).headline == (
        "Reproduced on widget 1; 2 is clean, but dependencies changed too "
        "(to find the cause, run `repro bisect 'my recipes/bug.yaml'`)."
    )


@pytest.mark.parametrize(
    ("fields", "ending"),
    [
        ({"package": "dep", "package_good": "5"}, "fixed by dep 5, not by widget 2."),
        ({"package": "dep", "package_bad": "4"}, "fixed by removing dep, not by widget 2."),
        ({}, "2 is clean, but dependencies changed too, and the runs could not tell which change is the cause."),
    ],
)
def test_the_subject_gets_no_credit_for_a_fix_in_a_dependency(fields, ending):
    bad = with_dependencies(1, "B")
    good = with_dependencies(2, "G")
    made = record_of(bad, good, blames=(blame(good, bad, **fields),))
    assert build_answer(made).headline == f"Reproduced on widget 1; {ending}"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"package_bad": "5"}, "dep 5, not by widget"),
        ({"package_bad": "5", "needs_subject": True}, "dep 5 together with widget 2"),
        ({"package_good": "4"}, "the absence of dep, not by widget"),
    ],
)
def test_the_headline_names_the_dependency_that_introduced_the_bug(fields, cause):
    good = with_dependencies(1, "G")
    bad = with_dependencies(2, "B")
    made = record_of(good, bad, blames=(blame(good, bad, package="dep", **fields),))
    assert build_answer(made).headline == f"Still open in widget 2. Caused by {cause}."


@pytest.mark.parametrize(
    ("statements", "advice"),
    [
        ((), "If the new result is right, add it to the recipe as `instead_of`."),
        (("f()", "g()"), "If that is the fix, run `repro accept bug`."),
    ],
)
def test_another_value_is_a_change_and_not_a_fix(statements, advice):
    cells = [entry(1, "B", seen="printed: 5"), entry(2, "G", outcome=Outcome(kind="value", text="7"))]
    headline = build_answer(record_of(*cells, about=About(statements=statements))).headline
    assert headline == f"Not known to be fixed: widget changed in 2, from `5` to `7`. {advice}"


def change_record(*, exact, **fields):
    old = Side(version="1", python="3.9", pins={}, outcome="a\nb")
    new = Side(version="3", python="3.9", pins={}, outcome="c")
    return record("...", changes=(Change(statement="f()", old=old, new=new, exact=exact),), **fields)


def test_a_change_without_cells_quotes_both_sides():
    result = build_answer(change_record(exact=False))
    assert result.headline.startswith("Changed after widget 1 and no later than 3. ")
    assert result.failure == ("f()", "  1, Python 3.9: a", "                 b", "  3, Python 3.9: c")


def test_an_accepted_change_is_a_fix_that_names_the_ruling():
    made = change_record(exact=True, ruling=Ruling(ruling="accepted", release="3"))
    assert build_answer(made).headline == "Fixed in widget 3: a maintainer has accepted this change as the fix."
    assert facts(made) == {"Ruling": "a maintainer has accepted the change in 3 as the fix"}


def test_without_a_verdict_the_failure_says_what_prevented_one():
    made = record_of(entry(1, "?", detail="KeyError: 0"))
    assert build_answer(made).failure == ("Failed for another reason on 1: KeyError: 0",)


def test_the_example_is_the_newest_cell_that_always_reproduces():
    cells = [entry(version, sign, evidence=evidence(run(raised()))) for version, sign in enumerate("BBFG", 1)]
    assert example_cell(record_of(*cells)).version == "2"


@pytest.mark.parametrize(
    ("signs", "since"), [("GB", "2"), ("BB", "1, or maybe earlier"), ("G.B", "introduced after 1 and no later than 3")]
)
def test_a_first_release_is_named_only_next_to_a_clean_one(signs, since):
    assert facts(record(signs))["Since"] == since


def test_series_that_disagree_are_each_named():
    torchrun = [entry(1, "G", launcher="torchrun:2"), entry(2, "B", launcher="torchrun:2")]
    made = record_of(entry(1, "B"), entry(2, "B"), *torchrun)
    assert facts(made)["Since"] == "with plain python: 1, or maybe earlier; with torchrun:2: 2"


def test_cells_without_a_verdict_are_listed_with_the_reason():
    made = record_of(
        entry(1, "?", detail="no network", reason="sandbox"),
        entry(2, "?", detail="KeyError"),
        entry(3, "-", reason="build", detail="The build failed:\ncompiling\nerror: no gcc"),
        entry(4, "B"),
        releases=4,
    )
    assert facts(made)["Not judged"] == "1 fails in another way (no network); also not judged: 1 other release"
    assert facts(made)["Not run"] == "3 (build)"
    assert facts(made)["Build"] == "The build failed: error: no gcc"


def test_an_answer_says_who_wrote_the_probe_and_what_it_does_not_check():
    made = record("B", written_by="some-model", about=About(unchecked=("the plot",)))
    assert facts(made)["Probe"] == "written by the model some-model, and not by the reporter"
    assert facts(made)["Unchecked"] == "the plot"


def test_the_counts_are_explained_with_the_newest_cell():
    assert facts(record("BG"))["Counts"] == "0/3 means that the bug showed in 0 of 3 runs"
