"""How much time a server adds to a warm run."""

from collections.abc import Iterator

from .bench import BenchmarkContext, Row, seconds_row
from .light import light_recipe

RUNS = 10


def _seconds_per_run(context: BenchmarkContext, services: list[str]) -> float:
    recipe = light_recipe(context, "_".join(["served", *services]), releases=1, services=services)
    # The first call downloads and builds, and does not count.
    context.matrix(recipe, "not-reproduced", "--runs", "1")
    return context.matrix(recipe, "not-reproduced", "--runs", str(RUNS), "--jobs", "1").seconds / RUNS


def measure(context: BenchmarkContext) -> Iterator[Row]:
    without_service = _seconds_per_run(context, [])
    for service in ("redis", "postgres"):
        yield seconds_row(f"{service} adds to a run", _seconds_per_run(context, [service]) - without_service)
