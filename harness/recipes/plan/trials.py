"""From a cell to what is run in it, with which packages and limits."""

import math
from collections.abc import Sequence
from dataclasses import replace

from harness.base.model.cell import Cell
from harness.base.model.launch import Launch, Login
from harness.base.model.release import ReleaseLookup
from harness.base.model.request import Request
from harness.base.model.sandbox import Sandbox
from harness.base.model.trial import Trial
from harness.inside.events import SERVICES
from harness.recipes.launchers import launcher_of
from harness.recipes.load import Recipe
from harness.recipes.normalise import bare, is_exact
from harness.recipes.schema import Limits, Override, Service
from harness.recipes.services import SERVERS

from .cells import newest

_SERVER_MEMORY = 512 << 20


def trial(recipe: Recipe, cell: Cell, control: Override | None = None) -> Trial:
    spec = recipe.spec
    probe, args, launcher, launcher_args = spec.probe, spec.args, cell.launcher, spec.launcher_args
    pins: dict[str, str] = {}
    env = {name: text for name, text in spec.env.items() if not isinstance(text, tuple)} | cell.env
    for override in filter(None, (spec.workarounds.get(cell.workaround or ""), control)):
        # A control keeps a workaround's setting, but never its probe.
        probe = recipe.probe_of(override)
        args = args if override.args is None else override.args
        launcher = override.launcher or launcher
        launcher_args = launcher_args if override.launcher_args is None else override.launcher_args
        env |= override.env
        pins |= override.pins
    return Trial(
        probe=probe,
        args=args,
        launcher=launcher,
        launcher_args=() if launcher == "python" else launcher_args,
        env=env,
        pins=pins,
        timeout=spec.timeout,
        startup_timeout=spec.startup_timeout,
        session=spec.session and probe.kind == "script",
    )


def controls(recipe: Recipe, cell: Cell) -> list[tuple[str, Trial]]:
    workaround = recipe.spec.workarounds.get(cell.workaround or "")
    if workaround and workaround.model_fields_set == {"probe"}:
        # They would be the very runs that passed in the parent cell.
        return []
    named = []
    for control in recipe.spec.controls:
        words = [
            (control.probe.name or control.probe.file) if control.probe else None,
            control.launcher,
            *(control.args or ()),
        ]
        changes = (control.env | control.pins).items()
        words += [f"{name} unset" if text is None else f"{name}={text}" for name, text in changes]
        named.append((" ".join(filter(None, words)) or "without arguments", trial(recipe, cell, control)))
    return named


def preparation(recipe: Recipe, cell: Cell) -> Trial | None:
    if not (prepare := recipe.spec.prepare):
        return None
    usual = trial(recipe, cell.but(workaround=None))
    return replace(
        usual, probe=recipe.probe_of(prepare), args=prepare.args, launcher=prepare.launcher, launcher_args=()
    )


def _requirement(name: str, wanted: str) -> str:
    return name + ("" if wanted in ("*", "latest") else "==" + wanted if is_exact(wanted) else wanted)


def request(recipe: Recipe, cell: Cell, what: Trial, releases: ReleaseLookup) -> Request:
    spelled = {
        bare(name): name for name in (*(recipe.spec.prepare.with_ if recipe.spec.prepare else ()), *recipe.spec.matrix)
    }
    wanted = {name: (spelled.get(name, name), version) for name, version in cell.versions.items()}
    wanted = wanted | {bare(name): (name, pin) for name, pin in recipe.spec.pins.items() if bare(name) not in wanted}
    for name, pin in what.pins.items():
        wanted[bare(name)] = (name if "[" in name else wanted.get(bare(name), (name,))[0], pin)
    for tool in filter(None, (launcher_of(what).PACKAGE, "pytest" if what.probe.kind == "test" else None)):
        wanted.setdefault(tool, (tool, "*"))
    lines = [
        _requirement(name, str(newest(known)) if pin == "latest" and (known := releases(bare(name))) else pin)
        for name, pin in wanted.values()
    ]
    return Request(
        requirements=(lines[0], *sorted(lines[1:])),
        python=cell.python,
        arch=cell.arch,
        variant=cell.variant,
        as_of=cell.as_of,
        held=cell.held or {},
        system=recipe.system_packages,
        build=recipe.spec.build,
    )


def sandbox_within(
    limits: Limits, *, ranks: int = 1, servers: int = 0, has_gpus: bool = False, room: int = 0
) -> Sandbox:
    """Return the limits of a run. `room` is for files that it keeps in memory and then loads.

    The defaults are enough for torch with that many ranks. Two runs on a core each beat one run on two.
    """
    memory = limits.memory or ((1 + ranks * (4 if has_gpus else 1)) << 30) + (2 + ranks) * room
    return Sandbox(
        memory=memory + servers * _SERVER_MEMORY,
        for_services=servers * _SERVER_MEMORY,
        cpus=limits.cpus or math.ceil(ranks / 2),
        pids=(limits.pids or 256 + 256 * ranks) + 128 * servers,
        tmp=limits.tmp or (512 << 20) + 2 * room,
        shm=limits.shm or 1 << 30,
    )


def sandbox(recipe: Recipe, cell: Cell, what: Trial, served: int = 0) -> Sandbox:
    """Return the limits of a cell's run. `served` is the size of the inputs, which a client copies into its cache."""
    return sandbox_within(
        recipe.spec.limits,
        ranks=what.ranks,
        servers=len(recipe.spec.services) + bool(recipe.spec.inputs),
        has_gpus=cell.variant == "cuda",
        room=math.ceil(served / 2**28) << 28,
    )


def launches(services: Sequence[Service]) -> list[Launch]:
    def launch(service: Service) -> Launch:
        if not service.name:
            return Launch(name=service.command[0], port=service.listens_on, command=service.command)
        login = Login(port=service.listens_on, user=service.user, password=service.password, database=service.database)
        return SERVERS[service.name].launch(login, f"{SERVICES}/{service.listens_on}")

    return list(map(launch, services))
