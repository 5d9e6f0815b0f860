"""A scratch folder with a cache and an image name of its own, and ways to time things in it."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import Any
from unittest.mock import patch

import yaml

from harness.base.host.cache import Cache
from harness.base.host.eviction import discard, entries
from harness.base.host.threads import Stop, in_background
from harness.containers.engines.daemon import Daemon
from harness.containers.engines.image_store import ImageStore

ROOT = Path(__file__).parent.parent
Words = Sequence[str | Path]


@dataclass(frozen=True)
class Timed:
    seconds: float
    output: str
    memory: int = 0


@dataclass(frozen=True)
class Row:
    what: str
    measured: str


def ratio(what: str, ours: float, theirs: float) -> Row:
    return Row(what, f"{ours / theirs:.2f}")


def took(what: str, seconds: float) -> Row:
    return Row(what, f"{seconds:.1f} s")


def _peak_memory(pid: int) -> int:
    """Read while the process runs: what `wait4` gives is never below our own peak, which a child inherits."""
    peak = 0
    with suppress(OSError):
        while found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            peak = int(found[1]) * 1024
            time.sleep(0.05)
    return peak


def timed(words: Words, cwd: Path | None = None, env: Mapping[str, str] | None = None, *, check: bool = True) -> Timed:
    with tempfile.TemporaryFile() as log:
        began = time.perf_counter()
        process = subprocess.Popen(words, stdout=log, stderr=log, cwd=cwd, env=env)
        memory = in_background(lambda: _peak_memory(process.pid))
        status = process.wait()
        seconds = time.perf_counter() - began
        log.seek(0)
        output = log.read().decode(errors="replace")
    if check and status:
        sys.exit(f"{words} failed:\n{output[-3000:]}")
    return Timed(seconds, output, memory.result())


def together(tasks: Sequence[Callable[[], Timed]], at_once: int) -> Timed:
    began = time.perf_counter()
    with ThreadPoolExecutor(at_once) as pool:
        outputs = [done.output for done in pool.map(lambda task: task(), tasks)]
    return Timed(time.perf_counter() - began, "".join(outputs))


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Bench:
    def __init__(self, folder: Path, engines: Sequence[str]) -> None:
        self._engines = engines
        self.folder, self.results = folder, folder / "results"

    def engines(self) -> Iterator[str]:
        """Each engine's name. Until the next is asked for, the harness uses it, and has built nothing on it yet."""
        for name in self._engines:
            with ExitStack() as stack:
                settings = {"REPRO_ENGINE": "bubblewrap" if name == "bubblewrap" else "docker"}
                if name not in ("docker", "bubblewrap"):
                    words: Words = [ROOT / ".ci/with-engine", name, "sh", "-c", "echo $DOCKER_HOST; cat"]
                    daemon = stack.enter_context(subprocess.Popen(words, stdin=PIPE, stdout=PIPE, text=True))
                    settings["DOCKER_HOST"] = daemon.stdout.readline().strip() if daemon.stdout else ""
                stack.enter_context(patch.dict(os.environ, settings))
                self.forget_images()
                yield name
                self.forget_images()

    def forget_images(self) -> None:
        """What was downloaded stays."""
        cache = Cache(self.folder / "cache", Stop())
        if os.environ.get("REPRO_ENGINE") != "bubblewrap":
            store = ImageStore(Daemon(()), cache, Stop())
            store.remove(store.stored(everything=False))
        for entry in entries(cache, ["bytecode", "roots"]):
            discard(cache, entry)
        os.sync()

    def recipe(self, name: str, source: str, **keys: Any) -> Path:
        (self.folder / f"{name}.py").write_text(source)
        path = self.folder / f"{name}.yaml"
        path.write_text(yaml.safe_dump({"probe": f"{name}.py", **keys}))
        return path

    def repro(self, *words: str | Path) -> Timed:
        return timed([sys.executable, "-m", "harness", *words], self.folder)

    def cells(self, name: str) -> list[dict[str, Any]]:
        cells: list[dict[str, Any]] = json.loads((self.results / name / "results.json").read_text())["cells"]
        return cells

    def matrix(self, recipe: Path, verdict: str, *flags: str) -> Timed:
        """A time counts only with the right verdicts."""
        return self.repro("matrix", recipe, "--expect", verdict, *flags)
