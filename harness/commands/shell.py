"""Open a shell in a cell's container, confined as its runs are."""

import base64
import json
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from harness.base.errors import InputError
from harness.containers.executors.job import shell_request
from harness.inside.events import PROGRAMS
from harness.pipeline.about import about
from harness.pipeline.one_cell import Pick, one_cell
from harness.pipeline.session import Options, Session
from harness.recipes import Recipe, find_recipe, load_recipe, parse_recipe, plan
from harness.recipes.launchers import launch_command
from harness.recipes.spelling import bare, package
from harness.results.pages.bundle import DRIVER, driver

# The probe of a shell that has no recipe. It is never run.
_EMPTY = "_no_probe.py"


def _recipe_or_package(session: Session, name: str, version: str) -> Recipe:
    """Load the recipe of that name or, if there is none, make one for the package of that name."""
    try:
        path = find_recipe(name)
    except InputError as error:
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*(\[[\w,-]+\])?", name) or name.endswith((".yaml", ".yml")):
            raise
        if not session.releases(bare(package(name))):
            raise InputError(
                f"{str(error).removesuffix('.')}; nor has the package index a package of that name"
            ) from None
        keys = {"probe": _EMPTY, "matrix": {name: version}, "python": "auto", "symptom": {"exit": 1}}
        return parse_recipe(
            json.dumps(keys).encode(), Path(f"_shell_{bare(package(name))}.yaml"), {_EMPTY: b"print()\n"}
        )
    return load_recipe(path)


def shell(recipe: str | Path, pick: Pick, options: Options, command: Sequence[str] = ()) -> int:
    """Open a shell in a cell, or run a command there, and return its exit status."""
    with Session(options) as session:
        loaded = _recipe_or_package(session, str(recipe), pick.version)
        picked = one_cell(session, loaded, pick)
        cell, lock, workshop = picked.cell, picked.lock, picked.workshop
        local, trial = session.local, plan.trial(loaded, cell)
        sandbox, starter = (
            plan.sandbox(loaded, cell, trial, sum(lock.served.values())),
            driver(trial, about(loaded).hangs),
        )
        gpus = trial.ranks if cell.variant == "cuda" else 0
        if why := local.lacks_gpus(gpus):
            session.progress.notice(f"This shell has no GPU: {why}.")
            gpus = 0
        has_probe = trial.probe.file != _EMPTY
        files = (loaded.files if has_probe else {}) | ({DRIVER: starter.encode()} if starter else {})
        request = shell_request(loaded, trial, lock, sandbox, workshop.supply.for_a_run(lock))
        request["files"] = {name: base64.b64encode(content).decode() for name, content in files.items()}
        workshop.builds.wheels_of(lock)
        local.announce([lock])
        # The terminal takes stdin, so the request goes into a tiny layer.
        image = local.builder.with_file(lock, f"{PROGRAMS[1:]}/shell.json", json.dumps(request))
        local.engine.ensure(image)
        if not command and not has_probe:
            session.progress.notice(f"{cell.describe()}.")
        elif not command:
            words = [*(launch_command(trial) or ["python"]), DRIVER if starter else trial.probe.file, *trial.args]
            session.progress.notice(f"{cell.describe()}. To run the probe: {shlex.join(words)}")
        return local.interact(image, sandbox, gpus, ["python3", f"{PROGRAMS}/shell.py", *command])
