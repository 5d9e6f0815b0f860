"""Test doubles for the two interfaces behind which runs happen: what makes locks, and what runs jobs.

With them, everything from a report's text to its published state needs no engine, no uv and no base.
"""

import hashlib
import io
import json
import subprocess
import sys
import tempfile
import zipfile
from functools import cache
from pathlib import Path

from packaging.requirements import Requirement

from harness.base.errors import Untestable
from harness.base.model.lock import Base, Lock, Wheel
from harness.base.model.sandbox import Machine
from harness.base.model.values import digest
from harness.containers.executors.job import JobResult

MACHINE = Machine(engine="double", version="1", arch="x86_64", kernel="6.1", cpus=2, memory=1 << 30)


class FakeLocker:
    """Takes the newest release that each requirement allows, and none of their dependencies."""

    def __init__(self, releases):
        self._releases = releases

    def _wheel(self, requirement):
        known = self._releases(requirement.name)
        allowed = list(requirement.specifier.filter(known))
        if not allowed:
            raise Untestable("no-release", f"there is no {requirement}")
        release = known[max(allowed)]
        file = release.files[0]
        return Wheel(name=requirement.name, version=release.version, filename=file.filename, sha256=file.sha256)

    def lock(self, request):
        wheels = tuple(self._wheel(Requirement(line)) for line in request.requirements)
        base = Base(kind="registry", python=f"{request.python}.0", arch="x86_64", digest="sha256:" + "0" * 64, size=0)
        day = "2024-06-30T00:00:00Z"
        inputs = digest(request.requirements, request.python)[:12]
        return Lock(
            inputs=inputs, subject=wheels[0].name, resolved=day, cutoff=day, variant="cpu", wheels=wheels, base=base
        )

    def pythons_with(self, name, version, arch):
        return []


@cache
def _observed(request, files, wheels):
    """Run a probe once. The tests' packages do the same each time, so the result is kept."""
    with tempfile.TemporaryDirectory() as root:
        for content in wheels:
            zipfile.ZipFile(io.BytesIO(content)).extractall(f"{root}/site-packages")
        for name, content in files:
            Path(root, "work", name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, "work", name).write_bytes(content.replace(b"/tmp/", f"{root}/".encode()))
        command = [sys.executable, "-ISB", Path(__file__).with_name("fake_supervisor.py"), request]
        envelope = subprocess.run(command, cwd=f"{root}/work", capture_output=True, check=True, timeout=60).stdout
        return envelope.replace(str(Path(root).resolve()).encode(), b"")


class FakeExecutor:
    arch = "x86_64"
    capacity = 1

    def __init__(self, index):
        self._index = index

    def lacks_gpus(self, wanted):
        return "the double has no GPU"

    def announce(self, locks):
        pass

    def _answer(self, job, step):
        request = {key: step.request[key] for key in ("probe", "session", "clues", "env")}
        assert request["probe"]["kind"] == "script", "the double runs only Python scripts"
        wheels = tuple(self._index.files[wheel.filename] for wheel in step.lock.wheels)
        assert [hashlib.sha256(content).hexdigest() for content in wheels] == [
            wheel.sha256 for wheel in step.lock.wheels
        ]
        return _observed(json.dumps(request), tuple(job.files.items()), wheels)

    def run(self, job):
        answers = tuple(self._answer(job, step) for step in job.steps)
        return JobResult(machine=MACHINE, images=("none",) * len(answers), answers=answers)

    def close(self):
        pass
