"""Which runs may be forked from a process that has done their imports, and which imports those are."""

import ast
import sys
from pathlib import PurePosixPath

from harness.base.model.lock import Lock
from harness.base.model.sandbox import Sandbox
from harness.base.model.trial import Trial
from harness.recipes.load import Recipe
from harness.recipes.syntax.statements import tree_of

# With less than this installed, imports are too quick to be worth saving.
_MIN_WHEEL_BYTES = 8 << 20
# Fork servers count against the limit on processes, so a recipe that lowers that is not forked.
_MIN_PIDS = 256


def may_fork(recipe: Recipe, trial: Trial, lock: Lock, sandbox: Sandbox) -> bool:
    """Say whether a trial's runs could gain from forking, and would still mean the same."""
    spec = recipe.spec
    # Time and memory are not those of a fresh process. A warning may be issued only once, by an import.
    if (spec.comparison_symptom and not spec.records_training) or any(
        symptom.out_of or symptom.warns for symptom in spec.symptom
    ):
        return False
    # Servers, inputs and prepared files are set up for each run, and an import may have seen the earlier ones.
    if spec.services or spec.inputs or spec.prepare:
        return False
    if lock.variant == "cuda" or "PYTHONHASHSEED" in trial.env or sandbox.pids < _MIN_PIDS:
        return False
    if trial.probe.kind not in ("script", "function"):
        return False
    if trial.launcher != "python":
        return True
    is_heavy = sum(wheel.size or 0 for wheel in lock.wheels) >= _MIN_WHEEL_BYTES
    return is_heavy and any(leading_imports(recipe, trial))


def _steps_of(statement: ast.Import | ast.ImportFrom) -> list[str]:
    """Name what a statement loads, in order. `from a.b import c` loads "a", "a.b" and "a.b:c"."""
    if isinstance(statement, ast.Import):
        modules = [alias.name for alias in statement.names]
        members = []
    else:
        modules = [statement.module or ""]
        members = [f"{statement.module}:{alias.name}" for alias in statement.names]
    steps = []
    for module in modules:
        parts = module.split(".")
        steps += [".".join(parts[: length + 1]) for length in range(len(parts))]
    return steps + members


def _top_module(step: str) -> str:
    return step.partition(":")[0].partition(".")[0]


def leading_imports(recipe: Recipe, trial: Trial) -> list[list[str]]:
    """Return what each statement at the top of a probe loads that is new, and not in the standard library.

    The list ends before the first statement that is no import, and before an import of one of the recipe's own files.
    For `import os`, `import torch` and `import torch.nn`, it is [[], ["torch"], ["torch.nn"]].
    """
    tree = tree_of(recipe.files[trial.probe.file].decode("utf-8-sig", "replace"))
    if not tree:
        return []
    local_names = {part.removesuffix(".py") for name in recipe.files for part in PurePosixPath(name).parts}
    imports: list[list[str]] = []
    loaded: set[str] = set()
    if ast.get_docstring(tree) is not None:
        imports.append([])
    for statement in tree.body[len(imports) :]:
        is_relative = isinstance(statement, ast.ImportFrom) and statement.level > 0
        if is_relative or not isinstance(statement, ast.Import | ast.ImportFrom):
            break
        steps = _steps_of(statement)
        if any(_top_module(step) in local_names for step in steps):
            break
        new_steps = [step for step in steps if step not in loaded and _top_module(step) not in sys.stdlib_module_names]
        imports.append(list(dict.fromkeys(new_steps)))
        loaded.update(new_steps)
    return imports
