"""Find the maintainer's ruling that still applies to a saved answer."""

from pathlib import Path

from harness.base.model.record import Reported
from harness.base.model.ruling import PROBE_FROM_REPORT, Ruling
from harness.judge.rulings import ruling_applies
from harness.recipes.seal import probe_digest
from harness.results.storage.rulings import read_ruling

from .drafts import saved_recipe, saved_record


def current_probe_digest(results: Path, name: str) -> str | None:
    """Identify the probe that answers under this name: the recipe's, the record's, or else the report's own code."""
    recipe = saved_recipe(name)
    if recipe:
        return probe_digest(recipe)
    record = saved_record(results, name)
    if record:
        return record.about.probe_digest
    return PROBE_FROM_REPORT


def applicable_ruling(results: Path, name: str, issue: str | None, reported: Reported | None) -> Ruling | None:
    """Return the ruling of that name, unless it was made on another issue, report or probe."""
    ruling = read_ruling(name)
    if ruling and ruling_applies(ruling, issue=issue, reported=reported, probe=current_probe_digest(results, name)):
        return ruling
    return None
