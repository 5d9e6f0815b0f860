"""What of a recipe counts toward a cell's fingerprint."""

from harness.base.model.cell import Cell
from harness.base.model.values import digest
from harness.recipes.load import Recipe

from .trials import trial

_KEYS = {
    "symptom",
    "expected",
    "unchecked",
    "controls",
    "limits",
    "pins",
    "startup_timeout",
    "without",
    "build",
    "system",
    "services",
    "inputs",
    "imports",
    "exits",
    "session",
    "may_fail",
}


def fingerprint(recipe: Recipe, cell: Cell) -> str:
    """Digest everything in the recipe that can change this cell's outcome. The lock's id covers the rest."""
    spec = recipe.spec
    # Defaults are left out, so that a key added to the schema later does not make stored cells stale.
    parts = spec.model_dump(include=_KEYS, exclude_defaults=True)
    if spec.prepare:
        # Its versions are the cell's, and its lock covers them.
        parts["prepare"] = spec.prepare.model_dump(exclude={"with_"}, exclude_defaults=True)
    what = trial(recipe, cell)
    run = str(what.probe), what.args, what.launcher, what.launcher_args, what.env, what.pins, float(what.timeout)
    return digest(parts, run, sorted(spec.matrix), recipe.files_digest)[:16]
