"""What earlier releases stored must open whole. The samples are never edited; a new format adds a folder."""

import json
from pathlib import Path

import pytest

from harness import plan
from harness.ledger import Ledger, serialise
from harness.packages.lock import LockFolder
from harness.recipe import load_recipe
from harness.values import to_json


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], old[key]) for key in old)
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


@pytest.mark.parametrize("folder", sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda path: path.name)
def test_a_stored_recipe_record_and_locks_open_whole_and_stay_current(folder):
    record, locks = Ledger(folder).record, LockFolder(folder / "locks")
    recipe = load_recipe(folder / f"{record.recipe}.yaml")
    assert record.cells and holds(
        json.loads(b"".join(serialise(record))), json.loads((folder / "results.json").read_text())
    )
    for entry in record.cells:
        lock = locks.read(entry.evidence.lock)
        assert holds(json.loads(to_json(lock)), json.loads((folder / "locks" / entry.evidence.lock).read_text()))
        assert entry.fingerprint == f"{plan.fingerprint(recipe, entry)}.{lock.id}"
