"""The two-rank int64_mean probe on five accelerate releases, against tox-uv, the by-hand method and the floor."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import yaml

from harness import Options, Progress
from harness.commands.prune import prune
from harness.model.lock import Lock
from harness.pipeline.session import Session
from harness.pipeline.study import Study
from harness.recipe import load_recipe

from .bench import ROOT, Bench, Row, ratio, say
from .rivals import Tox, by_hand

RELEASES = ["1.12.0", "1.13.0", "1.14.0", "1.15.0", "1.16.0"]
# One day for all five, as tox and pip give every release the same dependencies.
DAY = "2026-12-24"


def _recipe(bench: Bench, releases: list[str], as_of: str = DAY) -> Path:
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


def _downloaded(session: Session, recipe: Path) -> list[Lock]:
    study = Study(session, load_recipe(recipe))
    locks = [study.locks.lock(cell) for cell in study.planned]
    for lock in locks:
        session.sources.bases.archive(lock.base)
        for wheel in lock.wheels:
            session.sources.store.unpacked(wheel)
    return locks


def _stored() -> int:
    return sum(prune(dry_run=True, everything=False, progress=Progress()).values())


def _growth(bench: Bench, recipe: Path) -> int:
    before = _stored()
    bench.matrix(recipe, "reproduced", "--runs", "1")
    return _stored() - before


def measure(bench: Bench) -> Iterator[Row]:
    recipe = _recipe(bench, RELEASES)
    with Session(Options(results=bench.results, engine="docker")) as session:
        say("Downloading the harness's wheels.")
        locks = _downloaded(session, recipe)
        tox = Tox(bench.folder / "tox", locks, session.sources)
        os.sync()
        cold = bench.matrix(recipe, "reproduced").seconds
        stored = _stored()
        yield Row("harness, cold", f"{cold:.1f} s")
        tox_cold, tox_warm = tox.cold_and_warm("run")
        yield Row("tox-uv, cold / warm", f"{tox_cold:.1f} s / {tox_warm:.1f} s")
        yield Row("tox-uv run-parallel, cold / warm", "{:.1f} s / {:.1f} s".format(*tox.cold_and_warm("run-parallel")))
        # Side by side, so that a change in the machine's load hits both.
        floor, warm = tox.floor(session.local.capacity), bench.matrix(recipe, "reproduced").seconds
        yield Row("the floor", f"{floor:.1f} s")
        yield Row("harness, warm", f"{warm:.1f} s")
        shutil.rmtree(bench.folder / "tox")
        one = by_hand(bench.folder / "by-hand", locks[-1], session.sources)
        yield Row("by hand: one version, times five", f"{one:.1f} s, {one * len(RELEASES):.0f} s")
    further = _growth(bench, _recipe(bench, ["1.11.0"]))
    own_day = _growth(bench, _recipe(bench, ["1.10.1"], "release"))
    shutil.rmtree(bench.folder / "cache/bytecode")
    boxed = [bench.matrix(_recipe(bench, RELEASES), "reproduced", "--engine", "bubblewrap").seconds for _ in range(2)]
    yield Row("harness under bubblewrap, cold / warm", "{:.1f} s / {:.1f} s".format(*boxed))
    yield Row(
        "stored for five versions / one environment", f"{stored / 1e9:.2f} GB / {tox.environment_size / 1e9:.2f} GB"
    )
    yield ratio("warm / floor", warm, floor, 1.15)
    yield ratio("warm / tox-uv warm", warm, tox_warm, 1)
    yield ratio("cold / tox-uv cold", cold, tox_cold, 1.5)
    yield Row("by hand / cold", f"{one * len(RELEASES) / cold:.2f}", "at least 3", one * len(RELEASES) / cold >= 3)
    yield ratio("disk / one environment", stored, tox.environment_size, 2.2)
    yield Row("each further version", f"{further / 1e6:.0f} MB", "under 100 MB", further < 100e6)
    yield Row("  with dependencies of its own day", f"{own_day / 1e6:.0f} MB", "under 100 MB", own_day < 100e6)
    yield ratio("under bubblewrap: warm / floor", boxed[1], floor, 1.15)
    yield ratio("under bubblewrap: cold / tox-uv cold", boxed[0], tox_cold, 1.5)
