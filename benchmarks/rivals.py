"""The other ways to run a probe. Each gets the harness's Python and the packages of its locks."""

import os
import shutil
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from uv import find_uv_bin

from harness.base.host.disk import walk, write_atomically
from harness.base.model.lock import Lock
from harness.containers.engines import archive
from harness.pipeline.preparation import make_plan, open_record_store, open_run_context
from harness.pipeline.session import Session
from harness.recipes import load_recipe
from harness.sources.clients import Sources

from .bench import ROOT, Timed, Words, say, timed, together

RUNS = 3
_BY_HAND = """\
FROM {base}
RUN python -m ensurepip && python -m pip install --no-cache-dir --only-binary=:all: --no-index --find-links {url} {pins}
COPY probe.py /probe.py
"""
_CONFINED = (
    "--rm --network=none --read-only --tmpfs=/tmp:size=64m,mode=1777 --cap-drop=ALL --security-opt=no-new-privileges "
    "--pids-limit=128 --memory=1g --cpus=1 --user=65532:65532 --hostname=box --add-host=box:127.0.0.1"
)


@dataclass(frozen=True)
class Probe:
    script: str
    launch: Callable[[int], list[str]]
    """The command for the launch with that number."""
    prints: str

    def checked(self, done: Timed, launches: int) -> Timed:
        if done.output.count(self.prints) < launches:
            sys.exit(f"a rival did not print {self.prints!r} in each of {launches} launches:\n{done.output[-3000:]}")
        return done


TWO_RANKS = Probe(
    (ROOT / "recipes/int64_mean.py").read_text() + "\nint64_mean()\n",
    lambda number: ["torchrun", "--nproc_per_node=2", f"--master_port={29600 + number}", "probe.py"],
    "can't be cast to the desired output type Long",
)


def _pins(lock: Lock) -> list[str]:
    return [f"{name}=={version}" for name, version in lock.versions.items()]


class Tox:
    def __init__(self, folder: Path, locks: Sequence[Lock], sources: Sources, probe: Probe) -> None:
        self._probe = probe
        self._folder, self._count, base = folder, len(locks), locks[0].base
        folder.mkdir()
        (folder / "probe.py").write_text(probe.script)
        python = [package for package in base.packages if not package.filename.startswith(("sysroot", "kernel"))]
        python = python or list(sources.bases.sources["conda-forge"].current(base.minor, base.arch).packages)
        sources.conda.install(python, base.arch, folder / "python", str(folder / "python"))
        self._env = sources.web.environment() | {
            "UV_DEFAULT_INDEX": sources.web.config.index,
            "UV_CACHE_DIR": str(folder / "uv"),
            "UV_PYTHON_DOWNLOADS": "never",
        }
        uv, interpreter = find_uv_bin(), folder / "python/bin/python"
        timed([uv, "venv", "--python", interpreter, "tools"], folder, self._env)
        timed([uv, "pip", "install", "--python", "tools", "tox", "tox-uv"], folder, self._env)
        lines = ["[tox]", "no_package = true", "env_list = " + ",".join(f"v{place}" for place in range(len(locks)))]
        for place, lock in enumerate(locks):
            lines += [f"[testenv:v{place}]", f"base_python = {interpreter}", "parallel_show_output = true"]
            lines += ["deps =", *(f"  {pin}" for pin in _pins(lock))]
            lines += ["commands =", *(f"  - {' '.join(probe.launch(place * RUNS + run))}" for run in range(RUNS))]
        (folder / "tox.ini").write_text("\n".join(lines) + "\n")
        say("Downloading tox's wheels.")
        self._tox("run", "--notest")
        self.environment_size = sum(one.st_size for _, one in walk(folder / ".tox" / f"v{len(locks) - 1}"))

    def _tox(self, *words: str) -> Timed:
        return timed([self._folder / "tools/bin/tox", *words], self._folder, self._env)

    def cold_and_warm(self, command: str) -> tuple[float, float]:
        shutil.rmtree(self._folder / ".tox")
        os.sync()
        cold, warm = (self._probe.checked(self._tox(command), self._count * RUNS).seconds for _ in range(2))
        return cold, warm

    def floor(self, at_once: int) -> float:
        """The launches alone, in the environments that tox left with their bytecode."""
        launches: list[Words] = [
            [self._folder / f".tox/v{number // RUNS}/bin/{program}", *words]
            for number, (program, *words) in enumerate(map(self._probe.launch, range(self._count * RUNS)))
        ]
        tasks = [partial(timed, words, self._folder, check=False) for words in launches]
        return self._probe.checked(together(tasks, at_once), len(tasks)).seconds


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def by_hand(folder: Path, lock: Lock, sources: Sources) -> float:
    """One version: a whole image by `pip install`, then three `docker run`s. The wheels come from loopback."""
    base, image = f"repro-by-hand-{os.getpid()}:base", f"repro-by-hand-{os.getpid()}:cell"
    for part in ("wheels", "context"):
        (folder / part).mkdir(parents=True)
    for wheel in lock.wheels:
        sources.store.fetch(wheel, folder / "wheels")
    path = "ENV PATH=/usr/local/bin:/usr/bin:/bin"
    write_atomically(folder / "base.tar", archive.stream(sources.bases.files(lock.base)))
    timed(["docker", "import", "--change", path, folder / "base.tar", base])
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=str(folder / "wheels"))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        (folder / "context/Dockerfile").write_text(_BY_HAND.format(base=base, url=url, pins=" ".join(_pins(lock))))
        (folder / "context/probe.py").write_text(TWO_RANKS.script)
        os.sync()
        try:
            build = timed(["docker", "build", "--network=host", "--tag", image, folder / "context"])
            run = ["docker", "run", *_CONFINED.split(), image, *TWO_RANKS.launch(0)]
            return (
                build.seconds + TWO_RANKS.checked(together([partial(timed, run, check=False)] * RUNS, 1), RUNS).seconds
            )
        finally:
            server.shutdown()
            timed(["docker", "rmi", image, base], check=False)
            shutil.rmtree(folder)


def downloaded(session: Session, recipe: Path) -> list[Lock]:
    loaded = load_recipe(recipe)
    plan = make_plan(session, loaded)
    run_context = open_run_context(session, plan, open_record_store(session.folder_of(loaded), loaded))
    locks = [run_context.locks.lock(cell) for cell in plan.cells]
    for lock in locks:
        session.sources.bases.files(lock.base)
        for wheel in lock.wheels:
            session.sources.store.unpacked(wheel)
    return locks
