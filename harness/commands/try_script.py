"""Run a bug report's script across releases, and draft a recipe from what happens."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from ..errors import HarnessError, InputError, Untestable
from ..model.lock import is_gpu_runtime
from ..model.record import Record
from ..model.verdict import Verdict
from ..pipeline.session import Options, Session
from ..pipeline.study import Study
from ..recipe import load_recipe
from ..triage.draft import Draft, Wishes
from ..triage.endings import WATCHING, Group, group_endings, likeliest_bug
from ..triage.script import read_script
from .matrix import MatrixResult, run_matrix


@dataclass(frozen=True)
class TryResult:
    record: Record
    groups: tuple[Group, ...]
    """How the runs ended, if no symptom was given."""
    notes: tuple[str, ...]
    draft: Path | None
    troubles: tuple[HarnessError, ...]


@contextmanager
def _unrecorded(session: Session) -> Iterator[None]:
    """Results go to a scratch folder meanwhile."""
    options = session.options
    with session.sources.cache.scratch() as scratch:
        session.options = replace(options, results=scratch)
        try:
            yield
        finally:
            session.options = options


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
    result = run_matrix(session, draft.recipe())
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
    return run_matrix(session, draft.recipe(), resume=True)


def _settle_symptom(draft: Draft, groups: list[Group], subject: str, notes: list[str]) -> None:
    bug = likeliest_bug(groups, draft.frozen.get(subject))
    draft.keys["symptom"] = bug.symptom if bug else {"raises": "Exception"}
    if any(group.said.startswith("still importing") for group in groups):
        notes.append("Some runs were still importing when time was up; raise --timeout.")
    if not bug:
        notes.append(
            "No run showed a bug. If it is a wrong value, assert the right one; else see --output and --warns."
        )
        draft.remarks.append("No run failed, so this symptom is a guess.")
        return
    notes.append(f"The draft takes {bug.name} for the bug.")
    draft.remarks += [
        f"Another ending was seen: {group.said}" for group in groups if group.symptom and group is not bug
    ]
    if missing := re.search(r"No module named '(\w+)'", bug.said):
        notes.append(f"If the script just needs {missing[1]}, add its package with --pin.")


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
            with _unrecorded(session):
                result = _explore(session, draft, notes)
            if result.troubles:
                return TryResult(result.record, (), tuple(notes), None, result.troubles)
            if not wishes.symptom:
                groups = group_endings(result.entries)
                _settle_symptom(draft, groups, result.record.subject, notes)
            path = draft.save(save)
            if keep:
                result, groups = run_matrix(session, load_recipe(path)), []
            elif judge and groups:
                with _unrecorded(session):
                    result, groups = run_matrix(session, load_recipe(path)), []
    except InputError as error:
        # The recipe was made from flags, and its line numbers would mean nothing.
        raise InputError(re.sub(rf"^.*{re.escape(draft.name)}\.yaml:\d+", lambda _: str(script), str(error))) from None
    return TryResult(result.record, tuple(groups), tuple(notes), path, result.troubles)
