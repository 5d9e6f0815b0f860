"""Open a shell in a cell's container, in the same sandbox as its runs."""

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
from harness.containers.executors.job import JobStep, command_step, recipe_step, shell_request
from harness.environments.locks.pythons import PythonChooser
from harness.inside.events import PROGRAMS
from harness.pipeline.cell_selection import CellSelector, filter_cells, select_cell
from harness.pipeline.recipe_summary import summarise_recipe
from harness.pipeline.session import Options, Session
from harness.recipes import Recipe, find_recipe, load_recipe, plan
from harness.recipes.launchers import launch_command
from harness.recipes.normalise import package, without_extras
from harness.recipes.schema import Limits
from harness.results.pages.bundle import DRIVER, driver

# "widget" or "widget[fast,yaml]".
_PACKAGE_WITH_EXTRAS = re.compile(r"[A-Za-z0-9][\w.-]*(\[[\w,-]+\])?")


def shell(recipe: str | Path, selector: CellSelector, options: Options, command: Sequence[str] = ()) -> int:
    """Open a shell, or run a command, in a recipe's cell. Return its exit status.

    If there is no such recipe, `recipe` may name a package. The shell then has one release of that package.
    """
    name = str(recipe)
    with Session(options) as session:
        try:
            path = find_recipe(name)
        except InputError as error:
            if not _PACKAGE_WITH_EXTRAS.fullmatch(name) or name.endswith((".yaml", ".yml")):
                raise
            requirement = package(name)
            if not session.releases(without_extras(requirement)):
                no_recipe = str(error).removesuffix(".")
                raise InputError(f"{no_recipe}. The package index has no package of that name either") from None
            return _open_release(session, requirement, selector, command)
        return _open_cell(session, load_recipe(path), selector, command)


def _open_cell(session: Session, recipe: Recipe, selector: CellSelector, command: Sequence[str]) -> int:
    selected = select_cell(session, recipe, selector)
    lock = selected.lock
    trial = plan.trial_for(recipe, selected.cell)
    sandbox = plan.sandbox_for(recipe, selected.cell, trial, sum(lock.served.values()))
    step = recipe_step(recipe, selected.cell, trial, lock, sandbox, selected.run_context.inputs.server_settings(lock))
    files = dict(recipe.files)
    script = trial.probe.file
    driver_source = driver(trial, hangs=summarise_recipe(recipe).hangs)
    if driver_source:
        files[DRIVER] = driver_source.encode()
        script = DRIVER
    launcher = launch_command(trial) or ["python"]
    probe_command = shlex.join([*launcher, script, *trial.args])
    return _interact(session, step, files, command, f"{selected.cell.describe()}. To run the probe: {probe_command}")


def _open_release(session: Session, requirement: str, selector: CellSelector, command: Sequence[str]) -> int:
    """Open one release of a package, with the Python and the dependencies of its release date.

    `requirement` is the package's name, with any extras.
    """
    name = without_extras(requirement)
    if selector.workaround:
        raise InputError(f"--workaround needs a recipe, and {name} is a package")
    version = plan.find_release(selector.version, name, session.releases(name))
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
    for condition in selector.where:
        # There is only one cell, so this only refuses a condition that it does not meet.
        filter_cells([cell], condition)
    locker = session.locker(None)

    def lock_of(cell: Cell) -> Lock:
        pin = f"{requirement}=={version}"
        return locker.lock(Request(requirements=(pin,), python=cell.python, arch=arch, variant="cpu", as_of="release"))

    python = PythonChooser(session.releases, lock_of, [cell], build=False).choose(cell)
    cell = cell.but(python=python)
    trial = Trial(probe=Probe(file=".", kind="command"), launcher="python", timeout=0, startup_timeout=0)
    try:
        step = command_step(trial, lock_of(cell), plan.sandbox_within(Limits()))
    except Untestable as error:
        raise InputError(f"{cell.describe()} cannot be installed: {error.detail}") from None
    return _interact(session, step, {}, command, f"{cell.describe()}.")


def _interact(
    session: Session, step: JobStep, files: Mapping[str, bytes], command: Sequence[str], greeting: str
) -> int:
    """Run a command, or else a shell, in the container in which that step would run."""
    local = session.local
    gpus = step.gpus
    gpu_problem = local.lacks_gpus(gpus)
    if gpu_problem:
        session.progress.notice(f"This shell has no GPU: {gpu_problem}.")
        gpus = 0
    request = shell_request(step)
    request["files"] = {name: base64.b64encode(content).decode() for name, content in files.items()}
    session.builds.build_sdists_of(step.lock)
    local.announce([step.lock])
    # The terminal needs stdin, so the request goes into a tiny layer of the image.
    image = local.builder.image_with_file(step.lock, f"{PROGRAMS[1:]}/shell.json", json.dumps(request))
    local.engine.ensure(image)
    if not command:
        session.progress.notice(greeting)
    return local.interact(image, step.sandbox, gpus, ["python3", f"{PROGRAMS}/shell.py", *command])
