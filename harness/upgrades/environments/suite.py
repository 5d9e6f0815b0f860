"""Run the project's command on a set of wheels, confined as any probe is."""

import json
import math
import os
import posixpath
import shutil
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.base.errors import MachineError
from harness.base.host.disk import write_atomically
from harness.base.model.observation import Run
from harness.base.model.trial import Probe, Trial
from harness.base.model.values import digest, from_json, to_json, value
from harness.containers.executors.job import Job, command_step
from harness.inside.events import WORK
from harness.pipeline.session import Session
from harness.recipes import plan
from harness.upgrades.project.project import Project
from harness.upgrades.search.interfaces import Wheels
from harness.upgrades.search.results import SuiteResult, function_of

from .observed import events_in, suite_result, with_withheld_files
from .secrets import Secrets
from .settings import RunSettings
from .wheels import WheelResolver

_STARTUP_SECONDS = 300


@value
class _StoredRuns:
    results: list[SuiteResult]


def _functions(tests: Collection[str] | None) -> list[str] | None:
    return None if tests is None else sorted(set(map(function_of, tests)))


class ContainerSuite:
    """The real `Suite` of the search. Results stay on disk until `finish`, so that a killed call can go on."""

    def __init__(self, session: Session, project: Project, resolver: WheelResolver, settings: RunSettings) -> None:
        self._executor = session.executor
        self._project = project
        self._resolver = resolver
        self._settings = settings
        self.secrets = Secrets(settings.env, project.files)
        key = digest(project.files.digest, project.folder, project.command.words, settings)
        self._journal = session.cache.path("upgrades", f"runs-{key[:16]}")

    def _answers(
        self, wheels: Wheels, trial: Trial, job: Job, request: Mapping[str, Any], runs: int
    ) -> list[tuple[Run, str]]:
        """Run a trial among the job's files. Return each run with what our watchers wrote in it."""
        lock = self._resolver.lock(wheels.values())
        sandbox = plan.sandbox_within(self._settings.limits, servers=len(self._settings.services))
        # The files lie in memory.
        size = sum(map(len, job.files.values())) + (job.archive.stat().st_size if isinstance(job.archive, Path) else 0)
        sandbox = replace(sandbox, tmp=sandbox.tmp + 2 * size, memory=sandbox.memory + 2 * size)
        # xdist would count the machine's cores.
        workers = {"PYTEST_XDIST_AUTO_NUM_WORKERS": str(math.ceil(sandbox.cpus))}
        trial = replace(trial, env={**workers, **self._settings.env})
        step = command_step(trial, lock, sandbox, plan.launches(self._settings.services))
        step = replace(step, request=step.request | dict(request))
        self._executor.announce([lock])
        job = replace(job, steps=(step,) * runs, wheels=self._resolver.wheel_files(lock), cell=lock.id)
        answers = self._executor.run(job).answers
        try:
            return [(from_json(Run, answer), json.loads(answer)["attachment"] or "") for answer in answers]
        except ValueError:
            raise MachineError("a container's report could not be read") from None

    def _trial(self, folder: str, words: Sequence[str]) -> Trial:
        probe = Probe(file=folder, kind="command")
        timeout = self._settings.timeout
        return Trial(
            probe=probe, args=tuple(words), launcher="python", timeout=timeout, startup_timeout=_STARTUP_SECONDS
        )

    def _run_tests(
        self, wheels: Wheels, tests: Collection[str] | None, runs: int = 1, **watched: object
    ) -> list[tuple[Run, str]]:
        project = self._project
        job = Job(steps=(), files=self._resolver.local.generated, archive=project.files.archive)
        wanted = {"selected": _functions(tests), "warnings": False, "calls_into": [], **watched}
        return self._answers(wheels, self._trial(project.folder, project.command.words), job, {"tests": wanted}, runs)

    def _is_withheld(self, path: str) -> bool:
        """Say whether a path of the container names a file that the project's folder has, and its copy does not."""
        project = self._project
        name = posixpath.relpath(posixpath.join(WORK, project.folder, path), WORK)
        return not name.startswith("..") and name not in project.files and os.path.isfile(project.root / name)

    def results(self, wheels: Wheels, tests: Collection[str] | None, runs: int) -> list[SuiteResult]:
        name = f"{self._resolver.lock(wheels.values()).id}-{digest(_functions(tests))[:16]}.json"
        known = []
        with suppress(OSError, ValueError):
            known = from_json(_StoredRuns, (self._journal / name).read_bytes()).results
        if len(known) >= runs:
            return known
        program = self._project.command.words[0]
        for run, attachment in self._run_tests(wheels, tests, runs - len(known)):
            result = suite_result(run, attachment, self.secrets, command=program, timeout=self._settings.timeout)
            known.append(with_withheld_files(result, self._is_withheld))
        write_atomically(self._journal / name, to_json(_StoredRuns(results=known)))
        return known

    def warnings(self, wheels: Wheels, tests: Collection[str] | None) -> list[tuple[str, str]]:
        ((_, attachment),) = self._run_tests(wheels, tests, warnings=True)
        return [(place, text) for event, place, text, _ in events_in(attachment, self.secrets) if event == "warning"]

    def calls_into(self, files: Sequence[str], wheels: Wheels, tests: Collection[str] | None) -> str:
        """Run the tests once, and return what inside/watchers/calls.py wrote of the calls into these files."""
        ((_, attachment),) = self._run_tests(wheels, tests, calls_into=files)
        return attachment

    def run_script(self, wheels: Wheels, script: str) -> Run:
        """Run a script by itself, with none of the project's files."""
        job = Job(steps=(), files={"script.py": script.encode()})
        ((run, _),) = self._answers(wheels, self._trial(".", ["python", "script.py"]), job, {}, 1)
        return run

    def finish(self) -> None:
        shutil.rmtree(self._journal, ignore_errors=True)
