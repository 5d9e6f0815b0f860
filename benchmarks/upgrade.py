"""Which of a year's upgrades broke a small web application, beside a script that halves them with `uv pip sync`."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from uv import find_uv_bin

from .bench import ROOT, Bench, Row, ratio, timed, took

_REPEATS = 3


def _halving(folder: Path, python: Path) -> float:
    """Run both sides, and then halve the moved packages, in one environment on the host."""
    old, new = (
        {line.partition("==")[0]: line for line in (folder / name).read_text().splitlines() if line[:1].isalpha()}
        for name in ("old.txt", "new.txt")
    )
    moved, uv, began = sorted(name for name in new if old.get(name) != new[name]), find_uv_bin(), time.perf_counter()

    def passes(count: int) -> bool:
        (mix := python.parents[1] / "mix.txt").write_text(
            "\n".join((old | {one: new[one] for one in moved[:count]}).values())
        )
        timed([uv, "pip", "sync", "--quiet", "--python", python, mix])
        words = [str(python), "-m", "pytest", "-q", "-p", "no:cacheprovider", "-o", "pythonpath=src"]
        return " passed" in (said := timed(words, folder, check=False).output) and " failed" not in said

    low, high = 0, len(moved)
    if not passes(low) or passes(high):
        sys.exit("the two sides do not differ for the script")
    while high - low > 1:
        low, high = (middle, high) if passes(middle := (low + high) // 2) else (low, middle)
    if moved[low] != "tomlkit":
        sys.exit(f"the script blames {moved[low]}")
    return time.perf_counter() - began


def _culprit(folder: Path) -> tuple[float, float]:
    """Return the seconds until the package is named, and until the whole answer."""
    words = [sys.executable, "-m", "harness", "culprit", "--good", "old.txt", "--bad", "new.txt", "--format", "json"]
    began, named, pipe = time.perf_counter(), 0.0, subprocess.PIPE
    with subprocess.Popen([*words, "--", "pytest"], cwd=folder, stdout=pipe, stderr=pipe, text=True) as process:
        assert process.stdout and process.stderr
        for line in process.stderr:
            named = named or (time.perf_counter() - began) * line.startswith("It points to tomlkit")
        causes = json.load(process.stdout)["causes"]
    if [one["first_bad"] for cause in causes for one in cause["packages"]] != ["0.15.0"]:
        sys.exit(f"culprit found {causes}")
    return named, time.perf_counter() - began


def compare(bench: Bench, folder: Path) -> Iterator[Row]:
    """Time both on a project that has old.txt and new.txt. The first call of each downloads, and does not count."""
    for engine in bench.engines():
        _culprit(folder)
        base = next((bench.folder / "cache/roots").glob("base-*/files/usr/local/bin/python3.12"))
        timed([find_uv_bin(), "venv", "--clear", "--python", base, bench.folder / "halving"])
        _halving(folder, python := bench.folder / "halving/bin/python")
        rounds = [(*_culprit(folder), _halving(folder, python)) for _ in range(_REPEATS)]
        named, whole, theirs = map(statistics.median, zip(*rounds, strict=True))
        yield took("a script that halves with uv pip sync", theirs)
        yield Row(f"  {engine}: the package is named / the whole answer", f"{named:.1f} s / {whole:.1f} s")
        yield ratio("  naming it, over the script", named, theirs)


def measure(bench: Bench) -> Iterator[Row]:
    yield from compare(bench, shutil.copytree(ROOT / "docs/upgrade", bench.folder / "application"))
