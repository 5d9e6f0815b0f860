"""Run what is new since the last check, and say what changed."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from harness.base.errors import HarnessError, InputError, as_machine_error
from harness.pipeline.recheck import RecheckResult, recheck_one
from harness.pipeline.session import Options, Session
from harness.recipes import recipes_in
from harness.reports.answering.drafts import saved_record
from harness.reports.answering.rulings import standing_ruling
from harness.results.storage.records import RecordStore, record_folders


def _has_recipe(folder: Path) -> bool:
    """Say whether a record can be rechecked.

    That of a mere change cannot. An unreadable one fails when its turn comes.
    """
    with suppress(HarnessError):
        record = RecordStore(folder).record
        return bool(record.cells) or not record.changes
    return True


def _is_dismissed(results: Path, name: str) -> bool:
    record = saved_record(results, name)
    with suppress(HarnessError):
        ruling = standing_ruling(results, name, None, record.reported if record else None)
        return bool(ruling and ruling.is_dismissal)
    return False


def _recorded_recipe(folder: Path) -> str:
    path = RecordStore(folder).record.about.path
    return path if path and Path(path).is_file() else folder.name


def recheck(
    recipes: Sequence[str | Path] = (),
    options: Options | None = None,
    *,
    candidates: Sequence[str] = (),
    main: str | Path | bool = False,
) -> list[RecheckResult]:
    """Recheck these recipes, or all that have a record or lie in ./recipes. One's error does not stop the others."""
    options = options or Options()
    recorded = {name: folder for name, folder in record_folders(options.results).items() if _has_recipe(folder)}
    names = list(recipes) or sorted({*recorded, *(path.stem for path in recipes_in(Path("recipes")))})
    if not recipes and names:
        names = [name for name in names if not _is_dismissed(Path(options.results), str(name))]
    elif not names:
        raise InputError(
            f"there is no record in {options.results} and no recipe in ./recipes; run `repro matrix` first"
        )
    results = []
    with ExitStack() as sessions:
        session = sessions.enter_context(Session(options))
        for name in names:
            if session.stop.is_set:
                # An earlier recipe's error cut its work short, and the session with it.
                sessions.close()
                session = sessions.enter_context(Session(options))
            try:
                found = _recorded_recipe(recorded[str(name)]) if str(name) in recorded else name
                with as_machine_error():
                    results.append(recheck_one(session, found, candidates, main=main))
            except HarnessError as error:
                results.append(RecheckResult(Path(name).stem if Path(name).is_file() else str(name), error=error))
    return results
