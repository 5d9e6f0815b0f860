"""A hundred releases of a tiny package, from downloaded wheels to verdicts."""

import shutil
from collections.abc import Iterator

from harness.pipeline.session import Options, Session

from .bench import Bench, Row, ratio
from .rivals import Probe, Tox, downloaded

_PROBE = Probe("import trove_classifiers\nprint('imported')\n", lambda _: ["python", "probe.py"], "imported")


def measure(bench: Bench) -> Iterator[Row]:
    matrix = {"trove-classifiers": {"range": ">=2020.5", "pick": 100}}
    recipe = bench.recipe("hundred", _PROBE.script, matrix=matrix, symptom={"raises": "ValueError"})
    with Session(Options(results=bench.results, engine="docker")) as session:
        locks = downloaded(session, recipe)
        tox = Tox(bench.folder / "tox", locks, session.sources, _PROBE).cold_and_warm("run")[0]
    shutil.rmtree(bench.folder / "tox")
    yield Row(f"{len(locks)} releases, tox-uv, cold", f"{tox:.1f} s")
    for engine in bench.engines():
        shutil.rmtree(bench.results / "hundred", ignore_errors=True)
        cold = bench.matrix(recipe, "not-reproduced").seconds
        yield ratio(f"  {engine}: {cold:.1f} s, over tox-uv", cold, tox)
