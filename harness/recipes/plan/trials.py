"""From a cell to what is run in it, with which packages and limits."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from harness.base.model.cell import Cell
from harness.base.model.launch import Launch, Login
from harness.base.model.release import ReleaseLookup
from harness.base.model.request import Request
from harness.base.model.sandbox import Sandbox
from harness.base.model.trial import Trial
from harness.inside.events import SERVICES
from harness.recipes.launchers import launcher_of
from harness.recipes.load import Recipe
from harness.recipes.normalise import is_exact, without_extras
from harness.recipes.override import Override
from harness.recipes.schema import SAME_LAUNCHER, Limits, Service
from harness.recipes.services import SERVERS

from .cells import newest_version

_MIB = 1 << 20
_GIB = 1 << 30
_MEMORY_PER_SERVER = 512 * _MIB
_PIDS_PER_SERVER = 128
# The room for a run's inputs is rounded up to a multiple of this.
_INPUT_ROOM_STEP = 256 * _MIB


def _workaround_of(recipe: Recipe, cell: Cell) -> Override | None:
    return recipe.spec.workarounds.get(cell.workaround or "")


def trial_for(recipe: Recipe, cell: Cell, control: Override | None = None) -> Trial:
    """Return what runs in a cell: the recipe's settings, changed by the cell's workaround and then by the control."""
    spec = recipe.spec
    probe = spec.probe
    args = spec.args
    launcher = cell.launcher
    launcher_args = spec.launcher_args
    fixed_env = {name: text for name, text in spec.env.items() if not isinstance(text, tuple)}
    env = fixed_env | cell.env
    pins: dict[str, str] = {}

    for override in (_workaround_of(recipe, cell), control):
        if override is None:
            continue
        # A control keeps a workaround's settings, but never its probe.
        probe = recipe.probe_of(override)
        if override.args is not None:
            args = override.args
        if override.launcher:
            launcher = override.launcher
        if override.launcher_args is not None:
            launcher_args = override.launcher_args
        env |= override.env
        pins |= override.pins

    if launcher == "python":
        launcher_args = ()
    return Trial(
        probe=probe,
        args=args,
        launcher=launcher,
        launcher_args=launcher_args,
        env=env,
        pins=pins,
        timeout=spec.timeout,
        startup_timeout=spec.startup_timeout,
        session=spec.session and probe.kind == "script",
    )


def _control_name(control: Override) -> str:
    """Name a control by what it changes, such as "with_floats torchrun:1 DEBUG=1". Records store this name."""
    parts = []
    if control.probe:
        parts.append(control.probe.name or control.probe.file)
    if control.launcher:
        parts.append(control.launcher)
    if control.args:
        parts += [argument for argument in control.args if argument]
    for name, text in (control.env | control.pins).items():
        if text is None:
            parts.append(f"{name} unset")
        else:
            parts.append(f"{name}={text}")
    return " ".join(parts) or "without arguments"


def control_trials(recipe: Recipe, cell: Cell) -> list[tuple[str, Trial]]:
    """Return the name and the trial of each control that a cell must run."""
    workaround = _workaround_of(recipe, cell)
    if workaround and workaround.model_fields_set == {"probe"}:
        # These would be the same runs that already passed in the cell without the workaround.
        return []
    return [(_control_name(control), trial_for(recipe, cell, control)) for control in recipe.spec.controls]


def prepare_trial(recipe: Recipe, cell: Cell) -> Trial | None:
    """Return the trial of the recipe's `prepare`, if it has one. No workaround applies to it."""
    prepare = recipe.spec.prepare
    if not prepare:
        return None
    trial = replace(trial_for(recipe, cell.but(workaround=None)), probe=recipe.probe_of(prepare), args=prepare.args)
    if prepare.launcher == SAME_LAUNCHER:
        return trial
    return replace(trial, launcher=prepare.launcher, launcher_args=())


def baseline_trial(recipe: Recipe, baseline: Cell) -> Trial:
    """Return what runs in a baseline's cell. Unlike a control, `than` keeps a workaround's probe if it names none."""
    override = recipe.spec.baseline_override
    trial = trial_for(recipe, baseline, override)
    if override and not override.probe:
        own = trial_for(recipe, baseline)
        return replace(trial, probe=own.probe, session=own.session)
    return trial


class _WantedPackage(NamedTuple):
    name_with_extras: str
    versions: str


def _wanted_packages(recipe: Recipe, cell: Cell, cell_trial: Trial) -> list[_WantedPackage]:
    """List what must be installed, with the subject first.

    The trial's pins override the cell's versions, which override the recipe's pins.
    """
    spec = recipe.spec
    names_with_extras: dict[str, str] = {}
    if spec.prepare:
        names_with_extras |= {without_extras(name): name for name in spec.prepare.with_}
    names_with_extras |= {without_extras(name): name for name in spec.matrix}

    wanted = {}
    for package, version in cell.versions.items():
        wanted[package] = _WantedPackage(names_with_extras.get(package, package), version)
    for name, pin in spec.pins.items():
        wanted.setdefault(without_extras(name), _WantedPackage(name, pin))
    for name, pin in cell_trial.pins.items():
        package = without_extras(name)
        if name == package and package in wanted:
            # A pin that names no extras keeps those that the package already has.
            wanted[package] = wanted[package]._replace(versions=pin)
        else:
            wanted[package] = _WantedPackage(name, pin)

    launcher_package = launcher_of(cell_trial).PACKAGE
    if launcher_package:
        wanted.setdefault(launcher_package, _WantedPackage(launcher_package, "*"))
    if cell.is_simulated:
        wanted.setdefault("torch", _WantedPackage("torch", "*"))
    if cell_trial.probe.kind == "test":
        wanted.setdefault("pytest", _WantedPackage("pytest", "*"))
    return list(wanted.values())


def _requirement_line(package: _WantedPackage, releases: ReleaseLookup) -> str:
    name, versions = package
    if versions == "*":
        return name
    if versions == "latest":
        available = releases(without_extras(name))
        if not available:
            return name
        return f"{name}=={newest_version(available)}"
    if is_exact(versions):
        return f"{name}=={versions}"
    return name + versions


def lock_request(recipe: Recipe, cell: Cell, cell_trial: Trial, releases: ReleaseLookup) -> Request:
    """Return what must be resolved into a lock, to run this trial in this cell."""
    packages = _wanted_packages(recipe, cell, cell_trial)
    subject, *others = [_requirement_line(package, releases) for package in packages]
    return Request(
        requirements=(subject, *sorted(others)),
        python=cell.python,
        arch=cell.arch,
        # Simulated GPUs need nothing that a CPU does not, so the two share their locks and images.
        variant="cpu" if cell.is_simulated else cell.variant,
        as_of=cell.as_of,
        held=cell.held or {},
        system=recipe.system_packages,
        build=recipe.spec.build,
    )


def sandbox_within(
    limits: Limits, *, ranks: int = 1, servers: int = 0, is_large: bool = False, input_bytes: int = 0
) -> Sandbox:
    """Return the resources of a run, with a default for each limit that is not set.

    The defaults are enough for torch with that many ranks. `input_bytes` is the size of the files that the run keeps
    in /tmp, which is in memory, and then loads. `is_large` leaves room for CUDA's libraries, or for training
    100 million parameters.
    """
    memory_per_rank = 4 * _GIB if is_large else _GIB
    default_tmp = 512 * _MIB + 2 * input_bytes
    default_memory = _GIB + 2 * input_bytes + ranks * (memory_per_rank + input_bytes)
    default_pids = 256 + 256 * ranks
    # Half a core for each rank: two runs on one core each finish sooner than one after the other on two.
    default_cpus = math.ceil(ranks / 2)
    server_memory = servers * _MEMORY_PER_SERVER
    return Sandbox(
        memory=(limits.memory or default_memory) + server_memory,
        for_services=server_memory,
        cpus=limits.cpus or default_cpus,
        pids=(limits.pids or default_pids) + servers * _PIDS_PER_SERVER,
        tmp=limits.tmp or default_tmp,
        shm=limits.shm or _GIB,
    )


def sandbox_for(recipe: Recipe, cell: Cell, cell_trial: Trial, input_bytes: int = 0) -> Sandbox:
    """Return the resources of a cell's run.

    `input_bytes` is the size of the recipe's inputs, which the probe's client library copies into its cache.
    """
    servers = len(recipe.spec.services)
    if recipe.spec.inputs:
        # One more server delivers the inputs.
        servers += 1
    return sandbox_within(
        recipe.spec.limits,
        ranks=cell_trial.ranks,
        servers=servers,
        is_large=cell.variant == "cuda" or recipe.spec.records_training,
        input_bytes=math.ceil(input_bytes / _INPUT_ROOM_STEP) * _INPUT_ROOM_STEP,
    )


def _launch_of(service: Service) -> Launch:
    port = service.effective_port
    if not service.name:
        return Launch(name=service.command[0], port=port, command=service.command)
    login = Login(port=port, user=service.user, password=service.password, database=service.database)
    return SERVERS[service.name].launch(login, f"{SERVICES}/{port}")


def service_launches(services: Sequence[Service]) -> list[Launch]:
    """Describe how to start each service."""
    return [_launch_of(service) for service in services]
