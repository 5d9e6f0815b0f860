"""A hundred releases of a tiny package, from downloaded wheels to verdicts."""

import shutil
from collections.abc import Iterator

from harness.pipeline.session import Options, Session

from .bench import BenchmarkContext, Row, ratio_row, seconds_row
from .rivals import Probe, Tox, lock_and_download

_PROBE = Probe(
    script="import trove_classifiers\nprint('imported')\n",
    command=lambda _: ["python", "probe.py"],
    expected_output="imported",
)


def measure(context: BenchmarkContext) -> Iterator[Row]:
    matrix = {"trove-classifiers": {"range": ">=2020.5", "pick": 100}}
    recipe = context.write_recipe("hundred", _PROBE.script, matrix=matrix, symptom={"raises": "ValueError"})
    with Session(Options(results=context.results, engine="docker")) as session:
        locks = lock_and_download(session, recipe)
        tox = Tox.install(context.folder / "tox", locks, session.sources, _PROBE)
        tox_cold, _ = tox.time_cold_and_warm("run")
    shutil.rmtree(context.folder / "tox")
    yield seconds_row(f"{len(locks)} releases, tox-uv, cold", tox_cold)
    for engine in context.engines():
        shutil.rmtree(context.results / "hundred", ignore_errors=True)
        cold = context.matrix(recipe, "not-reproduced").seconds
        yield ratio_row(f"  {engine}: {cold:.1f} s, over tox-uv", cold, tox_cold)
