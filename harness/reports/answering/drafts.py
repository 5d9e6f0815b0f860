"""The drafts in ./recipes: which of them the harness may replace, and how. What a person wrote or uses always stays."""

from contextlib import suppress
from pathlib import Path

from harness.base.errors import HarnessError, InputError
from harness.base.host.disk import keep_copy
from harness.base.model.record import Record
from harness.base.model.values import digest
from harness.recipes import Recipe, load_recipe, seal
from harness.recipes.load import is_shared
from harness.results.pages import results_folder
from harness.results.storage.records import RecordStore, forget_record


def recipe_path(name: str) -> Path:
    return Path("recipes", f"{name}.yaml")


def saved_recipe(name: str) -> Recipe | None:
    """Return the recipe of that name in ./recipes, unless there is none or it cannot be read."""
    with suppress(InputError):
        return load_recipe(recipe_path(name)) if recipe_path(name).is_file() else None
    return None


def saved_record(results: Path, name: str) -> Record | None:
    """Return the record of that name as it is stored, unless there is none or it cannot be read."""
    with suppress(HarnessError):
        return RecordStore(results / name).record
    return None


def recipe_digest(name: str) -> str:
    """Name what a recipe and its probe hold. It is empty if there is no such recipe."""
    if not recipe_path(name).is_file():
        return ""
    recipe = saved_recipe(name)
    contents = [recipe.text, recipe.files[recipe.spec.probe.file]] if recipe else [recipe_path(name).read_bytes()]
    return digest([content.hex() for content in contents])[:16]


def is_built_on(recipe: Recipe) -> bool:
    """Say whether another recipe uses a draft's probe. That makes it the maintainer's, as an edit does."""
    return is_shared(recipe.path, recipe.spec.probe.file)


def is_replaceable(recipe: Recipe) -> bool:
    return seal.is_untouched(recipe) and not is_built_on(recipe)


def discard(results: Path, name: str, *, keeps_a_copy: bool = False) -> None:
    """Remove a draft with its record, which would otherwise go on saying what the report no longer does."""
    forget_record(results / name)
    results_folder.remove_pages(results / name)
    if recipe := saved_recipe(name):
        for path in (recipe.path, recipe.path.with_name(recipe.spec.probe.file)):
            if keeps_a_copy:
                keep_copy(path, path.read_bytes(), suffix=".replaced")
            path.unlink()
