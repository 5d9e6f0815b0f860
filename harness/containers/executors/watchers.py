"""Check once for each Python that the watchers in inside/ work, with a probe that does all they should notice."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from harness import inside
from harness.base.errors import MachineError
from harness.base.host.cache import Cache
from harness.base.model.lock import Lock
from harness.base.model.observation import Run
from harness.base.model.values import from_json
from harness.containers.images.layout import programs_key
from harness.judge.watchers import blind_watchers
from harness.recipes import parse_recipe, plan
from harness.sources.bases.choice import base_key

from .job import Job, recipe_step

_RECIPE = b"{probe: watcher_check.py, matrix: {nothing: 0}, symptom: {warns: Warning}}"


def _check_job(lock: Lock) -> Job:
    """Make the job that runs the check on the lock's base, without any package."""
    probe = Path(inside.__file__).parent / "tools" / "watcher_check.py"
    recipe = parse_recipe(_RECIPE, Path("watchers.yaml"), {"watcher_check.py": probe.read_bytes()})
    (cell,) = plan.matrix_cells(recipe.without_releases(), lambda name: {}, lock.base.arch)
    trial = plan.trial_for(recipe, cell)
    only_base = replace(lock, wheels=(), system=(), data=(), variant="cpu")
    step = recipe_step(recipe, cell, trial, only_base, plan.sandbox_for(recipe, cell, trial))
    return Job(steps=(step,), files=recipe.files, cell="watchers")


def broken_watchers(lock: Lock, cache: Cache, run_job: Callable[[Job], bytes]) -> tuple[str, ...]:
    """Return the watchers that do not work on the lock's base. The cache keeps the answer."""

    def check(root: Path) -> None:
        try:
            run = from_json(Run, run_job(_check_job(lock)))
        except ValueError:
            run = None
        if not run or run.ending != "finished":
            problem = f"the harness's self-test for noticing errors and warnings did not finish on {lock.base.name}"
            raise MachineError(f"{problem}; run the command again")
        (root / "blind.json").write_text(json.dumps(blind_watchers(run)))

    entry = cache.tree("bytecode", f"programs-watchers-{base_key(lock.base)}-{programs_key()}", check)
    return tuple(json.loads((entry.root / "blind.json").read_text()))
