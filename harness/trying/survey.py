"""A script is a report with one block and no evidence: its releases are all run, and grouped by how they end."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from ..errors import HarnessError, Untestable
from ..model.lock import is_gpu_runtime
from ..model.record import Entry, Record
from ..model.verdict import Verdict
from ..pipeline.order import Order
from ..pipeline.runner import Runner, open_runner
from ..pipeline.session import Session
from ..reading.choosing import Chosen, choose_bug, placeholder
from ..reading.draft import Draft
from ..reading.endings import Group, group_endings
from ..reading.wishes import Wishes
from ..recipe.spelling import bare, is_exact
from ..search.blame import explain_boundaries


@dataclass(frozen=True)
class Survey:
    draft: Draft
    record: Record
    groups: tuple[Group, ...]
    """How the runs ended, if no symptom was given."""
    notes: tuple[str, ...]
    troubles: tuple[HarnessError, ...]


def _frozen_pins(runner: Runner, frozen: dict[str, str]) -> dict[str, str]:
    """The reporter's version of each package that their environment needed for this script."""
    first, cell, pins = runner.plan.cells[0], runner.plan.cells[-1], dict[str, str]()
    theirs = {name: frozen.get(name, version) for name, version in cell.versions.items()}
    taken = {*cell.versions, *map(bare, runner.plan.recipe.spec.pins)}
    with suppress(Untestable):
        needed = runner.lock(cell.but(versions=theirs, as_of="latest", held=frozen)).versions
        pins = {name: frozen[name] for name, version in needed.items() if frozen.get(name) == Version(version).public}
    pins = {name: version for name, version in pins.items() if name not in taken and not is_gpu_runtime(name)}
    # A pin that another release of the subject cannot live with would only make that release untestable.
    for version in dict.fromkeys((first.version, cell.version)):
        with suppress(Untestable):
            held = runner.lock(cell.at(version).but(as_of="latest", held=frozen)).versions
            for name in [name for name in pins if Version(held.get(name, pins[name])).public != pins[name]]:
                runner.progress.notice(f"{name} is not pinned: {cell.subject} {version} cannot use {pins.pop(name)}.")
    return pins


def _run(runner: Runner) -> list[Entry]:
    return runner.run([Order(cell, runner.runs, resume=True) for cell in runner.plan.cells])


def _has_todays_dependencies(runner: Runner, entries: Sequence[Entry]) -> bool:
    with suppress(Untestable):
        return all(runner.lock(entry).id == runner.lock(entry.but(as_of="latest")).id for entry in entries)
    return False


def _choose(draft: Draft, groups: Sequence[Group], record: Record, frozen: dict[str, str]) -> Chosen:
    wanted = next(iter(draft.matrix.values())).wanted
    named = [Version(one) for one in (*wanted, frozen.get(record.subject, "*")) if is_exact(one)]
    first = min((entry.order for entry in record.cells), default=None)
    is_narrowed = first and any(Version(release) < first for release in record.releases)
    return choose_bug(groups, named, first if is_narrowed else None)


def _advice(groups: Sequence[Group], chosen: Chosen) -> Iterator[str]:
    if any(group.is_importing for group in groups):
        yield "Some runs were still importing when time was up; raise --timeout."
    for group, objection in chosen.passed_over:
        name, module = (group.symptom or {}).get("raises"), group.missing_module
        advice = f" If it is the bug, say --raises {name}." if name else ""
        advice += f" If the script just needs {module}, add its package with --pin." if module else ""
        yield f"{group.name} is not taken for the bug, since {objection}.{'' if chosen.bug else advice}"
    if chosen.bug:
        yield f"The draft takes {chosen.bug.name} for the bug."
    elif not groups:
        yield "No release could be tested, so nothing is known of the bug."
    elif all(group.name != "clean" for group in groups):
        yield "No run got through the script, so nothing is known of the bug."
    elif not chosen.passed_over:
        yield "No run showed a bug. If it is a wrong value, assert the right one; else see --prints and --warns."


def survey(session: Session, draft: Draft, wishes: Wishes, folder: Path) -> Survey:
    """`folder` is for scratch work. If every release is clean, today's dependencies are tried too."""
    runner, frozen, notes = open_runner(session, draft.recipe(), folder), wishes.frozen, list[str]()
    if frozen:
        draft = replace(draft, pins={**draft.pins, **_frozen_pins(runner, frozen)})
        runner = open_runner(session, draft.recipe(), folder)
    entries = _run(runner)
    ran = [entry for entry in entries if entry.was_run]
    is_clean = ran and not runner.troubles and all(entry.verdict == Verdict.NOT_REPRODUCED for entry in ran)
    if is_clean and not draft.as_of and _has_todays_dependencies(runner, ran):
        notes.append("Every version is clean, and today's dependencies are the same as those that were used.")
    elif is_clean and not draft.as_of:
        session.progress.notice("Every version is clean with the dependencies of its day. Trying today's.")
        draft = replace(draft, as_of=("release", "latest"))
        entries = _run(runner := open_runner(session, draft.recipe(), folder))
    if wishes.symptom and not runner.troubles:
        with runner.experiments_apart():
            explain_boundaries(runner)
    if wishes.symptom or runner.troubles:
        return Survey(draft, runner.record, (), tuple(notes), tuple(runner.troubles))
    groups = group_endings(entries)
    chosen = _choose(draft, groups, runner.record, frozen)
    remarks = [f"Another ending was seen: {one.said}" for one in groups if one.symptom and one is not chosen.bug]
    remarks += [] if chosen.bug else ["No run showed a bug, so this symptom is a placeholder."]
    draft = replace(draft, symptom=(chosen.bug and chosen.bug.symptom) or placeholder(groups), remarks=tuple(remarks))
    return Survey(draft, runner.record, tuple(groups), (*notes, *_advice(groups, chosen)), ())
