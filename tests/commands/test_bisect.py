import re

from support.lab import BAD, BROKEN, GOOD, PROBE

import harness

THROUGH_DEP = "from dep import work"


def test_both_ends_are_found_and_confirmed(lab):
    lab.releases({f"1.{minor}": BAD if 6 <= minor <= 8 else GOOD for minor in range(14)})
    lab.recipe(matrix={"widget": "1.7"})
    stdout = lab.repro("bisect", "bug", "--verbose").stdout
    assert "Since      1.6" in stdout and "Fixed in widget 1.9" in stdout and "Not run (" in stdout
    record = harness.read_record("bug")
    assert (record.introduced_in, record.fixed_in) == ("1.6", "1.9")
    assert {entry.version for entry in record.cells if entry.total == 10} == {"1.5", "1.9"}


def test_a_release_that_tells_nothing_leaves_a_range(lab):
    lab.releases({"1.0": GOOD, "1.1": BROKEN, "1.2": BAD})
    lab.recipe(matrix={"widget": "1.0"})
    assert "nowhere to search from" in harness.bisect("bug", lab.options()).notes[0]
    result = harness.bisect("bug", lab.options(), start="1.2")
    (found,) = result.ranges
    assert (found.good_before, found.first_bad, found.undecided) == ("1.0", "1.2", ("1.1",))
    assert found.introduced_in is result.record.introduced_in is None


def publish_dependencies(lab):
    for name in ("dep", "bystander"):
        lab.index.publish(name, "1.0", GOOD, day="2024-05-01")
        lab.index.publish(name, "1.1", GOOD, day="2024-07-01")
        lab.index.publish(name, "2.0", BAD, day="2024-07-10")
        lab.index.publish(name, "2.1", BAD, day="2024-08-01")


def test_a_boundary_that_follows_a_dependency_is_narrowed_to_its_release(lab):
    publish_dependencies(lab)
    for version, day in {"1.0": "2024-06-01", "1.1": "2024-09-01"}.items():
        lab.index.publish("widget", version, THROUGH_DEP, requires=["dep", "bystander"], day=day)
    lab.recipe()
    (blame,) = harness.bisect("bug", lab.options()).record.blames
    assert blame.changed == {"bystander": ("1.0", "2.1"), "dep": ("1.0", "2.1")}
    assert (blame.package, blame.package_good, blame.package_bad) == ("dep", "1.1", "2.0")


def test_the_subject_is_blamed_when_swapping_the_dependencies_changes_nothing(lab):
    publish_dependencies(lab)
    lab.index.publish("widget", "1.0", GOOD, requires=["dep"])
    lab.index.publish("widget", "1.1", BAD, requires=["dep"], day="2024-09-01")
    lab.recipe()
    (blame,) = harness.bisect("bug", lab.options()).record.blames
    assert (blame.package, blame.package_bad) == ("widget", "1.1")
    table = lab.folder / "results/bug/README.md"
    assert "still depends on the version of widget" in table.read_text()
    lab.index.publish("dep", "1.0.1", day="2024-05-02")
    lab.matrix(relock=True)
    assert "dep 1.0.1 → 2.1" in table.read_text() and "dep 1.0 → 2.1" not in table.read_text()


def test_dates_name_the_dependency_that_broke_it(lab):
    publish_dependencies(lab)
    lab.index.publish("widget", "1.0", THROUGH_DEP, requires=["dep", "bystander"])
    lab.recipe(pins={"dep": "*"})
    lab.matrix()
    lab.repro("publish")
    (blame,) = harness.bisect("bug", lab.options(), dates=("2024-06-02", "2024-12-01")).blames
    assert (blame.good, blame.bad, blame.package, blame.package_bad) == ("2024-07-09", "2024-07-10", "dep", "2.0")
    note = (lab.folder / "results/bug/evidence.md").read_text()
    assert "Caused by dep 2.0, and not by widget" in note
    assert re.search(r"uv run .*\bdep==2\.", note), "the note reruns a cell that has the bug"


def test_recheck_leaves_nothing_that_it_calls_stale(lab):
    publish_dependencies(lab)
    lab.index.publish("widget", "1.0", GOOD, requires=["dep"])
    lab.index.publish("widget", "1.1", BAD, requires=["dep"], day="2024-09-01")
    lab.recipe()
    assert any(entry.held for entry in harness.bisect("bug", lab.options()).record.cells)
    lab.recipe(PROBE + "# edited")
    assert "Stale" not in lab.repro("recheck").stdout


def test_the_newest_release_is_run_before_a_fix_is_claimed(lab):
    lab.releases({"1.1": BAD, "1.2": GOOD, "1.3": GOOD, "1.4": BAD})
    lab.recipe(matrix={"widget": "1.1"})
    result = harness.bisect("bug", lab.options())
    assert (result.record.introduced_in, result.record.fixed_in) == ("1.4", None)
    assert result.record.spans[0].fixed_in == "1.2"


def test_a_matrix_claims_no_fix_that_a_dependency_made(lab):
    for version, code, day in (("1.0", BAD, "2024-06-01"), ("1.1", GOOD, "2024-09-01")):
        lab.index.publish("dep", version, code, day=day)
        lab.index.publish("widget", version, THROUGH_DEP, requires=["dep"], day=day)
    lab.recipe()
    stdout = lab.repro("matrix", "bug").stdout
    record = harness.read_record("bug")
    assert "fixed by dep 1.1, not by widget 1.1" in stdout
    assert (record.fixed_in, len(record.cells)) == (None, 2)
