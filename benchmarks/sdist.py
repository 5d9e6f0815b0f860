"""The harness's own memory, while a large sdist is built."""

from collections.abc import Iterator

from .bench import BenchmarkContext, Row, memory_row


def measure(context: BenchmarkContext) -> Iterator[Row]:
    # sympy 1.3 has no wheel for this Python, and unpacks to 35 MB.
    keys = {"matrix": {"sympy": "1.3"}, "python": "3.8", "symptom": {"raises": "ValueError"}, "runs": 1}
    recipe = context.write_recipe("sdist", "import sympy\n", **keys)
    yield memory_row("building sympy 1.3 from its sdist: peak memory", context.matrix(recipe, "not-reproduced"))
