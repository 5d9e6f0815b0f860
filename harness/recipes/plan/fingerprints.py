"""A cell's fingerprint, which shows whether a stored result still applies after the recipe was edited."""

from harness.base.model.cell import Cell
from harness.base.model.values import digest
from harness.recipes.load import Recipe

from .trials import trial_for

# The keys that count as they are. Others, such as `probe` and `env`, count through the cell's trial.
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
    """Digest everything in the recipe that can change this cell's outcome. The lock's id covers the rest.

    Records store this, so any change to what is digested makes every stored cell stale.
    """
    spec = recipe.spec
    # Defaults are left out, so that a key added to the schema later does not make stored cells stale.
    keys = spec.model_dump(include=_KEYS, exclude_defaults=True)
    if spec.prepare:
        # The versions under `with` are part of the cell, and its lock covers them.
        keys["prepare"] = spec.prepare.model_dump(exclude={"with_"}, exclude_defaults=True)
    cell_trial = trial_for(recipe, cell)
    run_settings = (
        str(cell_trial.probe),
        cell_trial.args,
        cell_trial.launcher,
        cell_trial.launcher_args,
        cell_trial.env,
        cell_trial.pins,
        float(cell_trial.timeout),
    )
    return digest(keys, run_settings, sorted(spec.matrix), recipe.files_digest)[:16]
