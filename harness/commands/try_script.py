"""Run a bug report's script across releases, and draft a recipe from what happens."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from ..errors import HarnessError, InputError, Untestable
from ..model.lock import is_gpu_runtime
from ..model.record import Record
from ..model.verdict import Verdict
from ..pipeline.session import Options, Session
from ..pipeline.study import Study
from ..reading.choosing import choose_bug, placeholder
from ..reading.draft import Draft, Wishes
from ..reading.endings import WATCHING, Group, group_endings
from ..reading.script import read_script
from ..recipe import load_recipe
from ..recipe.spelling import is_exact
from .matrix import MatrixResult, run_matrix


@dataclass(frozen=True)
class TryResult:
    record: Record
    groups: tuple[Group, ...]
    """How the runs ended, if no symptom was given."""
    notes: tuple[str, ...]
    draft: Path | None
    troubles: tuple[HarnessError, ...]


def _pin_frozen(session: Session, draft: Draft) -> None:
    """Pin the reporter's version of each package that their environment needed for this script."""
    study = Study(session, draft.recipe())
    cell, frozen = study.planned[-1], draft.frozen
    theirs = {name: frozen.get(name, version) for name, version in cell.versions.items()}
    with suppress(Untestable):
        needed = study.locks.lock(cell.but(versions=theirs, as_of="latest", held=frozen)).versions
        pins = {name: frozen[name] for name, version in needed.items() if frozen.get(name) == Version(version).public}
        taken = {name.partition("[")[0] for name in (*cell.versions, *draft.keys.get("pins", ()))}
        pins = {name: version for name, version in pins.items() if name not in taken and not is_gpu_runtime(name)}
        # A pin that another release of the subject cannot live with would only make that release untestable.
        for version in dict.fromkeys((study.planned[0].version, cell.version)):
            with suppress(Untestable):
                held = study.locks.lock(cell.at(version).but(as_of="latest", held=frozen)).versions
                for name in [name for name in pins if Version(held.get(name, pins[name])).public != pins[name]]:
                    session.progress.notice(
                        f"{name} is not pinned: {cell.subject} {version} cannot use {pins.pop(name)}."
                    )
        if pins:
            draft.keys["pins"] = draft.keys.get("pins", {}) | pins


def _all_clean(result: MatrixResult) -> bool:
    ran = [entry for entry in result.entries if entry.was_run]
    return bool(ran) and not result.troubles and all(entry.verdict == Verdict.NOT_REPRODUCED for entry in ran)


def _explore(session: Session, draft: Draft, notes: list[str]) -> MatrixResult:
    if draft.frozen:
        _pin_frozen(session, draft)
    result = run_matrix(session, draft.recipe(), explain=draft.knows_symptom)
    if not _all_clean(result) or "as_of" in draft.keys:
        return result
    draft.keys["as_of"] = ["release", "latest"]
    study = Study(session, draft.recipe())
    study.prefer_saved_bases()
    ran = [entry for entry in result.entries if entry.was_run]
    with suppress(Untestable):
        if all(study.locks.lock(entry).id == study.locks.lock(entry.but(as_of="latest")).id for entry in ran):
            del draft.keys["as_of"]
            notes.append("Every version is clean, and today's dependencies are the same as those that were used.")
            return result
    session.progress.notice("Every version is clean with the dependencies of its day. Trying today's.")
    return run_matrix(session, draft.recipe(), resume=True, explain=draft.knows_symptom)


def _named_releases(draft: Draft, record: Record) -> tuple[list[Version], Version | None]:
    """The subject's releases that the user named one by one, and the start of a range that leaves older ones out."""
    wanted = next(iter(draft.recipe().spec.matrix.values())).range
    named = [Version(one) for one in (*wanted, draft.frozen.get(record.subject, "*")) if is_exact(one)]
    first = min((entry.order for entry in record.cells), default=None)
    narrowed = first and any(Version(release) < first for release in record.releases)
    return named, first if narrowed else None


def _settle_symptom(draft: Draft, groups: list[Group], record: Record, notes: list[str]) -> None:
    chosen = choose_bug(groups, *_named_releases(draft, record))
    draft.keys["symptom"] = chosen.bug.symptom if chosen.bug else placeholder(groups)
    draft.remarks += [f"Another ending was seen: {one.said}" for one in groups if one.symptom and one is not chosen.bug]
    if any(group.said.startswith("still importing") for group in groups):
        notes.append("Some runs were still importing when time was up; raise --timeout.")
    for group, objection in chosen.passed_over:
        missing = re.search(r"No module named '(\w+)'", group.said)
        name = (group.symptom or {}).get("raises")
        advice = f" If it is the bug, say --raises {name}." if name and not chosen.bug else ""
        advice += (
            f" If the script just needs {missing[1]}, add its package with --pin." if missing and not chosen.bug else ""
        )
        notes.append(f"{group.name} is not taken for the bug, since {objection}.{advice}")
    if chosen.bug:
        notes.append(f"The draft takes {chosen.bug.name} for the bug.")
        return
    draft.remarks.append("No run showed a bug, so this symptom is a placeholder.")
    if not groups:
        notes.append("No release could be tested, so nothing is known of the bug.")
    elif all(group.name != "clean" for group in groups):
        notes.append("No run got through the script, so nothing is known of the bug.")
    elif not chosen.passed_over:
        notes.append(
            "No run showed a bug. If it is a wrong value, assert the right one; else see --output and --warns."
        )


def try_script(
    script: str | Path,
    wishes: Wishes,
    options: Options,
    *,
    save: str | Path | None = None,
    judge: bool = False,
    keep: bool = False,
) -> TryResult:
    """With `judge`, the record is that of the drafted recipe, which takes a second round of runs; `keep` stores it."""
    read = read_script(Path(script))
    draft, notes, groups = Draft(read, wishes), list(read.notes), list[Group]()
    draft.keys.setdefault("symptom", WATCHING)
    try:
        with Session(options) as session:
            draft.narrow(session.sources.index.releases)
            if wishes.lacks_baseline:
                draft.compare_with_oldest(session.sources.index.releases)
            with session.unrecorded():
                result = _explore(session, draft, notes)
            if result.troubles:
                return TryResult(result.record, (), tuple(notes), None, result.troubles)
            if not wishes.symptom:
                groups = group_endings(result.entries)
                _settle_symptom(draft, groups, result.record, notes)
            path = draft.save(save)
            if keep:
                result, groups = run_matrix(session, load_recipe(path)), []
            elif judge and not wishes.symptom:
                with session.unrecorded():
                    result, groups = run_matrix(session, load_recipe(path)), []
    except InputError as error:
        # The recipe was made from flags, and its line numbers would mean nothing.
        raise InputError(re.sub(rf"^.*{re.escape(draft.name)}\.yaml:\d+", lambda _: str(script), str(error))) from None
    return TryResult(result.record, tuple(groups), tuple(notes), path, result.troubles)
