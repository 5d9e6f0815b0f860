"""Run what is new since the last check, and say what changed."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from harness.base.errors import HarnessError, InputError, as_machine_error
from harness.pipeline.recheck import RecheckResult, recheck_recipe
from harness.pipeline.session import Options, Session
from harness.recipes import recipes_in
from harness.reports.answering.drafts import saved_record
from harness.reports.answering.rulings import applicable_ruling
from harness.results.storage.records import RecordStore, record_folders


def recheck(
    recipes: Sequence[str | Path] = (),
    options: Options | None = None,
    *,
    candidates: Sequence[str] = (),
    main: str | Path | bool = False,
) -> list[RecheckResult]:
    """Recheck these recipes, or else all that have a record or are in ./recipes.

    An error in one recipe goes into its result, and does not stop the others.
    """
    options = options or Options()
    folders = {name: folder for name, folder in record_folders(options.results).items() if _has_recipe(folder)}
    names: Sequence[str | Path] = list(recipes) or _all_recipes(options.results, folders)
    results = []
    with ExitStack() as stack:
        session = stack.enter_context(Session(options))
        for name in names:
            if session.stop.is_set:
                # An error in an earlier recipe has stopped this session.
                stack.close()
                session = stack.enter_context(Session(options))
            try:
                recipe = _locate_recipe(name, folders)
                with as_machine_error():
                    results.append(recheck_recipe(session, recipe, candidates, main=main))
            except HarnessError as error:
                label = Path(name).stem if Path(name).is_file() else str(name)
                results.append(RecheckResult(label, error=error))
    return results


def _has_recipe(record_folder: Path) -> bool:
    """Say whether a record comes from a recipe. One in which `try` only saw an outcome change does not."""
    try:
        record = RecordStore(record_folder).record
    except HarnessError:
        # The error is reported when this recipe is rechecked.
        return True
    return bool(record.cells) or not record.changes


def _all_recipes(results: str | Path, recorded: Collection[str]) -> list[str]:
    """Return the names of the recipes that have a record or are in ./recipes, without the dismissed ones."""
    names = {*recorded, *(path.stem for path in recipes_in(Path("recipes")))}
    if not names:
        raise InputError(f"there is no record in {results} and no recipe in ./recipes; run `repro matrix` first")
    return [name for name in sorted(names) if not _is_dismissed(Path(results), name)]


def _is_dismissed(results: Path, name: str) -> bool:
    record = saved_record(results, name)
    reported = record.reported if record else None
    try:
        ruling = applicable_ruling(results, name, None, reported)
    except HarnessError:
        return False
    return bool(ruling and ruling.is_dismissal)


def _locate_recipe(name: str | Path, folders: Mapping[str, Path]) -> str | Path:
    """Return the path at which a record last saw its recipe, if that file still exists, and otherwise the name."""
    folder = folders.get(str(name))
    if not folder:
        return name
    path = RecordStore(folder).record.about.path
    if path and Path(path).is_file():
        return path
    return folder.name
