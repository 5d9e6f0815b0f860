"""The two-rank int64_mean probe on five accelerate releases, compared with tox-uv and with launching it directly."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from harness import Options, Progress
from harness.base.model.lock import Lock
from harness.commands.prune import prune
from harness.pipeline.session import Session

from .bench import ROOT, BenchmarkContext, Row, log, ratio_row, seconds_row
from .rivals import TWO_RANK_PROBE, Tox, lock_and_download

RELEASES = ["1.12.0", "1.13.0", "1.14.0", "1.15.0", "1.16.0"]
# One day for all five, since tox and pip give every release the same dependencies.
AS_OF = "2026-12-24"


def heavy_recipe(context: BenchmarkContext, releases: list[str]) -> Path:
    shipped = yaml.safe_load((ROOT / "recipes/int64_mean.yaml").read_text())
    return context.write_recipe(
        "heavy",
        (ROOT / "recipes/int64_mean.py").read_text(),
        probe="heavy.py:int64_mean",
        matrix={"accelerate": releases},
        launcher="torchrun:2",
        as_of=AS_OF,
        pins=shipped["pins"],
        symptom=shipped["symptom"],
    )


def _disk_usage() -> int:
    return sum(prune(dry_run=True, everything=False, progress=Progress()).values())


def _time_next_image(context: BenchmarkContext, *, existing: Lock, new: Lock) -> float:
    """Time the step from a downloaded wheel to a cell that can run, when a release with the same torch has run."""
    with Session(Options(results=context.results)) as session:
        builder = session.local.builder
        engine = session.local.engine
        engine.ensure(builder.image(existing))
        start = time.perf_counter()
        engine.ensure(builder.image(new))
        return time.perf_counter() - start


def measure(context: BenchmarkContext) -> Iterator[Row]:
    with Session(Options(results=context.results, engine="docker")) as session:
        log("Downloading the harness's wheels.")
        locks = lock_and_download(session, heavy_recipe(context, RELEASES))
        start = time.perf_counter()
        [extra_lock] = lock_and_download(session, heavy_recipe(context, ["1.11.0"]))
        yield seconds_row("one more release: resolving and downloading it", time.perf_counter() - start)
        tox = Tox.install(context.folder / "tox", locks, session.sources, TWO_RANK_PROBE)
        cores = session.local.capacity

    tox_cold, tox_warm = tox.time_cold_and_warm("run")
    parallel_cold, parallel_warm = tox.time_cold_and_warm("run-parallel")
    bare_launches = tox.time_bare_launches(workers=cores)
    yield Row("tox-uv, cold / warm", f"{tox_cold:.1f} s / {tox_warm:.1f} s")
    yield Row("tox-uv run-parallel, cold / warm", f"{parallel_cold:.1f} s / {parallel_warm:.1f} s")
    yield seconds_row("bare launches", bare_launches)

    for engine in context.engines():
        recipe = heavy_recipe(context, RELEASES)
        cold = context.matrix(recipe, "reproduced").seconds
        warm = context.matrix(recipe, "reproduced").seconds
        yield Row(f"{engine}: cold / warm", f"{cold:.1f} s / {warm:.1f} s")
        yield ratio_row("  warm / bare launches", warm, bare_launches)
        yield ratio_row("  warm / tox-uv", warm, tox_warm)
        yield ratio_row("  warm / tox run-parallel", warm, parallel_warm)
        yield ratio_row("  cold / tox-uv", cold, tox_cold)
        yield ratio_row("  disk / one environment", _disk_usage(), tox.environment_size)
        next_image = _time_next_image(context, existing=locks[0], new=extra_lock)
        yield seconds_row("  one more release: compiling and storing it", next_image)
    yield seconds_row("bare launches, again at the end", tox.time_bare_launches(workers=cores))
    shutil.rmtree(context.folder / "tox")
