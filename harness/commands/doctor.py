"""What this machine can do, and how to mend what it cannot. Nothing large is downloaded."""

import importlib.util
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from harness.base.errors import HarnessError, MachineError
from harness.base.host import eviction
from harness.base.host.threads import in_background
from harness.base.model.sandbox import Machine
from harness.base.text import count, listed, size
from harness.containers.engines import open_engine
from harness.sources.clients import Sources
from harness.sources.web import host, promptly

# What one torch from the package index takes, in the cache and in an engine.
_ROOM_FOR_TORCH = 12e9


@dataclass(frozen=True)
class Check:
    name: str
    state: Literal["ok", "note", "FAIL"]
    """A note is something missing that the harness can do without."""
    detail: str


def _attempt(name: str, ask: Callable[[], str], advice: str = "") -> Check:
    try:
        return Check(name, "ok", ask())
    except HarnessError as error:
        return Check(name, "note", f"{error}. {advice}".strip())


def _needing_one(checks: list[Check]) -> list[Check]:
    return checks if any(one.state == "ok" for one in checks) else [replace(one, state="FAIL") for one in checks]


def _engines(sources: Sources, wanted: str) -> list[Check]:
    from harness.containers.engines.bubblewrap import is_at_hand

    machines: list[Machine] = []
    remarks: list[Check] = []

    def describe(name: str) -> str:
        if name == "bubblewrap" and machines and not is_at_hand(sources.cache):
            raise MachineError("not installed. On Linux it is fetched from conda-forge when Docker is missing")
        engine = open_engine(name, sources)
        engine.close()
        machines.append(machine := engine.machine)
        if engine.slowness:
            remarks.append(Check("speed", "note", engine.slowness))
        lacking = f"; it cannot cap {listed(machine.unenforced)}" if machine.unenforced else ""
        cores = count(machine.cpus, "core")
        return f"{machine.engine} {machine.version}, {machine.arch}, {cores}, {size(machine.memory)}{lacking}"

    names = ("docker", "bubblewrap") if wanted == "auto" else (wanted,)
    checks = _needing_one([_attempt(name, lambda name=name: describe(name)) for name in names])  # type: ignore[misc]
    checks += remarks
    if gpus := machines and machines[0].gpus:
        return [*checks, Check("GPUs", "ok", f"{machines[0].engine} offers {count(len(gpus), 'GPU')}")]
    advice = "They need Docker with the NVIDIA Container Toolkit; for a remote engine, list its GPUs in REPRO_GPUS"
    return [*checks, Check("GPUs", "note", f"none, so cuda cells are untestable. {advice}")]


def _index(sources: Sources) -> str:
    files = [file for release in sources.index.releases("packaging").values() for file in release.files]
    if sources.index.offline:
        raise sources.index.offline
    dates = "; it gives no upload dates, so every cell gets the latest dependencies"
    return f"{host(sources.web.config.index)} answers" + (dates if files and not files[0].uploaded else "")


def _registry(sources: Sources) -> str:
    if not (registry := sources.bases.registry):
        raise MachineError("REPRO_REGISTRY is none")
    registry.greet()
    base = registry.current("3.12", "x86_64")
    return f"{host(registry.url)} has {base.name}"


def _conda(sources: Sources) -> str:
    promptly(sources.conda.url, sources.conda.ping)
    return f"{host(sources.conda.url)} answers"


def _torch_index(sources: Sources) -> str:
    return f"it offers {count(len(sources.index.cpu_builds('torch')), 'build')} of torch"


def doctor(engine: str = "auto") -> list[Check]:
    sources = Sources()
    questions = {
        "package index": (_index, "It is the one that pip or uv is set up for; only a warm cache works without it."),
        "registry": (_registry, "Bases come from conda-forge instead; REPRO_REGISTRY names a mirror."),
        "conda-forge": (_conda, "It is needed only without a registry; REPRO_CONDA_CHANNEL names a mirror."),
        "torch index": (_torch_index, "CPU cells get the package index's larger torch; see REPRO_TORCH_INDEX."),
    }

    def ask(name: str) -> Callable[[], Check]:
        return lambda: _attempt(name, lambda: questions[name][0](sources), questions[name][1])

    answers = [in_background(ask(name)) for name in questions]
    engines = _engines(sources, engine)
    index, registry, conda, torch = (answer.result() for answer in answers)
    limit = eviction.limit_of(sources.cache, sources.settings.cache_limit, taken := eviction.used(sources.cache))
    free = shutil.disk_usage(sources.cache.folder).free
    room = f"{size(free)} free in {sources.cache.folder}"
    tight = f"{room}; torch needs {size(_ROOM_FOR_TORCH)}. Try `repro prune`, or move REPRO_CACHE"
    return [
        *engines,
        *_needing_one([index]),
        *_needing_one([registry, conda]),
        torch,
        Check("cache", "ok", f"{size(taken)} of at most {size(limit)}; REPRO_CACHE_LIMIT sets that"),
        Check("disk", "ok", room) if free >= _ROOM_FOR_TORCH else Check("disk", "note", tight),
        Check("git", "ok", "installed")
        if shutil.which("git")
        else Check("git", "note", "not installed; only --commits and candidates from git need it"),
        Check("Dask", "ok", "installed")
        if importlib.util.find_spec("distributed")
        else Check("Dask", "note", "not installed; for --scheduler: pip install 'repro-harness[dask]'"),
    ]
