"""One issue of a tracker, in a session of its own, so that its budget of time stops no other."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..errors import HarnessError, InputError, RecipeError, RecordError, Stopped
from ..host.disk import write_atomically
from ..model.record import Record
from ..model.report import Report
from ..model.tracker import Row
from ..model.values import digest
from ..pages.tracker import with_record
from ..pipeline.runner import working_on
from ..pipeline.session import Session
from ..progress import Progress
from ..reading.draft import safe_name
from ..reading.flags import Flags
from ..reading.obstacles import Declined
from ..recipe import load_recipe
from ..search.releases import find_range
from ..text import one_line
from ..trying.written import Chat
from .matrix import recorded_affected
from .recheck import recheck_one
from .try_it import Tried, answer_report, budgeted


def _recipe_path(name: str) -> Path:
    return Path("recipes", f"{name}.yaml")


def _own_files(name: str) -> dict[Path, bytes]:
    paths = [_recipe_path(name), *(Path("recipes", name + suffix) for suffix in (".py", ".sh"))]
    return {path: path.read_bytes() for path in paths if path.is_file()}


def recipe_digest(name: str) -> str:
    files = _own_files(name)
    return digest([content.hex() for content in files.values()])[:16] if files else ""


def releases_digest(session: Session, subject: str) -> str:
    return digest([(one.version, one.yanked) for one in session.sources.index.releases(subject).values()])[:16]


def _run_recipe(session: Session, name: str, flags: Flags, is_searched: bool) -> Record:
    """A recipe that a maintainer has edited, or whose search was cut short, is searched again."""
    record = recheck_one(session, _recipe_path(name), main=flags.main).record
    if not is_searched:
        with working_on(session, load_recipe(_recipe_path(name))) as runner:
            for start in recorded_affected(runner):
                find_range(runner, start, is_quick=True)
        record = runner.record
    assert record
    return record


def _read_anew(session: Session, report: Report, flags: Flags, name: str) -> Tried | None:
    """None if the issue no longer gives a recipe, and so keeps the one that it had."""
    earlier = _own_files(name)
    for path in earlier:
        path.unlink()
    try:
        with suppress(*([Declined] if earlier else [])):
            chat = Chat(flags.model, session.sources) if flags.model else None
            tried = answer_report(session, report, flags, chat)
            return tried if tried.recipe or not earlier else None
        return None
    finally:
        for path, content in earlier.items() if not _recipe_path(name).exists() else ():
            write_atomically(path, content)


def _answer(session: Session, report: Report, flags: Flags, row: Row, is_edited: bool) -> Row:
    name, basis, tried = safe_name(report.name), row.basis, None
    if not (current := recipe_digest(name)) or (is_edited and current == basis.drafted):
        tried = _read_anew(session, report, flags, name)
    if tried and tried.is_cut_short:
        raise Stopped("interrupted")
    record = tried.record if tried else _run_recipe(session, name, flags, current == basis.recipe)
    basis = replace(basis, subject=record.subject, releases=releases_digest(session, record.subject))
    basis = replace(basis, recipe=recipe_digest(name), drafted=recipe_digest(name) if tried else basis.drafted)
    if tried and not (record.cells or record.changes):
        return replace(
            row, state="unchanged" if tried.is_unchanged else "not-shown", said="\n".join(tried.notes), basis=basis
        )
    return with_record(replace(row, basis=basis), record)


def answer_issue(parent: Session, report: Report, flags: Flags, row: Row, is_edited: bool) -> Row:
    """`row` is the issue's, with no answer yet. `is_edited` says that its text has changed since it was last read."""
    try:
        with parent.branch(Progress()) as session, budgeted(session, flags.budget):
            return _answer(session, report, flags, row, is_edited)
    except Stopped:
        parent.sources.stop.check()
        return replace(row, said=f"It used its {flags.budget:g} s. The next call goes on from there.")
    except InputError as error:
        is_ours = isinstance(error, RecipeError | RecordError) and recipe_digest(safe_name(report.name))
        return replace(row, state="trouble" if is_ours else "declined", said=str(error))
    except HarnessError as error:
        return replace(row, said=str(error))
    except Exception as error:
        # A fault of ours in reading one issue must not end the others.
        return replace(row, said=f"The harness failed on it: {type(error).__name__}: {one_line(str(error))}")
