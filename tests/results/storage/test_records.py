import json
from dataclasses import replace

import pytest
from support.made_up import entry, ran, record

from harness import RecordError
from harness.results.storage.records import RecordStore, delete_record


@pytest.fixture
def record_store(tmp_path):
    return RecordStore(tmp_path, record(""))


def test_the_record_has_the_promised_fields(record_store):
    record_store.add([entry("1.0", "B")])
    stored = json.loads((record_store.folder / "results.json").read_text())
    assert stored.items() >= {"format": 1, "recipe": "bug", "introduced_in": None, "fixed_in": None}.items()
    promised = "versions python launcher variant env as_of workaround candidate verdict reproduced total reason detail"
    assert stored["cells"][0].keys() >= {*promised.split(), "stale"}


@pytest.mark.parametrize(
    ("later", "kept"),
    [
        (entry(1, "?"), "reproduced"),
        (entry(1, "G", total=1), "reproduced"),
        (entry(1, "G", total=1, fingerprint="recipe.other"), "not-reproduced"),
        (entry(1, "-", reason="no-gpu", fingerprint="recipe"), "reproduced"),
        (entry(1, "-", verdict=None), "reproduced"),
    ],
)
def test_a_run_with_the_bug_is_replaced_only_after_the_fingerprint_changes(record_store, later, kept):
    record_store.add([entry(1, "B"), later])
    stored = RecordStore(record_store.folder).record
    assert [cell.verdict for cell in stored.cells] == [kept]
    assert len(stored.history) == later.was_run


def test_each_architecture_keeps_its_own_entry(record_store):
    record_store.add([entry(1, "B"), entry(1, "G", arch="aarch64")])
    assert len(record_store.record.cells) == 2


def test_a_large_record_survives_a_crash_in_the_middle_of_a_write(record_store):
    record_store.add(entry(version, "B", detail="x" * 1000) for version in range(600))
    record_store.add([entry(600, "G")])
    with (record_store.folder / "results.journal").open("ab") as journal:
        journal.write(b'{"versions": {"wid')
    reopened = RecordStore(record_store.folder)
    reopened.add([entry(601, "G")])
    assert len(RecordStore(record_store.folder).record.cells) == 602
    reopened.set_fields()
    assert len(json.loads((record_store.folder / "results.json").read_text())["cells"]) == 602


def test_a_reformatted_record_opens_whole(record_store):
    record_store.add([entry(1, "B", versions={"widget": "1", "aardvark": "2"})])
    path = record_store.folder / "results.json"
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True, indent=4), "utf-8-sig")
    assert RecordStore(record_store.folder).record.cells[0].subject == "widget"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "damaged"),
        ('{"format": 1, "cells": [', "damaged"),
        ('{"format": 1}', "damaged"),
        ('{"format": 2}', "format 2"),
    ],
)
def test_a_damaged_or_newer_record_is_refused_and_left_alone(desk, text, cause):
    desk.recipe()
    path = desk.write("results/bug/results.json", text)
    with pytest.raises(RecordError, match=f"results.json.*{cause}"):
        desk.matrix()
    assert path.read_text() == text


@pytest.mark.parametrize(
    "change", [{"variant": "../x"}, {"launcher": "torchrun:x"}, {"as_of": ""}, {"held": {"-r x": "1"}}]
)
def test_a_record_cannot_smuggle_anything_through_its_axes(record_store, change):
    record_store.add([entry(1, "B", **change)])
    with pytest.raises(RecordError, match="axes is not valid"):
        RecordStore(record_store.folder)


def pool(record_store, *entries):
    """Add each entry as a later invocation would, and return the cell's verdict and counts."""
    for second, result in enumerate(entries):
        record_store.add_runs(replace(result, when=f"2025-01-01T00:00:{second:02}Z"))
    (cell,) = RecordStore(record_store.folder).record.cells
    return cell.verdict, cell.reproduced, cell.total


@pytest.mark.parametrize(
    ("invocations", "expected"),
    [
        (["S", "CCC"], ("flaky", 1, 4)),
        (["CCC", "S"], ("flaky", 1, 4)),
        (["SS", "SS"], ("reproduced", 4, 4)),
        (["SF", "CC"], ("flaky", 1, 4)),
        (["S", "FFF"], ("reproduced", 1, 1)),
        (["FFF", "S"], ("reproduced", 1, 1)),
        (["FF", "CC"], ("not-reproduced", 0, 2)),
    ],
)
def test_runs_with_one_fingerprint_are_pooled(record_store, invocations, expected):
    assert pool(record_store, *(ran(1, results) for results in invocations)) == expected


def test_a_run_with_the_bug_outlives_an_edit_that_was_undone(record_store):
    assert pool(record_store, ran(1, "S"), ran(1, "C", fingerprint="edited.lock"), ran(1, "C")) == ("flaky", 1, 2)


@pytest.mark.parametrize(
    ("spoil", "place"),
    [
        (lambda cells: cells.append(cells[0] | {"when": "later"}), r"cells\[1\] \(widget 1.*also cells\[0\]"),
        (lambda cells: cells[0].update(verdict="not-reproduced"), r"cells\[0\].*not-reproduced, and has 2 of 2"),
        (lambda cells: cells[0].update(verdict="not-reproduced", reproduced=0), "counts 0 of 2.*holds 2 of 2"),
    ],
)
def test_a_record_that_contradicts_itself_is_refused_with_the_place(record_store, spoil, place):
    record_store.add([ran(1, "SS")])
    path = record_store.folder / "results.json"
    stored = json.loads(path.read_text())
    spoil(stored["cells"])
    path.write_text(json.dumps(stored))
    with pytest.raises(RecordError, match=place):
        RecordStore(record_store.folder)


def test_a_merge_conflict_is_named_by_its_line(tmp_path):
    (tmp_path / "results.json").write_text('{\n "format": 1,\n<<<<<<< HEAD\n')
    with pytest.raises(RecordError, match=r"results\.json:3: a merge conflict"):
        RecordStore(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "is_replaced"),
    [
        (entry(1, "G"), entry(1, "G", total=2), False),
        (entry(1, "G"), entry(1, "G", total=4), True),
        (entry(1, "G", total=10), entry(1, "F"), True),
        (entry(1, "B", stale=True), entry(1, "G"), True),
        (entry(1, "B"), entry(1, "-"), False),
        (entry(1, "B"), entry(1, "-", fingerprint="edited"), True),
        (entry(1, "B", stale=True), entry(1, "-", reason="no-gpu"), False),
        (entry(1, "-"), entry(1, "?"), True),
    ],
)
def test_weaker_evidence_replaces_only_an_outdated_entry(record_store, old, new, is_replaced):
    record_store.add([old, new])
    assert record_store.get(old) == (new if is_replaced else old)


def test_pooled_runs_are_not_stored_again_in_the_history(record_store):
    pool(record_store, ran(1, "S"), ran(1, "SS"))
    (replaced,) = record_store.record.history
    assert (replaced.total, replaced.evidence.runs) == (1, ())


def test_two_stores_of_one_folder_keep_each_others_cells(record_store):
    other = RecordStore(record_store.folder, record(""))
    record_store.add([entry(1, "B")])
    other.add([entry(2, "G")])
    record_store.add([entry(3, "G")])
    assert [cell.version for cell in record_store.record.cells] == ["1", "2", "3"]


def test_a_retired_cell_goes_to_the_history_only_if_it_has_a_verdict(record_store):
    record_store.add([entry(1, "B"), entry(2, "-", verdict=None), entry(3, "G")])
    record_store.move_to_history(lambda cell: cell.version != "3")
    stored = RecordStore(record_store.folder).record
    assert stored.cells == (entry(3, "G"),)
    assert stored.history == (entry(1, "B", stale=True),)


def test_a_missing_record_gives_the_command_that_makes_it(tmp_path):
    with pytest.raises(RecordError, match="run `repro matrix bug` first"):
        _ = RecordStore(tmp_path / "bug").record


def test_forgetting_a_record_keeps_its_locks(tmp_path):
    for name in ("results.json", "results.journal", "locks"):
        (tmp_path / name).touch()
    delete_record(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["locks"]
