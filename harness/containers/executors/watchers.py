"""Check each Python once, by provoking what the watchers in inside/ should see."""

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

from .job import Job, run_step

_RECIPE = b"{probe: watcher_check.py, matrix: {nothing: 0}, symptom: {warns: Warning}}"


def _job(like: Lock) -> Job:
    source = Path(inside.__file__).with_name("tools").joinpath("watcher_check.py").read_bytes()
    recipe = parse_recipe(_RECIPE, Path("watchers.yaml"), {"watcher_check.py": source})
    (cell,) = plan.matrix(recipe.without_releases(), lambda name: {}, like.base.arch)
    trial, bare = plan.trial(recipe, cell), replace(like, wheels=(), system=(), data=(), variant="cpu")
    return Job(
        steps=(run_step(recipe, trial, bare, plan.sandbox(recipe, cell, trial)),), files=recipe.files, cell="watchers"
    )


def blind_on(lock: Lock, cache: Cache, run: Callable[[Job], bytes]) -> tuple[str, ...]:
    """Return the watchers that fail on the lock's base. The cache keeps the answer."""

    def fill(root: Path) -> None:
        try:
            provoked = from_json(Run, run(_job(lock)))
        except ValueError:
            provoked = None
        if not provoked or provoked.ending != "finished":
            raise MachineError(f"the check of our watchers on {lock.base.name} did not finish; run the command again")
        (root / "blind.json").write_text(json.dumps(blind_watchers(provoked)))

    kept = cache.tree("bytecode", f"programs-watchers-{base_key(lock.base)}-{programs_key()}", fill)
    return tuple(json.loads((kept.root / "blind.json").read_text()))
