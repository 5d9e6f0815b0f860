"""After a change is accepted, have a recipe watch it, and run what the claim of a fix needs."""

from pathlib import Path

from harness.base.errors import InputError
from harness.base.host.disk import would_overwrite, write_if_changed
from harness.base.model.record import Proposal, Record
from harness.pipeline.matrix import recorded_affected
from harness.pipeline.runner import open_results_runner
from harness.pipeline.search.releases import find_range
from harness.pipeline.session import Session
from harness.pipeline.tasks import CellTask
from harness.recipes import load_recipe, parse_recipe, seal
from harness.reports.answering.drafts import recipe_path
from harness.results.pages import results_folder


def watch_accepted(session: Session, record: Record) -> Record:
    """Run the recipe of a record whose change is accepted, and return the new record.

    A record without a recipe gets the one that it proposes. If it proposes none, or the name is taken, nothing is done.
    """
    path = Path(record.about.path or recipe_path(record.recipe))
    if record.cells:
        has_recipe = path.is_file()
    else:
        has_recipe = record.proposal is not None and _write_proposal(path, record.proposal)
    if not has_recipe:
        return record

    with open_results_runner(session, load_recipe(path)) as runner:
        entries = [entry for entry in runner.record.cells if entry.is_plain and runner.can_run(entry)]
        recorded_cells = [entry.at(entry.version) for entry in entries]
        cells = {cell.key: cell for cell in (*recorded_cells, *runner.plan.cells)}
        runner.run_or_raise([CellTask(cell, runner.runs, resume=True, quiet=True) for cell in cells.values()])
        with runner.archiving_experiments():
            for start in recorded_affected(runner):
                find_range(runner, start, oldest=start.order)
        runner.mark_releases_seen(runner.plan.final_releases)
    results_folder.write_note(runner.record_store.folder, runner.record, session.progress)
    return runner.record


def _write_proposal(path: Path, proposal: Proposal) -> bool:
    """Write a proposed recipe and its probe, unless that would overwrite something. Return whether they are written."""
    _check_probe_name(path, proposal)
    text = proposal.recipe.encode()
    probe = proposal.probe.encode()
    is_sealed = seal.is_unedited_draft(parse_recipe(text, path, {proposal.probe_name: probe}))
    probe_path = _unused_probe_path(path, proposal)
    text = text.replace(f"\nprobe: {proposal.probe_name}".encode(), f"\nprobe: {probe_path.name}".encode())
    if is_sealed:
        # The first line is the seal, which must cover the probe's new name.
        text = seal.add_seal(text.partition(b"\n")[2], probe)
    if would_overwrite(path, text):
        return False
    write_if_changed(probe_path, probe)
    write_if_changed(path, text)
    return True


def _check_probe_name(path: Path, proposal: Proposal) -> None:
    """Raise InputError unless the probe is named after the recipe. A record may be a stranger's, and name any path."""
    suffix = Path(proposal.probe_name).suffix
    stem = proposal.probe_name.removesuffix(suffix)
    if suffix not in (".py", ".sh") or stem not in (path.stem, f"{path.stem}_probe"):
        raise InputError(f"the record of {path.stem} is damaged; run `repro try` on its report again")


def _unused_probe_path(path: Path, proposal: Proposal) -> Path:
    """Return a path beside the recipe that is free, or that has this very probe already."""
    probe_path = path.with_name(proposal.probe_name)
    number = 1
    while would_overwrite(probe_path, proposal.probe.encode()):
        number += 1
        probe_path = path.with_name(f"{path.stem}_probe_{number}{probe_path.suffix}")
    return probe_path
