"""Other ways to run a probe, to compare the harness with. Each gets the same Python and the same locked packages."""

import os
import shutil
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Self

from uv import find_uv_bin

from harness.base.host.disk import walk, write_atomically
from harness.base.model.lock import Base, Lock
from harness.containers.engines import archive
from harness.pipeline.preparation import make_plan, open_record_store, open_run_context
from harness.pipeline.session import Session
from harness.recipes import load_recipe
from harness.sources.clients import Sources

from .bench import ROOT, Command, Timed, log, timed, timed_in_parallel

RUNS = 3
_DOCKERFILE = """\
FROM {base}
RUN python -m ensurepip && python -m pip install --no-cache-dir --only-binary=:all: --no-index --find-links {url} {pins}
COPY probe.py /probe.py
"""
_DOCKER_ISOLATION_FLAGS = (
    "--rm --network=none --read-only --tmpfs=/tmp:size=64m,mode=1777 --cap-drop=ALL --security-opt=no-new-privileges "
    "--pids-limit=128 --memory=1g --cpus=1 --user=65532:65532 --hostname=box --add-host=box:127.0.0.1"
)


@dataclass(frozen=True)
class Probe:
    """A script that the other tools run as probe.py, and how to tell that it really ran."""

    script: str
    command: Callable[[int], list[str]]
    """Takes the launch's number, so that parallel launches can use different ports."""
    expected_output: str

    def check_output(self, output: str, *, launches: int) -> None:
        if output.count(self.expected_output) < launches:
            sys.exit(f"{self.expected_output!r} was not printed in each of {launches} launches:\n{output[-3000:]}")


TWO_RANK_PROBE = Probe(
    script=(ROOT / "recipes/int64_mean.py").read_text() + "\nint64_mean()\n",
    command=lambda number: ["torchrun", "--nproc_per_node=2", f"--master_port={29600 + number}", "probe.py"],
    expected_output="can't be cast to the desired output type Long",
)


def _pins(lock: Lock) -> list[str]:
    return [f"{name}=={version}" for name, version in lock.versions.items()]


def _install_python(base: Base, sources: Sources, prefix: Path) -> Path:
    """Install the Python of a base image on the host, and return its executable."""
    packages = [package for package in base.packages if not package.filename.startswith(("sysroot", "kernel"))]
    if not packages:
        packages = list(sources.bases.sources["conda-forge"].current(base.minor, base.arch).packages)
    sources.conda.install(packages, base.arch, prefix, str(prefix))
    return prefix / "bin/python"


def _tox_ini(locks: Sequence[Lock], python: Path, probe: Probe) -> str:
    env_list = ",".join(f"v{index}" for index in range(len(locks)))
    lines = ["[tox]", "no_package = true", f"env_list = {env_list}"]
    for index, lock in enumerate(locks):
        lines += [f"[testenv:v{index}]", f"base_python = {python}", "parallel_show_output = true", "deps ="]
        lines += [f"  {pin}" for pin in _pins(lock)]
        lines.append("commands =")
        for run in range(RUNS):
            command = " ".join(probe.command(index * RUNS + run))
            # The dash makes tox ignore the exit status.
            lines.append(f"  - {command}")
    return "\n".join(lines) + "\n"


@dataclass
class Tox:
    """tox with tox-uv, set up with one environment for each lock. `Tox.install` makes one."""

    folder: Path
    probe: Probe
    env: dict[str, str]
    launches: int
    environment_size: int = 0
    """The bytes in one environment, before it has any bytecode."""

    @classmethod
    def install(cls, folder: Path, locks: Sequence[Lock], sources: Sources, probe: Probe) -> Self:
        """Install tox in a new folder, and let it download its wheels."""
        folder.mkdir()
        (folder / "probe.py").write_text(probe.script)
        python = _install_python(locks[0].base, sources, folder / "python")
        env = sources.web.environment() | {
            "UV_DEFAULT_INDEX": sources.web.config.index,
            "UV_CACHE_DIR": str(folder / "uv"),
            "UV_PYTHON_DOWNLOADS": "never",
        }
        uv = find_uv_bin()
        timed([uv, "venv", "--python", python, "tools"], folder, env)
        timed([uv, "pip", "install", "--python", "tools", "tox", "tox-uv"], folder, env)
        (folder / "tox.ini").write_text(_tox_ini(locks, python, probe))

        tox = cls(folder, probe, env, launches=len(locks) * RUNS)
        log("Downloading tox's wheels.")
        tox._run("run", "--notest")
        last_environment = folder / ".tox" / f"v{len(locks) - 1}"
        tox.environment_size = sum(status.st_size for _, status in walk(last_environment))
        return tox

    def _run(self, *arguments: str) -> Timed:
        return timed([self.folder / "tools/bin/tox", *arguments], self.folder, self.env)

    def _time_probes(self, subcommand: str) -> float:
        result = self._run(subcommand)
        self.probe.check_output(result.output, launches=self.launches)
        return result.seconds

    def time_cold_and_warm(self, subcommand: str) -> tuple[float, float]:
        """Time a tox command without any environments, and then again."""
        shutil.rmtree(self.folder / ".tox")
        os.sync()
        cold = self._time_probes(subcommand)
        warm = self._time_probes(subcommand)
        return cold, warm

    def time_bare_launches(self, *, workers: int) -> float:
        """Time only the launches, without tox, in the environments that it left with their bytecode."""
        tasks = []
        for number in range(self.launches):
            program, *arguments = self.probe.command(number)
            command: Command = [self.folder / f".tox/v{number // RUNS}/bin/{program}", *arguments]
            tasks.append(partial(timed, command, self.folder, check=False))
        result = timed_in_parallel(tasks, workers=workers)
        self.probe.check_output(result.output, launches=self.launches)
        return result.seconds


class _QuietFileHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def _time_build_and_runs(build_context: Path, image: str) -> float:
    build = timed(["docker", "build", "--network=host", "--tag", image, build_context])
    command = ["docker", "run", *_DOCKER_ISOLATION_FLAGS.split(), image, *TWO_RANK_PROBE.command(0)]
    runs = timed_in_parallel([partial(timed, command, check=False)] * RUNS, workers=1)
    TWO_RANK_PROBE.check_output(runs.output, launches=RUNS)
    return build.seconds + runs.seconds


def time_dockerfile(folder: Path, lock: Lock, sources: Sources) -> float:
    """Time one release: build a whole image with `pip install`, and run it three times. Wheels come from loopback."""
    base_image = f"repro-by-hand-{os.getpid()}:base"
    image = f"repro-by-hand-{os.getpid()}:cell"
    wheels = folder / "wheels"
    build_context = folder / "context"
    wheels.mkdir(parents=True)
    build_context.mkdir()
    for wheel in lock.wheels:
        sources.store.fetch(wheel, wheels)
    write_atomically(folder / "base.tar", archive.stream(sources.bases.files(lock.base)))
    timed(["docker", "import", "--change", "ENV PATH=/usr/local/bin:/usr/bin:/bin", folder / "base.tar", base_image])

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietFileHandler, directory=str(wheels))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        dockerfile = _DOCKERFILE.format(base=base_image, url=url, pins=" ".join(_pins(lock)))
        (build_context / "Dockerfile").write_text(dockerfile)
        (build_context / "probe.py").write_text(TWO_RANK_PROBE.script)
        os.sync()
        try:
            return _time_build_and_runs(build_context, image)
        finally:
            server.shutdown()
            timed(["docker", "rmi", image, base_image], check=False)
            shutil.rmtree(folder)


def lock_and_download(session: Session, recipe_file: Path) -> list[Lock]:
    """Lock each cell of a recipe and fill the cache with its files, so that no timed step downloads."""
    recipe = load_recipe(recipe_file)
    plan = make_plan(session, recipe)
    record_store = open_record_store(session.folder_of(recipe), recipe)
    run_context = open_run_context(session, plan, record_store)
    locks = [run_context.locks.lock(cell) for cell in plan.cells]
    for lock in locks:
        session.sources.bases.files(lock.base)
        for wheel in lock.wheels:
            session.sources.store.unpacked(wheel)
    return locks
