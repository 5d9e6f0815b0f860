"""Open a shell in a cell's container, confined as its runs are."""

import base64
import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from harness.containers.executors.job import shell_request
from harness.inside.events import PROGRAMS
from harness.pipeline.about import about
from harness.pipeline.one_cell import Pick, one_cell
from harness.pipeline.session import Options, Session
from harness.recipes import load_recipe, plan
from harness.recipes.launchers import launch_command
from harness.results.pages.bundle import DRIVER, driver


def shell(recipe: str | Path, pick: Pick, options: Options, command: Sequence[str] = ()) -> int:
    """Open a shell in a cell, or run a command there, and return its exit status."""
    loaded = load_recipe(recipe)
    with Session(options) as session:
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
        files = loaded.files | ({DRIVER: starter.encode()} if starter else {})
        request = shell_request(loaded, trial, lock, sandbox, workshop.supply.for_a_run(lock))
        request["files"] = {name: base64.b64encode(content).decode() for name, content in files.items()}
        workshop.builds.wheels_of(lock)
        local.announce([lock])
        # The terminal takes stdin, so the request goes into a tiny layer.
        image = local.builder.with_file(lock, f"{PROGRAMS[1:]}/shell.json", json.dumps(request))
        local.engine.ensure(image)
        if not command:
            words = [*(launch_command(trial) or ["python"]), DRIVER if starter else trial.probe.file, *trial.args]
            session.progress.notice(f"{cell.describe()}. To run the probe: {shlex.join(words)}")
        return local.interact(image, sandbox, gpus, ["python3", f"{PROGRAMS}/shell.py", *command])
