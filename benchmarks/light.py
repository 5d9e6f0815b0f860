"""Twenty click releases, where the harness's own overhead is all there is to see."""

import os
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from .bench import Bench, Row, ratio, timed, together

PROBE = "import click\nclick.echo('hello')\n"


def light_recipe(bench: Bench, name: str, releases: int, **keys: Any) -> Path:
    matrix = {"click": {"range": ">=6", "pick": releases}}
    return bench.recipe(name, PROBE, matrix=matrix, symptom={"raises": "ValueError"}, **keys)


def measure(bench: Bench) -> Iterator[Row]:
    recipe = light_recipe(bench, "light", 20)
    yield Row("light case, first time, with downloads", f"{bench.matrix(recipe, 'not-reproduced').seconds:.1f} s")
    with patch.dict(os.environ, REPRO_MOUNT="never"):
        # `docker run` needs images that hold the packages.
        bench.matrix(recipe, "not-reproduced")
    images = [cell["evidence"]["image"] for cell in bench.cells("light") for _ in range(3)]
    bare = [partial(timed, ["docker", "run", "--rm", image, "python", "-c", PROBE]) for image in images]
    pairs = [(bench.matrix(recipe, "not-reproduced"), together(bare, os.cpu_count() or 1)) for _ in range(3)]
    ours, theirs = (statistics.median(done.seconds for done in side) / len(images) for side in zip(*pairs, strict=True))
    yield Row(f"light case, per run of {len(images)}: harness / docker run", f"{ours:.3f} s / {theirs:.3f} s")
    yield ratio("light case / bare docker run", ours, theirs)
    for words in (("recheck", recipe), ("--help",)):
        seconds = statistics.median(bench.repro(*words).seconds for _ in range(5))
        yield Row(f"repro {words[0]}", f"{seconds:.2f} s")
