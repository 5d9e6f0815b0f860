"""Forked runs against `--no-fork`, warm: `matrix` on 2 and on 8 ranks, `shrink`, `bisect --commits` and `try`."""

import re
import shutil
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import yaml

from .bench import ROOT, BenchmarkContext, Row, ratio_row, timed

_INPUTS = Path(__file__).parent / "inputs"
_INT64_CELL = {
    "matrix": {"accelerate": "1.15.0"},
    "pins": {"torch": "2.15.0"},
    "symptom": {"raises": "RuntimeError", "message": "can't be cast to the desired output type Long"},
}
_INT64_PROBE = """import torch
from accelerate import Accelerator

accelerator = Accelerator(cpu=True)
count = torch.tensor([10 * (accelerator.process_index + 1)])
accelerator.reduce(count, reduction="mean")
"""
_PADDING_CELLS = {
    "matrix": {"accelerate": ["1.0.1", "1.1.0"]},
    "pins": {"torch": "2.15.0"},
    "launcher": "torchrun:2",
    "symptom": {"raises": "RuntimeError", "message": "expanded size of the tensor"},
}
_COMMITS = 60
_FIRST_BAD_COMMIT = 37
_PYPROJECT = """[build-system]
requires = ["setuptools"]
[project]
name = "accelerate"
version = "1.15.0"
dependencies = ["numpy", "packaging", "psutil", "pyyaml", "torch", "huggingface_hub", "safetensors"]
"""


def _anonymous_memory() -> int:
    """Return the memory of all processes on this machine, without the files that they map."""
    kibibytes = re.search(r"AnonPages:\s*(\d+)", Path("/proc/meminfo").read_text())
    assert kibibytes
    return int(kibibytes[1]) * 1024


def _seconds_and_memory(context: BenchmarkContext, *arguments: str | Path, answer: str) -> tuple[float, int]:
    """Run `repro`, and return its time and how far the machine's memory rose meanwhile."""
    samples = [_anonymous_memory()]
    has_ended = threading.Event()

    def sample() -> None:
        while not has_ended.wait(0.05):
            samples.append(_anonymous_memory())

    threading.Thread(target=sample, daemon=True).start()
    command = context.repro(*arguments)
    has_ended.set()
    if answer not in command.output:
        sys.exit(f"the answer lacks {answer!r}:\n{command.output}")
    return command.seconds, max(samples) - samples[0]


def _compare(
    context: BenchmarkContext, label: str, *arguments: str | Path, answer: str, forget: Path | None = None
) -> Iterator[Row]:
    """Time a command with and without forking. `forget` is a folder whose records the command would reuse."""
    measured = []
    for flags in ([], ["--no-fork"]):
        if forget:
            shutil.rmtree(forget)
        measured.append(_seconds_and_memory(context, *arguments, *flags, answer=answer))
    (forked_seconds, forked_memory), (plain_seconds, plain_memory) = measured
    yield Row(f"{label}: forked / --no-fork", f"{forked_seconds:.1f} s / {plain_seconds:.1f} s")
    yield ratio_row("  time", forked_seconds, plain_seconds)
    yield Row("  memory", f"{forked_memory / 1e9:.2f} GB / {plain_memory / 1e9:.2f} GB")


def _create_history(repository: Path) -> None:
    """Make commits on top of accelerate 1.15.0's files. `reduce` works on integers until `_FIRST_BAD_COMMIT`."""
    timed([sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "-t", repository, "accelerate==1.15.0"])
    for folder in ("bin", "accelerate-1.15.0.dist-info"):
        shutil.rmtree(repository / folder)
    (repository / "pyproject.toml").write_text(_PYPROJECT)
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.invalid"]
    timed([*git, "init", "-q", "-b", "main"], repository)
    module = repository / "accelerate/utils/operations.py"
    released = module.read_text()
    for number in range(_COMMITS + 1):
        source = released
        if number < _FIRST_BAD_COMMIT:
            source = released.replace("cloned_tensor /= ", "cloned_tensor = cloned_tensor / ")
        module.write_text(f"{source}# {number}\n")
        timed([*git, "add", "."], repository)
        timed([*git, "commit", "-q", "-m", f"Change number {number}"], repository)


def _matrices(context: BenchmarkContext) -> Iterator[Row]:
    on_cpu = yaml.safe_load((ROOT / "recipes/int64_mean.yaml").read_text()) | {"variant": "cpu"}
    int64_mean = context.write_recipe("int64_mean", (ROOT / "recipes/int64_mean.py").read_text(), **on_cpu)
    eight_ranks = context.write_recipe("eight", _INT64_PROBE, launcher="torchrun:8", **_INT64_CELL)
    # In each function, the first call downloads and builds, and does not count.
    context.repro("matrix", int64_mean, "--runs", "1")
    yield from _compare(context, "int64_mean", "matrix", int64_mean, answer="cast to float")
    yield from _compare(context, "8 ranks", "matrix", eight_ranks, answer="Reproduced on accelerate")


def _shrink(context: BenchmarkContext) -> Iterator[Row]:
    recipe = context.write_recipe("padding", (_INPUTS / "padding.txt").read_text(), **_PADDING_CELLS)
    context.repro("matrix", recipe)
    yield from _compare(context, "shrink", "shrink", recipe, answer="It does not show it on 1.1.0")


def _bisect_commits(context: BenchmarkContext) -> Iterator[Row]:
    repository = context.folder / "accelerate"
    if not repository.exists():
        _create_history(repository)
    recipe = context.write_recipe("history", _INT64_PROBE, launcher="torchrun:2", **_INT64_CELL)
    search: list[str | Path] = [
        "bisect",
        recipe,
        "--commits",
        repository,
        "--good",
        f"main~{_COMMITS}",
        "--bad",
        "main",
    ]
    context.repro(*search)
    answer = f"Change number {_FIRST_BAD_COMMIT}"
    yield from _compare(context, "bisect --commits", *search, answer=answer, forget=context.results / "history")


def _try_on_pandas(context: BenchmarkContext) -> Iterator[Row]:
    report = _INPUTS / "pandas_report.md"
    context.repro("try", report)
    yield from _compare(context, "try on pandas", "try", report, answer="Fixed in")


def measure(context: BenchmarkContext) -> Iterator[Row]:
    for engine in context.engines():
        shutil.rmtree(context.results, ignore_errors=True)
        yield Row("forks", engine)
        for part in (_bisect_commits, _try_on_pandas, _matrices, _shrink):
            yield from part(context)
