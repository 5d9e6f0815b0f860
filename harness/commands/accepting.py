"""Turn an accepted change into a recipe that calls it the fix, and fill that recipe's record."""

from pathlib import Path

import yaml

from harness.base.errors import InputError
from harness.base.host.disk import keep_copy, write_if_changed
from harness.base.model.record import Entry, Proposal, Record
from harness.judge.claims import claims
from harness.pipeline.order import Order
from harness.pipeline.runner import working_on
from harness.pipeline.search.releases import find_range
from harness.pipeline.session import Session
from harness.recipes import load_recipe, parse_recipe
from harness.reports.reading.draft import files_of, is_disposable, probe_names
from harness.results.pages import results_folder

from .matrix import recorded_affected


def recipe_path(name: str) -> Path:
    return Path("recipes", f"{name}.yaml")


def _write_out(path: Path, proposal: Proposal) -> None:
    """Write a proposed recipe and its probe. A record may be a stranger's, so the probe gets no name but its own."""
    if proposal.probe_name not in probe_names(path.stem):
        raise InputError(f"the record of {path.stem} is damaged; run `repro try` on its report again")
    text, probe = proposal.recipe.encode(), path.with_name(proposal.probe_name)
    parse_recipe(text, path, {probe.name: proposal.probe.encode()})
    for old in [] if is_disposable(path) else files_of(path):
        if old.read_bytes() not in (text, proposal.probe.encode()):
            keep_copy(old, old.read_bytes())
    write_if_changed(probe, proposal.probe.encode())
    write_if_changed(path, text)


def _with_the_right_outcome(path: Path, new: Entry) -> None:
    """Give each symptom of a recipe what the changed release does as `instead_of`. The old text is kept beside it."""
    assert new.outcome
    recipe, said = load_recipe(path), new.outcome.text
    right = {"raises": said.partition(":")[0]} if new.outcome.kind == "error" else said
    symptoms = [one.model_dump(exclude_defaults=True) | {"instead_of": right} for one in recipe.spec.symptom]
    keys = recipe.document.content | {"symptom": symptoms if symptoms[1:] else symptoms[0]}
    text = yaml.safe_dump(keys, sort_keys=False, allow_unicode=True, width=120).encode()
    parse_recipe(text, path)
    keep_copy(path, recipe.text)
    write_if_changed(path, text)


def watch_as_fixed(session: Session, record: Record) -> Record:
    """Write the recipe for a record's accepted change, run it, and return the new record.

    The record stays as it is if no recipe was found whose runs tell the two outcomes apart.
    """
    path = Path(record.about.path or recipe_path(record.recipe))
    changes = [one.newest.change for one in claims(record).affected if one.newest.change]
    if record.proposal and (not record.cells or is_disposable(path) or not changes):
        _write_out(path if record.cells else (path := recipe_path(record.recipe)), record.proposal)
    elif changes and path.is_file():
        _with_the_right_outcome(path, changes[0].good)
    else:
        return record
    with working_on(session, load_recipe(path)) as runner:
        known = [one.at(one.version) for one in runner.record.cells if one.is_plain and runner.can_run(one)]
        cells = {cell.key: cell for cell in (*known, *runner.plan.cells)}
        runner.run_all([Order(cell, runner.runs, resume=True, quiet=True) for cell in cells.values()])
        with runner.experiments_apart():
            for start in recorded_affected(runner):
                find_range(runner, start, oldest=start.order)
        runner.saw(runner.plan.final_releases)
    results_folder.write_note(runner.ledger.folder, runner.record, session.progress)
    return runner.record
