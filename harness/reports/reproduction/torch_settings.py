"""Settings for a program that uses torch: which torch, which GPUs, how many ranks, and stand-ins for large models."""

import re
from collections.abc import Iterator
from dataclasses import replace

from packaging.version import Version

from harness.base.errors import Untestable
from harness.base.model.cell import SIMULATED_GPUS
from harness.base.model.lock import OLDEST_SIMULATED_TORCH
from harness.recipes.normalise import without_extras
from harness.reports.parsing import gpu_code
from harness.reports.parsing.declined import other_platform
from harness.reports.parsing.versions import listed_versions

from .context import ReportContext
from .probe_runner import ProbeRunner, Program
from .table import Revision

_OWN_RANKS = 2
_MORE_RANKS = (4, 8)
# Without this variable or a GPU, accelerate runs each of torchrun's ranks alone.
_USE_CPU = "ACCELERATE_USE_CPU"
_ACCELERATE_USERS = frozenset(("accelerate", "transformers", "trl"))
# Lightning refuses to start with fewer GPUs than its `devices` asks for.
_DEVICES_IN_CODE = re.compile(r"\b(?:devices|nprocs|world_size|num_processes)\s*=\s*([2-8])\b")


def _with_settings(program: Program, **settings: object) -> Program:
    return replace(program, settings=replace(program.settings, **settings))  # type: ignore[arg-type]


def _ranks_of(program: Program) -> int:
    return max((int(launcher.partition(":")[2] or 1) for launcher in program.settings.launcher), default=1)


def _on_gpus(probe_runner: ProbeRunner, program: Program) -> Program:
    """Run a program on this machine's GPUs if it has enough, and otherwise on simulated ones."""
    has_enough = probe_runner.has_gpus(_ranks_of(program))
    # A container gets one real GPU for each rank of its launcher.
    if has_enough and not gpu_code.starts_its_own_ranks(program.interpretation):
        return _with_settings(program, variant="cuda")
    return _with_simulated_gpus(program)


def _with_simulated_gpus(program: Program) -> Program:
    env = dict(program.settings.env)
    if _ranks_of(program) == 1 and gpu_code.starts_its_own_ranks(program.interpretation):
        count = max(map(int, _DEVICES_IN_CODE.findall(program.interpretation.source)), default=_OWN_RANKS)
        env.setdefault("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count))))
    return _with_settings(program, variant="cuda-sim", env=env)


def _with_variant(probe_runner: ProbeRunner, program: Program) -> Program:
    if program.settings.variant == "cuda-sim":
        return _with_simulated_gpus(program)
    interpretation = program.interpretation
    if not program.settings.variant and (interpretation.needs_gpus or gpu_code.needs_torch_gpus(interpretation)):
        return _on_gpus(probe_runner, program)
    has_torchrun = any(launcher.startswith("torchrun:") for launcher in program.settings.launcher)
    uses_accelerate = not _ACCELERATE_USERS.isdisjoint(interpretation.imports)
    if program.settings.variant != "cuda" and has_torchrun and _ranks_of(program) > 1 and uses_accelerate:
        return _with_settings(program, env={_USE_CPU: "true", **program.settings.env})
    return program


def _with_torch(program: Program, version: str) -> Program:
    return _with_settings(program, pins={**program.settings.pins, "torch": version})


def _is_torch_chosen_by_user(context: ReportContext) -> bool:
    flags = context.flags
    is_named = any(re.match(r"(?i)torch\b(?!-)", line) for line in (*flags.packages, *flags.pins))
    return context.subject == "torch" or is_named or "torch" in flags.frozen_versions or bool(flags.as_of)


def _reporters_torch(context: ReportContext) -> Version | None:
    listed = listed_versions(context.parsed.main_text)
    version = listed.get("torch") or listed.get("pytorch")
    if version and Version(version) in context.lookup("torch"):
        return Version(version)
    return None


def _can_install(probe_runner: ProbeRunner, program: Program, revision: Version) -> bool:
    """Say whether a program's packages can be installed with this release, and with the newest."""
    start = probe_runner.cell(program.draft, revision, program.series)
    newest = probe_runner.runner(program.draft).plan.cells[-1].version
    try:
        for cell in (start, start.at(newest)):
            probe_runner.lock(program, cell)
    except Untestable:
        return False
    return True


def _installs_torch(probe_runner: ProbeRunner, program: Program, revision: Version) -> bool:
    """Say whether a program gets torch, which may be only a dependency of what it imports."""
    if program.settings.variant in ("cuda", "cuda-sim") or "torch" in map(without_extras, program.settings.pins):
        return True
    return "torch" in probe_runner.installed_packages(program, revision)


def _with_one_torch(context: ReportContext, probe_runner: ProbeRunner, program: Program, revision: Revision) -> Program:
    """Give all releases the same torch: one that is in the cache, or else the reporter's, or else the newest."""
    if _is_torch_chosen_by_user(context) or not isinstance(revision, Version):
        return program
    if not _installs_torch(probe_runner, program, revision):
        return program
    final_releases = [version for version in context.lookup("torch") if not version.is_prerelease]
    candidates = [*probe_runner.cached_versions("torch"), _reporters_torch(context), max(final_releases, default=None)]
    for version in dict.fromkeys(candidates):
        if not version or (program.settings.variant == "cuda-sim" and version < OLDEST_SIMULATED_TORCH):
            continue
        pinned = _with_torch(program, str(version))
        if _can_install(probe_runner, pinned, revision):
            return pinned
    return program


def with_stand_ins(context: ReportContext, probe_runner: ProbeRunner, program: Program) -> Program:
    """Use a stand-in for each model that the user names, and for each that is too large."""
    inputs = []
    for keys in program.settings.inputs:
        name = str(keys.get("hub", ""))
        if name in context.flags.like_by_stand_in:
            like = context.flags.like_by_stand_in[name]
            keys = {**keys, "tiny": True} | ({"like": like} if like else {})
        elif name and not keys.get("tiny") and probe_runner.is_too_large(name):
            keys = {**keys, "tiny": True}
        inputs.append(keys)
    program = _with_settings(program, inputs=tuple(inputs))
    if any(keys.get("tiny") for keys in inputs):
        return program.with_pins({"transformers": "*", "torch": "*"})
    return program


def with_torch_settings(
    context: ReportContext, probe_runner: ProbeRunner, program: Program, revision: Revision
) -> Program:
    """Choose a program's GPUs, stand-ins and torch. A program that gets no torch is returned as it is."""
    if gpu_code.uses_torch(program.interpretation):
        program = with_stand_ins(context, probe_runner, _with_variant(probe_runner, program))
    return _with_one_torch(context, probe_runner, program, revision)


def other_torch_settings(
    context: ReportContext, probe_runner: ProbeRunner, program: Program
) -> Iterator[tuple[Program, str]]:
    """Yield what else to try if the bug has not shown, each with words for what is different."""
    pin = program.settings.pins.get("torch", "*")
    if not gpu_code.uses_torch(program.interpretation) and pin == "*":
        return
    if not program.settings.variant and other_platform(context.parsed, among=["a GPU"]):
        env = {name: value for name, value in program.settings.env.items() if name != _USE_CPU}
        program = _on_gpus(probe_runner, _with_settings(program, env=env))
        yield program, "GPUs" if program.settings.variant == "cuda" else SIMULATED_GPUS

    if not context.flags.launcher:
        launcher = program.interpretation.launcher.partition(":")[0]
        reported = min(program.interpretation.reported_ranks, _MORE_RANKS[-1])
        for ranks in sorted({min(count, reported) for count in _MORE_RANKS}):
            if ranks > _ranks_of(program):
                yield _with_settings(program, launcher=(f"{launcher}:{ranks}",)), f"{ranks} ranks"

    if not _is_torch_chosen_by_user(context) and pin != "*":
        reporters = _reporters_torch(context)
        if not reporters:
            yield _with_torch(program, "*"), "the torch of its release date"
        elif reporters != Version(pin):
            yield _with_torch(program, str(reporters)), f"the reporter's torch {reporters}"
