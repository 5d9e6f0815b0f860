"""Find which of a year's upgrades broke a small web application, compared with a script that uses `uv pip sync`."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from subprocess import PIPE

from uv import find_uv_bin

from .bench import ROOT, BenchmarkContext, Row, ratio_row, seconds_row, timed

_REPEATS = 3
_BAD_PACKAGE = "tomlkit"
_FIRST_BAD_RELEASE = "0.15.0"


def _read_pins(path: Path) -> dict[str, str]:
    """Return each `name==version` line, by the package's name."""
    return {line.partition("==")[0]: line for line in path.read_text().splitlines() if line[:1].isalpha()}


def _time_bisect_script(project: Path, virtualenv: Path) -> float:
    """Test the old and the new pins, and then bisect the upgraded packages, in one environment on the host."""
    old = _read_pins(project / "old.txt")
    new = _read_pins(project / "new.txt")
    upgraded = sorted(name for name in new if old.get(name) != new[name])
    uv = find_uv_bin()
    python = virtualenv / "bin/python"
    requirements = virtualenv / "mix.txt"

    def passes_with_upgrades(count: int) -> bool:
        pins = old | {name: new[name] for name in upgraded[:count]}
        requirements.write_text("\n".join(pins.values()))
        timed([uv, "pip", "sync", "--quiet", "--python", python, requirements])
        pytest = [str(python), "-m", "pytest", "-q", "-p", "no:cacheprovider", "-o", "pythonpath=src"]
        output = timed(pytest, project, check=False).output
        return " passed" in output and " failed" not in output

    start = time.perf_counter()
    passing = 0
    failing = len(upgraded)
    if not passes_with_upgrades(passing) or passes_with_upgrades(failing):
        sys.exit("the script needs tests that pass with the old pins and fail with the new ones")
    while failing - passing > 1:
        middle = (passing + failing) // 2
        if passes_with_upgrades(middle):
            passing = middle
        else:
            failing = middle
    if upgraded[passing] != _BAD_PACKAGE:
        sys.exit(f"the script blames {upgraded[passing]}")
    return time.perf_counter() - start


def _time_culprit(project: Path) -> tuple[float, float]:
    """Return the seconds until `repro culprit` names the package, and until its whole answer."""
    command = [sys.executable, "-m", "harness", "culprit", "--good", "old.txt", "--bad", "new.txt", "--format", "json"]
    until_named = 0.0
    start = time.perf_counter()
    with subprocess.Popen([*command, "--", "pytest"], cwd=project, stdout=PIPE, stderr=PIPE, text=True) as process:
        assert process.stdout and process.stderr
        for line in process.stderr:
            if not until_named and line.startswith(f"It points to {_BAD_PACKAGE}"):
                until_named = time.perf_counter() - start
        causes = json.load(process.stdout)["causes"]
    if [package["first_bad"] for cause in causes for package in cause["packages"]] != [_FIRST_BAD_RELEASE]:
        sys.exit(f"culprit found {causes}")
    return until_named, time.perf_counter() - start


def measure(context: BenchmarkContext) -> Iterator[Row]:
    project = shutil.copytree(ROOT / "docs/upgrade", context.folder / "application")
    virtualenv = context.folder / "bisect-script"
    for engine in context.engines():
        # The first call of each downloads, and does not count.
        _time_culprit(project)
        timed([find_uv_bin(), "venv", "--clear", "--python", context.base_python(), virtualenv])
        _time_bisect_script(project, virtualenv)

        named_seconds = []
        whole_seconds = []
        script_seconds = []
        for _ in range(_REPEATS):
            until_named, until_whole = _time_culprit(project)
            named_seconds.append(until_named)
            whole_seconds.append(until_whole)
            script_seconds.append(_time_bisect_script(project, virtualenv))
        named = statistics.median(named_seconds)
        whole = statistics.median(whole_seconds)
        script = statistics.median(script_seconds)
        yield seconds_row("a script that bisects with uv pip sync", script)
        yield Row(f"  {engine}: the package is named / the whole answer", f"{named:.1f} s / {whole:.1f} s")
        yield ratio_row("  naming it, over the script", named, script)
