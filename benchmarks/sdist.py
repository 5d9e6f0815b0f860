"""The harness's own memory, while a large sdist is built."""

from collections.abc import Iterator

from .bench import Bench, Row


def measure(bench: Bench) -> Iterator[Row]:
    # It has no wheel for this Python, and unpacks to 35 MB.
    keys = {"matrix": {"sympy": "1.3"}, "python": "3.8", "symptom": {"raises": "ValueError"}, "runs": 1}
    done = bench.matrix(bench.recipe("sdist", "import sympy\n", **keys), "not-reproduced")
    yield Row("building sympy 1.3 from its sdist: peak memory", f"{done.memory / 1e6:.0f} MB")
