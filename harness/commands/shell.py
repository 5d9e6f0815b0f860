"""Open a shell in a cell's container, confined as its runs are."""

import base64
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.base.errors import InputError, Untestable
from harness.base.model.cell import Cell
from harness.base.model.lock import Lock
from harness.base.model.python import AUTO
from harness.base.model.request import Request
from harness.base.model.trial import Probe, Trial
from harness.containers.executors.job import JobStep, command_step, run_step, shell_request
from harness.environments.locks.pythons import Pythons
from harness.inside.events import PROGRAMS
from harness.pipeline.cell_selection import CellSelector, narrowed, one_cell
from harness.pipeline.recipe_summary import about
from harness.pipeline.session import Options, Session
from harness.recipes import Recipe, find_recipe, load_recipe, plan
from harness.recipes.launchers import launch_command
from harness.recipes.normalise import bare, package
from harness.recipes.schema import Limits
from harness.results.pages.bundle import DRIVER, driver


def _interact(
    session: Session, step: JobStep, files: Mapping[str, bytes], command: Sequence[str], greeting: str
) -> int:
    """Run a command, or a shell, where that step would run."""
    local = session.local
    gpus = step.gpus
    if why := local.lacks_gpus(gpus):
        session.progress.notice(f"This shell has no GPU: {why}.")
        gpus = 0
    request = shell_request(step)
    request["files"] = {name: base64.b64encode(content).decode() for name, content in files.items()}
    session.builds.wheels_of(step.lock)
    local.announce([step.lock])
    # The terminal takes stdin, so the request goes into a tiny layer.
    image = local.builder.with_file(step.lock, f"{PROGRAMS[1:]}/shell.json", json.dumps(request))
    local.engine.ensure(image)
    if not command:
        session.progress.notice(greeting)
    return local.interact(image, step.sandbox, gpus, ["python3", f"{PROGRAMS}/shell.py", *command])


def _in_a_cell(session: Session, recipe: Recipe, pick: CellSelector, command: Sequence[str]) -> int:
    picked = one_cell(session, recipe, pick)
    trial = plan.trial(recipe, picked.cell)
    sandbox = plan.sandbox(recipe, picked.cell, trial, sum(picked.lock.served.values()))
    step = run_step(recipe, trial, picked.lock, sandbox, picked.run_context.supply.for_a_run(picked.lock))
    starter = driver(trial, hangs=about(recipe).hangs)
    files = recipe.files | ({DRIVER: starter.encode()} if starter else {})
    words = [*(launch_command(trial) or ["python"]), DRIVER if starter else trial.probe.file, *trial.args]
    return _interact(session, step, files, command, f"{picked.cell.describe()}. To run the probe: {shlex.join(words)}")


def _in_a_release(session: Session, spelled: str, pick: CellSelector, command: Sequence[str]) -> int:
    """Open one release of a package, with the Python and the dependencies of its release date."""
    name = bare(spelled)
    if pick.workaround:
        raise InputError(f"--workaround needs a recipe, and {name} is a package")
    version = plan.release_named(pick.version, name, session.releases(name))
    arch = session.executor.arch
    cell = Cell(
        versions={name: version},
        python=AUTO,
        auto_python=True,
        launcher="python",
        variant="cpu",
        as_of="release",
        arch=arch,
    )
    for condition in pick.where:
        narrowed([cell], condition)
    locker = session.locker(None)

    def lock(settled: Cell) -> Lock:
        requirements = (f"{spelled}=={version}",)
        return locker.lock(
            Request(requirements=requirements, python=settled.python, arch=arch, variant="cpu", as_of="release")
        )

    cell = cell.but(python=Pythons(session.releases, lock, [cell], build=False).choose(cell))
    trial = Trial(probe=Probe(file=".", kind="command"), launcher="python", timeout=0, startup_timeout=0)
    try:
        step = command_step(trial, lock(cell), plan.sandbox_within(Limits()))
    except Untestable as cause:
        raise InputError(f"{cell.describe()} cannot exist: {cause.detail}") from None
    return _interact(session, step, {}, command, f"{cell.describe()}.")


def shell(recipe: str | Path, pick: CellSelector, options: Options, command: Sequence[str] = ()) -> int:
    """Open a shell, or run a command, in a recipe's cell or in a package's release. Return its exit status."""
    name = str(recipe)
    with Session(options) as session:
        try:
            path = find_recipe(name)
        except InputError as error:
            if not re.fullmatch(r"[A-Za-z0-9][\w.-]*(\[[\w,-]+\])?", name) or name.endswith((".yaml", ".yml")):
                raise
            if not session.releases(bare(package(name))):
                raise InputError(
                    f"{str(error).removesuffix('.')}; nor has the package index a package of that name"
                ) from None
            return _in_a_release(session, package(name), pick, command)
        return _in_a_cell(session, load_recipe(path), pick, command)
