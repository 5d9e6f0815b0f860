"""What every benchmark uses: a scratch folder with its own cache, ways to time commands, and the rows of the table."""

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
Command = Sequence[str | Path]


@dataclass(frozen=True)
class Timed:
    """A finished command, with how long it took."""

    seconds: float
    output: str
    """stdout and stderr together."""
    peak_memory: int = 0
    """In bytes."""


@dataclass(frozen=True)
class Row:
    """One row of the printed table."""

    label: str
    measured: str


def ratio_row(label: str, ours: float, theirs: float) -> Row:
    return Row(label, f"{ours / theirs:.2f}")


def seconds_row(label: str, seconds: float) -> Row:
    return Row(label, f"{seconds:.1f} s")


def memory_row(label: str, command: Timed) -> Row:
    return Row(label, f"{command.peak_memory / 1e6:.0f} MB")


def log(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _poll_peak_memory(pid: int) -> int:
    """Read a process's peak memory until it ends.

    `wait4` cannot be used: a child inherits our own peak, so its figure is never below that.
    """
    peak = 0
    with suppress(OSError):
        while True:
            kibibytes = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
            if not kibibytes:
                break
            peak = int(kibibytes[1]) * 1024
            time.sleep(0.05)
    return peak


def timed(
    command: Command, cwd: Path | None = None, env: Mapping[str, str] | None = None, *, check: bool = True
) -> Timed:
    """Run a command. With `check`, its failure ends the benchmark."""
    with tempfile.TemporaryFile() as output_file:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output_file, stderr=output_file, cwd=cwd, env=env)
        peak_memory = in_background(lambda: _poll_peak_memory(process.pid))
        status = process.wait()
        seconds = time.perf_counter() - start
        output_file.seek(0)
        output = output_file.read().decode(errors="replace")
    if check and status != 0:
        sys.exit(f"{command} failed:\n{output[-3000:]}")
    return Timed(seconds, output, peak_memory.result())


def timed_in_parallel(tasks: Sequence[Callable[[], Timed]], *, workers: int) -> Timed:
    """Run the tasks on that many threads, and return the total time with their joined output."""
    start = time.perf_counter()
    with ThreadPoolExecutor(workers) as pool:
        outputs = list(pool.map(lambda task: task().output, tasks))
    return Timed(time.perf_counter() - start, "".join(outputs))


def numbered(count: int) -> list[str]:
    """Return values for an environment variable, to multiply a recipe's cells by `count`."""
    return [str(number) for number in range(count)]


def _start_engine(name: str, stack: ExitStack) -> str:
    """Start a separate container engine, which stops when its stdin closes. Returns its DOCKER_HOST."""
    command: Command = [ROOT / ".ci/with-engine", name, "sh", "-c", "echo $DOCKER_HOST; cat"]
    process = stack.enter_context(subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True))
    assert process.stdout
    return process.stdout.readline().strip()


class BenchmarkContext:
    """The scratch folder that the benchmarks share, and ways to run the harness in it.

    A benchmark writes a recipe, and times it on each engine:

        recipe = context.write_recipe("demo", "import click", matrix={"click": "*"}, symptom={"raises": "OSError"})
        for engine in context.engines():
            yield seconds_row(engine, context.matrix(recipe, "not-reproduced").seconds)
    """

    def __init__(self, folder: Path, engines: Sequence[str]) -> None:
        self.folder = folder
        self.results = folder / "results"
        self._engines = engines

    def engines(self) -> Iterator[str]:
        """Yield each engine's name. Until the next is asked for, the harness uses that engine, with no image built."""
        for name in self._engines:
            with ExitStack() as stack:
                settings = {"REPRO_ENGINE": "docker"}
                if name == "bubblewrap":
                    settings["REPRO_ENGINE"] = "bubblewrap"
                elif name != "docker":
                    settings["DOCKER_HOST"] = _start_engine(name, stack)
                stack.enter_context(patch.dict(os.environ, settings))
                self._remove_images()
                yield name
                self._remove_images()

    def _remove_images(self) -> None:
        """Remove images, bytecode and unpacked root folders, but keep the downloads."""
        cache = Cache(self.folder / "cache", Stop())
        if os.environ.get("REPRO_ENGINE") != "bubblewrap":
            store = ImageStore(Daemon(()), cache, Stop())
            store.remove(store.removable_sizes(everything=False))
        for entry in entries(cache, ["bytecode", "roots"]):
            discard(cache, entry)
        os.sync()

    def write_recipe(self, name: str, probe_source: str, **keys: Any) -> Path:
        (self.folder / f"{name}.py").write_text(probe_source)
        path = self.folder / f"{name}.yaml"
        path.write_text(yaml.safe_dump({"probe": f"{name}.py", **keys}))
        return path

    def repro(self, *arguments: str | Path) -> Timed:
        return timed([sys.executable, "-m", "harness", *arguments], self.folder)

    def matrix(self, recipe: Path, verdict: str, *flags: str) -> Timed:
        """Time `repro matrix`. The benchmark ends unless every cell has this verdict."""
        return self.repro("matrix", recipe, "--expect", verdict, *flags)

    def recorded_cells(self, name: str) -> list[dict[str, Any]]:
        record = json.loads((self.results / name / "results.json").read_text())
        cells: list[dict[str, Any]] = record["cells"]
        return cells

    def base_python(self) -> Path:
        """Return the Python 3.12 of a base image that the harness has unpacked, so that another tool can use it too."""
        return next((self.folder / "cache/roots").glob("base-*/files/usr/local/bin/python3.12"))
