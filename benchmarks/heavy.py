"""The two-rank int64_mean probe on five accelerate releases, against tox-uv and the bare launches."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from harness import Options, Progress
from harness.base.model.lock import Lock
from harness.commands.prune import prune
from harness.pipeline.session import Session

from .bench import ROOT, Bench, Row, ratio, say, took
from .rivals import TWO_RANKS, Tox, downloaded

RELEASES = ["1.12.0", "1.13.0", "1.14.0", "1.15.0", "1.16.0"]
# One day for all five, as tox and pip give every release the same dependencies.
DAY = "2026-12-24"


def heavy_recipe(bench: Bench, releases: list[str], as_of: str = DAY) -> Path:
    shipped = yaml.safe_load((ROOT / "recipes/int64_mean.yaml").read_text())
    return bench.recipe(
        "heavy",
        (ROOT / "recipes/int64_mean.py").read_text(),
        probe="heavy.py:int64_mean",
        matrix={"accelerate": releases},
        launcher="torchrun:2",
        as_of=as_of,
        **{key: shipped[key] for key in ("pins", "symptom")},
    )


def _stored() -> int:
    return sum(prune(dry_run=True, everything=False, progress=Progress()).values())


def _storing(bench: Bench, stored: Lock, new: Lock) -> float:
    """From a downloaded wheel to a cell that can run, where another release with the same torch has run."""
    with Session(Options(results=bench.results)) as session:
        builder, engine = session.local.builder, session.local.engine
        engine.ensure(builder.image(stored))
        began = time.perf_counter()
        engine.ensure(builder.image(new))
        return time.perf_counter() - began


def measure(bench: Bench) -> Iterator[Row]:
    with Session(Options(results=bench.results, engine="docker")) as session:
        say("Downloading the harness's wheels.")
        locks = downloaded(session, heavy_recipe(bench, RELEASES))
        began = time.perf_counter()
        [one_more] = downloaded(session, heavy_recipe(bench, ["1.11.0"]))
        yield Row("one more release: resolving and downloading it", f"{time.perf_counter() - began:.1f} s")
        tox, cores = Tox(bench.folder / "tox", locks, session.sources, TWO_RANKS), session.local.capacity
    (tox_cold, tox_warm), parallel = tox.cold_and_warm("run"), tox.cold_and_warm("run-parallel")
    floor = tox.floor(cores)
    yield Row("tox-uv, cold / warm", f"{tox_cold:.1f} s / {tox_warm:.1f} s")
    yield Row("tox-uv run-parallel, cold / warm", "{:.1f} s / {:.1f} s".format(*parallel))
    yield Row("bare launches", f"{floor:.1f} s")
    for engine in bench.engines():
        cold, warm = (bench.matrix(heavy_recipe(bench, RELEASES), "reproduced").seconds for _ in range(2))
        yield Row(f"{engine}: cold / warm", f"{cold:.1f} s / {warm:.1f} s")
        yield ratio("  warm / bare launches", warm, floor)
        yield ratio("  warm / tox-uv", warm, tox_warm)
        yield ratio("  warm / tox run-parallel", warm, parallel[1])
        yield ratio("  cold / tox-uv", cold, tox_cold)
        yield ratio("  disk / one environment", _stored(), tox.environment_size)
        yield took("  one more release: compiling and storing it", _storing(bench, locks[0], one_more))
    yield Row("bare launches, again at the end", f"{tox.floor(cores):.1f} s")
    shutil.rmtree(bench.folder / "tox")
