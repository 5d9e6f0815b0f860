"""After a change is accepted, have a recipe watch it, and run what the claim of a fix needs."""

from pathlib import Path

from harness.base.errors import InputError
from harness.base.host.disk import holds_something_else, write_if_changed
from harness.base.model.record import Proposal, Record
from harness.pipeline.matrix import recorded_affected
from harness.pipeline.runner import working_on
from harness.pipeline.search.releases import find_range
from harness.pipeline.session import Session
from harness.pipeline.tasks import CellTask
from harness.recipes import load_recipe, parse_recipe, seal
from harness.reports.answering.drafts import recipe_path
from harness.results.pages import results_folder


def _with_a_free_probe_name(path: Path, proposal: Proposal) -> tuple[bytes, Path]:
    """Return a proposed recipe's text and its probe's path, which is one that holds nothing else.

    A record may be a stranger's, so the probe gets no name but one made of the recipe's own.
    """
    text = proposal.recipe.encode()
    probe = proposal.probe.encode()
    suffix = Path(proposal.probe_name).suffix
    if suffix not in (".py", ".sh") or proposal.probe_name.removesuffix(suffix) not in (
        path.stem,
        f"{path.stem}_probe",
    ):
        raise InputError(f"the record of {path.stem} is damaged; run `repro try` on its report again")
    is_sealed = seal.is_untouched(parse_recipe(text, path, {proposal.probe_name: probe}))
    target = path.with_name(proposal.probe_name)
    number = 1
    while holds_something_else(target, probe):
        number += 1
        target = path.with_name(f"{path.stem}_probe_{number}{suffix}")
    text = text.replace(f"\nprobe: {proposal.probe_name}".encode(), f"\nprobe: {target.name}".encode())
    return seal.sealed(text.partition(b"\n")[2], probe) if is_sealed else text, target


def _write_out(path: Path, proposal: Proposal) -> bool:
    """Write a proposed recipe and its probe, and say whether that could be done without overwriting anything."""
    text, probe = _with_a_free_probe_name(path, proposal)
    if holds_something_else(path, text):
        return False
    write_if_changed(probe, proposal.probe.encode())
    write_if_changed(path, text)
    return True


def watch_accepted(session: Session, record: Record) -> Record:
    """Run the recipe of a record whose change is accepted, and return the new record.

    A record without a recipe gets the one that it proposes. It stays as it is if it has none, or the name is taken.
    """
    path = Path(record.about.path or recipe_path(record.recipe))
    has_recipe = path.is_file() if record.cells else bool(record.proposal and _write_out(path, record.proposal))
    if not has_recipe:
        return record
    with working_on(session, load_recipe(path)) as runner:
        known = [entry.at(entry.version) for entry in runner.record.cells if entry.is_plain and runner.can_run(entry)]
        cells = {cell.key: cell for cell in (*known, *runner.plan.cells)}
        runner.run_all([CellTask(cell, runner.runs, resume=True, quiet=True) for cell in cells.values()])
        with runner.experiments_apart():
            for start in recorded_affected(runner):
                find_range(runner, start, oldest=start.order)
        runner.saw(runner.plan.final_releases)
    results_folder.write_note(runner.record_store.folder, runner.record, session.progress)
    return runner.record
