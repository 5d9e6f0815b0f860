"""What earlier releases stored must open whole. The samples are never edited; a new release adds its own."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest
import yaml

from harness.base.model.record import RULES
from harness.base.model.values import to_json
from harness.pipeline.reconcile import reconciled
from harness.recipes import load_recipe, plan
from harness.results.storage.locks import LockFolder
from harness.results.storage.record_file import serialise
from harness.results.storage.records import RecordStore
from harness.results.storage.rulings import read_ruling
from harness.results.storage.trackers import TrackerFolder, trackers_in
from harness.tracker.rulings import ruled_tracker

SAMPLES = sorted(Path(__file__).parents[1].glob("stored/*"))
# Each holds a release's recipes/, and the records and locks of its results/.
ARCHIVES = sorted(Path(__file__).with_name("released").glob("*.tar.xz"))


@pytest.fixture(scope="module", params=SAMPLES + ARCHIVES, ids=lambda path: path.name)
def stored(request, tmp_path_factory):
    """Each recipe's file, with the folder of its results."""
    if request.param.is_dir():
        return [(recipe, request.param) for recipe in request.param.glob("*.yaml")]
    root = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(request.param, root)
    return [(recipe, root / "results" / recipe.stem) for recipe in root.glob("recipes/*.yaml")]


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], old[key]) for key in old)
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


def test_a_record_opens_whole(stored):
    assert stored
    for _, folder in stored:
        opened = json.loads(b"".join(serialise(RecordStore(folder).record)))
        assert holds(opened, json.loads((folder / "results.json").read_text())), folder.name


def test_a_lock_opens_whole_and_keeps_its_id(stored):
    for _, folder in stored:
        for path in (folder / "locks").iterdir():
            lock = LockFolder(path.parent).read(path.name)
            assert holds(json.loads(to_json(lock)), json.loads(path.read_text()))
            assert path.stem.endswith(lock.id)


def test_a_recipes_fingerprints_do_not_move(stored):
    for path, folder in stored:
        recipe = load_recipe(path)
        for entry in RecordStore(folder).record.cells:
            assert entry.recipe_part == plan.fingerprint(recipe, entry), entry.describe()


def test_a_cell_that_older_rules_judged_is_kept_and_becomes_stale(stored):
    for path, folder in stored:
        record = RecordStore(folder).record
        whole = plan.Plan(load_recipe(path), tuple(entry.but() for entry in record.cells), {}, 3)
        cells = reconciled(record, whole, record.about).cells
        assert [(one.key, one.verdict) for one in cells] == [(one.key, one.verdict) for one in record.cells]
        assert all(one.stale for one in cells if one.evidence and one.evidence.rules < RULES)


@pytest.fixture
def with_rulings(tmp_path, monkeypatch):
    """A tracker of four issues: one accepted, one dismissed, one fixed and one with nothing to run."""
    shutil.unpack_archive(Path(__file__).with_name("released") / "bb0ed60.tar.xz", tmp_path)
    monkeypatch.chdir(tmp_path)
    return Path("results")


def test_a_trackers_answers_open_whole(with_rulings):
    (folder,) = with_rulings.glob("_trackers/*")
    for number in (1, 2, 3, 4):
        opened = json.loads(to_json(TrackerFolder(folder).row(number)))
        assert holds(opened, json.loads((folder / f"{number}.json").read_text()))


def test_rulings_open_whole_and_still_stand(with_rulings):
    for name in ("widget_1", "widget_2"):
        assert holds(asdict(read_ruling(name)), yaml.safe_load(Path(f"rulings/{name}.yaml").read_text()))
    (tracker,) = trackers_in(with_rulings).values()
    assert [row.state for row in ruled_tracker(with_rulings, tracker).rows] == [
        "fixed",
        "dismissed",
        "fixed",
        "declined",
    ]
