"""Run the project's command on a set of wheels, in the same sandbox as a probe."""

import json
import math
import os
import posixpath
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from harness.base.errors import MachineError
from harness.base.host.disk import write_atomically
from harness.base.model.observation import Run
from harness.base.model.sandbox import Sandbox
from harness.base.model.trial import Probe, Trial
from harness.base.model.values import digest, from_json, to_json, value
from harness.containers.executors.job import Job, command_step
from harness.inside.events import WORK
from harness.pipeline.session import Session
from harness.recipes import plan
from harness.upgrades.project.project import Project
from harness.upgrades.search.interfaces import Wheels
from harness.upgrades.search.results import SuiteResult, without_parameters

from .observed import mark_excluded_files, parse_events, suite_result
from .secrets import Secrets
from .settings import RunSettings
from .wheels import WheelResolver

_STARTUP_SECONDS = 300
# The command starts its own ranks. It gets this many GPUs, unless CUDA_VISIBLE_DEVICES lists another number.
_SIMULATED_GPUS = 2


@value
class _StoredRuns:
    results: list[SuiteResult]


class _Observation(NamedTuple):
    run: Run
    attachment: str
    """The lines of JSON that our watchers wrote during the run."""


def _test_functions(tests: Collection[str] | None) -> list[str] | None:
    if tests is None:
        return None
    return sorted({without_parameters(test) for test in tests})


def _read_stored_results(path: Path) -> list[SuiteResult]:
    try:
        return from_json(_StoredRuns, path.read_bytes()).results
    except (OSError, ValueError):
        return []


def _parse_answer(answer: bytes) -> _Observation:
    try:
        return _Observation(from_json(Run, answer), json.loads(answer)["attachment"] or "")
    except ValueError:
        raise MachineError("a container's report could not be read") from None


class ContainerSuite:
    """The `Suite` that runs the tests in containers.

    Results are kept on disk until `discard_results`, so that a search which was killed can go on where it stopped.
    """

    def __init__(self, session: Session, project: Project, resolver: WheelResolver, settings: RunSettings) -> None:
        self._executor = session.executor
        self._project = project
        self._resolver = resolver
        self._settings = settings
        self.secrets = Secrets(settings.env, project.files)
        key = digest(project.files.digest, project.folder, project.command.words, settings)
        self._results_folder = session.cache.path("upgrades", f"runs-{key[:16]}")

    def results(self, wheels: Wheels, tests: Collection[str] | None, runs: int) -> list[SuiteResult]:
        lock = self._resolver.lock_of(wheels.values())
        path = self._results_folder / f"{lock.id}-{digest(_test_functions(tests))[:16]}.json"
        results = _read_stored_results(path)
        if len(results) >= runs:
            return results
        program = self._project.command.words[0]
        for run, attachment in self._run_tests(wheels, tests, runs=runs - len(results)):
            result = suite_result(run, attachment, self.secrets, program=program, timeout=self._settings.timeout)
            results.append(mark_excluded_files(result, self._is_excluded))
        write_atomically(path, to_json(_StoredRuns(results=results)))
        return results

    def warnings(self, wheels: Wheels, tests: Collection[str] | None) -> list[tuple[str, str]]:
        (observation,) = self._run_tests(wheels, tests, watch_warnings=True)
        events = parse_events(observation.attachment, self.secrets)
        return [(event.test, event.text) for event in events if event.kind == "warning"]

    def record_calls(self, files: Sequence[str], wheels: Wheels, tests: Collection[str] | None) -> str:
        """Run the tests once, and return what inside/watchers/calls.py wrote about the calls into these files."""
        (observation,) = self._run_tests(wheels, tests, watch_calls_into=files)
        return observation.attachment

    def run_script(self, wheels: Wheels, script: str) -> Run:
        """Run a script by itself, without any of the project's files."""
        job = Job(steps=(), files={"script.py": script.encode()})
        trial = self._trial(".", ["python", "script.py"])
        (observation,) = self._run(wheels, trial, job, watchers={}, runs=1)
        return observation.run

    def discard_results(self) -> None:
        shutil.rmtree(self._results_folder, ignore_errors=True)

    def _is_excluded(self, path: str) -> bool:
        """Say whether a path in the container names a file that the project has, and its snapshot does not."""
        project = self._project
        name = posixpath.relpath(posixpath.join(WORK, project.folder, path), WORK)
        return not name.startswith("..") and name not in project.files and os.path.isfile(project.root / name)

    def _run_tests(
        self,
        wheels: Wheels,
        tests: Collection[str] | None,
        *,
        runs: int = 1,
        watch_warnings: bool = False,
        watch_calls_into: Sequence[str] = (),
    ) -> list[_Observation]:
        project = self._project
        job = Job(steps=(), files=self._resolver.local.generated, archive=project.files.archive)
        trial = self._trial(project.folder, project.command.words)
        watcher = {"selected": _test_functions(tests), "warnings": watch_warnings, "calls_into": list(watch_calls_into)}
        return self._run(wheels, trial, job, watchers={"tests": watcher}, runs=runs)

    def _trial(self, folder: str, words: Sequence[str]) -> Trial:
        return Trial(
            probe=Probe(file=folder, kind="command"),
            args=tuple(words),
            launcher="python",
            timeout=self._settings.timeout,
            startup_timeout=_STARTUP_SECONDS,
        )

    def _sandbox_for(self, job: Job) -> Sandbox:
        """Return the user's limits, with room for the job's files, which are kept in memory."""
        sandbox = plan.sandbox_within(self._settings.limits, servers=len(self._settings.services))
        size = sum(len(content) for content in job.files.values())
        if isinstance(job.archive, Path):
            size += job.archive.stat().st_size
        return replace(sandbox, tmp=sandbox.tmp + 2 * size, memory=sandbox.memory + 2 * size)

    def _run(
        self, wheels: Wheels, trial: Trial, job: Job, *, watchers: Mapping[str, Any], runs: int
    ) -> list[_Observation]:
        """Run a trial among the job's files. `watchers` is added to the request that the container gets."""
        lock = self._resolver.lock_of(wheels.values())
        sandbox = self._sandbox_for(job)
        # Otherwise `pytest -n auto` would count all cores of the machine.
        workers = {"PYTEST_XDIST_AUTO_NUM_WORKERS": str(math.ceil(sandbox.cpus))}
        trial = replace(trial, env={**workers, **self._settings.env})
        services = plan.service_launches(self._settings.services)
        simulated_gpus = _SIMULATED_GPUS if self._settings.variant == "cuda-sim" else 0
        step = command_step(trial, lock, sandbox, services, simulated_gpus=simulated_gpus)
        step = replace(step, request={**step.request, **watchers})
        self._executor.announce([lock])
        job = replace(job, steps=(step,) * runs, wheels=self._resolver.wheel_files(lock), cell=lock.id)
        return [_parse_answer(answer) for answer in self._executor.run(job).answers]
