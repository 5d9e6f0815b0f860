"""Check what this machine can do, and say how to fix what it cannot. Nothing large is downloaded."""

import importlib.util
import shutil
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from harness.base.errors import HarnessError, MachineError
from harness.base.host import eviction
from harness.base.host.threads import in_background
from harness.base.model.sandbox import Machine
from harness.base.text import count, format_size, listed
from harness.containers.engines import open_engine
from harness.sources.clients import Sources
from harness.sources.web import call_with_short_timeout, host

# The bytes that one torch from the package index takes, in the cache and in an engine together.
_SPACE_FOR_TORCH = 12e9

_INDEX_ADVICE = "repro uses the index that pip or uv is set up for. Without it, only cached packages can be run."
_REGISTRY_ADVICE = "Python images are made from conda-forge instead. To use a mirror of Docker Hub, set REPRO_REGISTRY."
_CONDA_ADVICE = (
    "It supplies system packages, and Python images if there is no registry. To use a mirror, set REPRO_CONDA_CHANNEL."
)
_TORCH_INDEX_ADVICE = (
    "Runs without a GPU use the larger torch from the package index instead. To use a mirror, set REPRO_TORCH_INDEX."
)


@dataclass(frozen=True)
class Check:
    """One line of `repro doctor`."""

    name: str
    state: Literal["ok", "note", "FAIL"]
    """A note is about something that is missing, and that the harness can do without."""
    detail: str


def doctor(engine: str = "auto") -> list[Check]:
    """Check the engines, the servers that the harness downloads from, the disk and the optional tools."""
    sources = Sources()

    def start_check(name: str, describe: Callable[[Sources], str], advice: str) -> Future[Check]:
        return in_background(partial(_check_server, sources, name, describe, advice))

    index = start_check("package index", _describe_index, _INDEX_ADVICE)
    registry = start_check("registry", _describe_registry, _REGISTRY_ADVICE)
    conda = start_check("conda-forge", _describe_conda, _CONDA_ADVICE)
    torch_index = start_check("torch index", _describe_torch_index, _TORCH_INDEX_ADVICE)
    return [
        *_check_engines(sources, engine),
        *_require_one_of([index.result()]),
        *_require_one_of([registry.result(), conda.result()]),
        torch_index.result(),
        _check_cache(sources),
        _check_disk(sources),
        _check_git(),
        _check_dask(),
    ]


def _require_one_of(checks: list[Check]) -> list[Check]:
    """Turn the checks into failures if none of them is ok."""
    if any(check.state == "ok" for check in checks):
        return checks
    return [replace(check, state="FAIL") for check in checks]


def _check_engines(sources: Sources, wanted: str) -> list[Check]:
    """Check the wanted engine, or both. Add notes on their speed, and a check of the GPUs."""
    from harness.containers.engines.bubblewrap import is_installed

    names = ["docker", "bubblewrap"] if wanted == "auto" else [wanted]
    machines: list[Machine] = []
    checks = []
    speed_notes = []
    for name in names:
        try:
            # Opening bubblewrap would download it, which is not worth doing while Docker works.
            if name == "bubblewrap" and machines and not is_installed(sources.cache):
                raise MachineError("not installed. On Linux, it is downloaded from conda-forge if Docker is missing")
            engine = open_engine(name, sources)
            engine.close()
        except HarnessError as error:
            checks.append(Check(name, "note", f"{error}."))
            continue
        machines.append(engine.machine)
        checks.append(Check(name, "ok", _describe_machine(engine.machine)))
        if engine.slowness:
            speed_notes.append(Check("speed", "note", engine.slowness))
    return [*_require_one_of(checks), *speed_notes, _check_gpus(machines)]


def _describe_machine(machine: Machine) -> str:
    cores = count(machine.cpus, "core")
    description = (
        f"{machine.engine} {machine.version}, {machine.arch}, {cores}, {format_size(machine.memory)} of memory"
    )
    if machine.unenforced:
        description += f"; the kernel does not enforce the limits on {listed(machine.unenforced)}"
        if set(machine.unenforced) - {"cpus"}:
            description += " (the harness stops a run that it sees go over its memory or pids)"
    return description


def _check_gpus(machines: list[Machine]) -> Check:
    """Check the first engine that works, since that is the one that runs would use."""
    if machines and machines[0].gpus:
        return Check("GPUs", "ok", f"{machines[0].engine} offers {count(len(machines[0].gpus), 'GPU')}")
    advice = "GPUs need Docker with the NVIDIA Container Toolkit. For a remote Docker, list its GPUs in REPRO_GPUS."
    return Check("GPUs", "note", f"none available, so runs that need CUDA are reported as untestable. {advice}")


def _check_server(sources: Sources, name: str, describe: Callable[[Sources], str], advice: str) -> Check:
    try:
        return Check(name, "ok", describe(sources))
    except HarnessError as error:
        return Check(name, "note", f"{error}. {advice}")


def _describe_index(sources: Sources) -> str:
    releases = sources.index.releases("packaging")
    if sources.index.offline:
        raise sources.index.offline
    description = f"{host(sources.web.config.index)} is reachable"
    files = [file for release in releases.values() for file in release.files]
    if files and not files[0].uploaded:
        description += "; it gives no upload dates, so every release is run with the latest dependencies"
    return description


def _describe_registry(sources: Sources) -> str:
    registry = sources.bases.registry
    if not registry:
        raise MachineError("REPRO_REGISTRY is none")
    registry.ping()
    base = registry.current("3.12", "x86_64")
    return f"{host(registry.url)} has {base.name}"


def _describe_conda(sources: Sources) -> str:
    call_with_short_timeout(sources.conda.url, sources.conda.ping)
    return f"{host(sources.conda.url)} is reachable"


def _describe_torch_index(sources: Sources) -> str:
    builds = sources.index.cpu_builds("torch")
    return f"offers {count(len(builds), 'CPU build')} of torch"


def _check_cache(sources: Sources) -> Check:
    used = eviction.estimate_usage(sources.cache)
    limit = eviction.effective_limit(sources.cache, sources.settings.cache_limit, used)
    return Check(
        "cache",
        "ok",
        f"uses {format_size(used)} of at most {format_size(limit)}; to change that, set REPRO_CACHE_LIMIT",
    )


def _check_disk(sources: Sources) -> Check:
    free = shutil.disk_usage(sources.cache.folder).free
    description = f"{format_size(free)} free in {sources.cache.folder}"
    if free >= _SPACE_FOR_TORCH:
        return Check("disk", "ok", description)
    advice = "Free some space with `repro prune`, or set REPRO_CACHE to a folder on another disk."
    return Check(
        "disk",
        "note",
        f"{description}; a bug that involves torch needs about {format_size(_SPACE_FOR_TORCH)}. {advice}",
    )


def _check_git() -> Check:
    if shutil.which("git"):
        return Check("git", "ok", "installed")
    return Check(
        "git", "note", "not installed; it is needed for git repositories and refs, as with --commits and --main"
    )


def _check_dask() -> Check:
    if importlib.util.find_spec("distributed"):
        return Check("Dask", "ok", "installed")
    return Check("Dask", "note", "not installed; only --scheduler needs it: pip install 'repro-harness[dask]'")
