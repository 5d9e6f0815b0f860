"""What the commands decide themselves. Cells are run by the test double."""

import pytest
from support.lab import BAD, BROKEN, GOOD, PROBE

import harness
from harness.commands.matrix import dry_run
from harness.commands.shell import shell
from harness.pipeline.cell_selection import CellSelector


def test_a_dry_run_counts_the_runs_of_each_cell_and_writes_nothing(double):
    double.releases({"1.0": GOOD, "1.1": BAD})
    double.recipe(runs=3)
    plan = dry_run("bug", harness.Options(scheduler="unused"))
    assert [(cell.version, reason) for cell, reason in plan.cells] == [("1.0", None), ("1.1", None)]
    assert plan.containers == 6
    assert not (double.folder / "results").exists()


def test_bisect_finds_the_releases_around_its_start(double):
    double.releases({"1.0": GOOD, "1.1": BAD, "1.2": BAD, "1.3": GOOD})
    double.recipe(matrix={"widget": "1.0"})
    (affected,) = harness.bisect("bug", start="1.2").ranges
    assert (affected.good_before, affected.first_bad) == ("1.0", "1.1")
    assert (affected.last_bad, affected.good_after) == ("1.2", "1.3")


def test_bisect_shows_the_output_of_a_start_that_does_not_reproduce(double):
    double.releases({"1.0": "def work(): print('all is well')"})
    double.recipe()
    notes = harness.bisect("bug", start="1.0").notes
    assert notes[0].startswith("widget 1.0 does not reproduce")
    assert notes[-1] == "| all is well"


def test_bisect_between_days_needs_a_bad_day_that_reproduces(double):
    double.releases({"1.0": GOOD})
    double.recipe()
    result = harness.bisect("bug", dates=("2024-07-01", "2024-07-03"))
    assert result.blames == ()
    assert "is not-reproduced" in result.notes[0]


def test_recheck_goes_on_after_a_recipe_that_cannot_be_read(double):
    double.recipe()
    double.write("recipes/broken.yaml", "probe: [")
    results = harness.recheck()
    assert [(result.recipe, result.error is None) for result in results] == [("broken", False), ("bug", True)]


@pytest.mark.parametrize(
    ("code", "has_bug"), [(BAD, True), (GOOD, False), (BROKEN, None)], ids=["bad", "good", "broken"]
)
def test_check_says_that_a_source_is_clean_only_if_its_runs_are(double, code, has_bug):
    double.releases({"1.0": BAD, "1.1": code})
    double.recipe(matrix={"widget": "1.0"})
    wheel = double.folder / "widget-1.1-py3-none-any.whl"
    wheel.write_bytes(double.index.files[wheel.name])
    result = harness.check("bug", wheel)
    assert result.obstacle is None
    assert result.has_bug is has_bug


def test_export_writes_the_probe_the_wheel_and_an_executable_script(double):
    double.recipe()
    double.repro("export", "bug", "1.0", "--to", "bundle")
    folder = double.folder / "bundle"
    assert (folder / "probe/bug.py").read_text() == PROBE
    assert (folder / "wheels/widget-1.0-py3-none-any.whl").is_file()
    assert (folder / "run.sh").stat().st_mode & 0o777 == 0o755


def test_an_export_whose_download_fails_leaves_nothing_behind(double):
    double.recipe()
    double.index.faults[r"\.whl"] = "tamper"
    double.repro("export", "bug", "1.0", "--to", "bundle", status=3)
    assert [path.name for path in double.folder.iterdir()] == ["recipes"]


def test_check_has_no_answer_if_the_source_cannot_be_read(double):
    double.recipe()
    double.write("fix.whl", "not a wheel")
    result = harness.check("bug", "fix.whl")
    assert result.has_bug is None
    assert "fix.whl" in result.obstacle


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("bisect bug --dates 2024-01-01 2024-02-01 --commits", "give one"),
        ("check bug gone.patch", "no such patch, wheel or folder"),
        ("export bug 1.0 --to recipes", "not an empty folder"),
        ("triage owner/name --only-fixes", "go with --comment"),
        ("publish", "there is no record in results"),
    ],
)
def test_bad_input_is_refused_before_any_run(double, command, message):
    double.recipe()
    assert message in double.refusal(*command.split())


def test_a_shell_for_an_unknown_name_says_that_it_is_neither_a_recipe_nor_a_package(desk):
    with pytest.raises(harness.InputError, match="The package index has no package of that name"):
        shell("wodget", CellSelector("1.0"), harness.Options())
