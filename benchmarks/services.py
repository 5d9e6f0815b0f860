"""What a server adds to a warm run."""

from collections.abc import Iterator

from .bench import Bench, Row, took
from .light import light_recipe

RUNS = 10


def measure(bench: Bench) -> Iterator[Row]:
    def seconds(*services: str) -> float:
        recipe = light_recipe(bench, "_".join(["served", *services]), 1, services=list(services))
        bench.matrix(recipe, "not-reproduced", "--runs", "1")
        return bench.matrix(recipe, "not-reproduced", "--runs", str(RUNS), "--jobs", "1").seconds / RUNS

    plain = seconds()
    for service in ("redis", "postgres"):
        yield took(f"{service} adds to a run", seconds(service) - plain)
