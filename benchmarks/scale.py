"""Ten times the cells, and ten times the record."""

from collections.abc import Iterator
from dataclasses import replace

from harness.results.storage.records import RecordStore

from .bench import Bench, Row, Timed, ratio
from .light import light_recipe


def _rows(what: str, small: Timed, large: Timed) -> Iterator[Row]:
    yield Row(what, f"{small.seconds:.1f} s / {large.seconds:.1f} s")
    yield ratio("  ten times as much / ten times as long", large.seconds, 10 * small.seconds)
    yield Row("  peak memory", f"{large.memory / 1e6:.0f} MB")


def _with_large_record(bench: Bench, cells: int) -> Timed:
    """One cell is run, and its entry copied; then ten more are run into that record."""
    name = f"record_{cells}"
    recipe = light_recipe(bench, name, 1, env={"N": ["0"]})
    bench.matrix(recipe, "not-reproduced")
    record_store = RecordStore(bench.results / name)
    record_store.add([replace(record_store.record.cells[0], env={"N": str(-number)}) for number in range(1, cells)])
    record_store.revise()
    return bench.matrix(
        light_recipe(bench, name, 1, env={"N": list(map(str, range(10)))}), "not-reproduced", "--runs", "1"
    )


def measure(bench: Bench) -> Iterator[Row]:
    def run(cells: int) -> Timed:
        recipe = light_recipe(bench, f"scale_{cells}", 10, runs=1, env={"N": list(map(str, range(cells // 10)))})
        return bench.matrix(recipe, "not-reproduced")

    run(10)
    yield from _rows("50 / 500 cells of one run", run(50), run(500))
    yield from _rows(
        "ten cells into a record of 500 / 5,000", *(_with_large_record(bench, size) for size in (500, 5000))
    )
