"""Twenty click releases with a trivial probe, which shows the harness's own overhead."""

import os
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from .bench import BenchmarkContext, Row, ratio_row, seconds_row, timed, timed_in_parallel

PROBE = "import click\nclick.echo('hello')\n"
_RUNS_PER_CELL = 3
_MATRIX_REPEATS = 3
_COMMAND_REPEATS = 5


def light_recipe(context: BenchmarkContext, name: str, *, releases: int, **keys: Any) -> Path:
    matrix = {"click": {"range": ">=6", "pick": releases}}
    return context.write_recipe(name, PROBE, matrix=matrix, symptom={"raises": "ValueError"}, **keys)


def measure(context: BenchmarkContext) -> Iterator[Row]:
    recipe = light_recipe(context, "light", releases=20)
    yield seconds_row("light case, first time, with downloads", context.matrix(recipe, "not-reproduced").seconds)

    with patch.dict(os.environ, REPRO_MOUNT="never"):
        # `docker run` needs images that hold the packages.
        context.matrix(recipe, "not-reproduced")
    docker_runs = []
    for cell in context.recorded_cells("light"):
        command = ["docker", "run", "--rm", cell["evidence"]["image"], "python", "-c", PROBE]
        docker_runs += [partial(timed, command)] * _RUNS_PER_CELL

    harness_seconds = []
    docker_seconds = []
    for _ in range(_MATRIX_REPEATS):
        harness_seconds.append(context.matrix(recipe, "not-reproduced").seconds)
        docker_seconds.append(timed_in_parallel(docker_runs, workers=os.cpu_count() or 1).seconds)
    ours = statistics.median(harness_seconds) / len(docker_runs)
    theirs = statistics.median(docker_seconds) / len(docker_runs)
    yield Row(f"light case, per run of {len(docker_runs)}: harness / docker run", f"{ours:.3f} s / {theirs:.3f} s")
    yield ratio_row("light case / bare docker run", ours, theirs)

    for arguments in (("recheck", recipe), ("--help",)):
        seconds = statistics.median(context.repro(*arguments).seconds for _ in range(_COMMAND_REPEATS))
        yield Row(f"repro {arguments[0]}", f"{seconds:.2f} s")
