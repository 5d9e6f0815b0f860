"""Read and remove the drafts in ./recipes. A recipe that a person wrote, edited or uses is never replaced."""

from pathlib import Path

from harness.base.errors import HarnessError, InputError
from harness.base.host.disk import back_up
from harness.base.model.record import Record
from harness.base.model.values import digest
from harness.recipes import Recipe, load_recipe, seal
from harness.recipes.load import is_used_by_another_recipe
from harness.results.pages import results_folder
from harness.results.storage.records import RecordStore, delete_record


def recipe_path(name: str) -> Path:
    return Path("recipes", f"{name}.yaml")


def saved_recipe(name: str) -> Recipe | None:
    """Return the recipe of that name in ./recipes, unless there is none or it cannot be read."""
    path = recipe_path(name)
    if not path.is_file():
        return None
    try:
        return load_recipe(path)
    except InputError:
        return None


def saved_record(results: Path, name: str) -> Record | None:
    """Return the record of that name as it is stored, unless there is none or it cannot be read."""
    try:
        return RecordStore(results / name).record
    except HarnessError:
        return None


def recipe_digest(name: str) -> str:
    """Return a digest of a recipe and its probe. It is empty if there is no such recipe."""
    path = recipe_path(name)
    if not path.is_file():
        return ""
    recipe = saved_recipe(name)
    contents = [recipe.text, recipe.files[recipe.spec.probe.file]] if recipe else [path.read_bytes()]
    return digest([content.hex() for content in contents])[:16]


def is_probe_shared(recipe: Recipe) -> bool:
    """Say whether another recipe uses a draft's probe. That makes the draft the maintainer's, as an edit does."""
    return is_used_by_another_recipe(recipe.path, recipe.spec.probe.file)


def is_replaceable(recipe: Recipe) -> bool:
    """Say whether a recipe is a draft that nobody has edited, and whose probe no other recipe uses."""
    return seal.is_unedited_draft(recipe) and not is_probe_shared(recipe)


def discard(results: Path, name: str, *, keeps_a_copy: bool = False) -> None:
    """Remove a draft with its record, which would otherwise go on claiming what the report no longer says.

    With `keeps_a_copy`, the recipe and its probe stay as NAME.replaced.
    """
    delete_record(results / name)
    results_folder.remove_pages(results / name)
    recipe = saved_recipe(name)
    if not recipe:
        return
    probe_path = recipe.path.with_name(recipe.spec.probe.file)
    for path in (recipe.path, probe_path):
        if keeps_a_copy:
            back_up(path, path.read_bytes(), suffix=".replaced")
        path.unlink()
