"""How time and memory grow with ten times as many cells, and with a record that is ten times as large."""

from collections.abc import Iterator
from dataclasses import replace

from harness.results.storage.records import RecordStore

from .bench import BenchmarkContext, Row, Timed, memory_row, numbered, ratio_row
from .light import light_recipe

_RELEASES = 10


def _scaling_rows(label: str, *, small: Timed, large: Timed) -> Iterator[Row]:
    yield Row(label, f"{small.seconds:.1f} s / {large.seconds:.1f} s")
    yield ratio_row("  ten times as much / ten times as long", large.seconds, 10 * small.seconds)
    yield memory_row("  peak memory", large)


def _time_matrix(context: BenchmarkContext, *, cells: int) -> Timed:
    env = {"N": numbered(cells // _RELEASES)}
    recipe = light_recipe(context, f"scale_{cells}", releases=_RELEASES, runs=1, env=env)
    return context.matrix(recipe, "not-reproduced")


def _time_adding_to_record(context: BenchmarkContext, *, cells: int) -> Timed:
    """Time ten cells that go into a large record. That is made by running one cell and copying its entry."""
    name = f"record_{cells}"
    context.matrix(light_recipe(context, name, releases=1, env={"N": numbered(1)}), "not-reproduced")
    record_store = RecordStore(context.results / name)
    entry = record_store.record.cells[0]
    record_store.add([replace(entry, env={"N": str(-number)}) for number in range(1, cells)])
    record_store.set_fields()
    recipe = light_recipe(context, name, releases=1, env={"N": numbered(10)})
    return context.matrix(recipe, "not-reproduced", "--runs", "1")


def measure(context: BenchmarkContext) -> Iterator[Row]:
    # The first call downloads and builds, and does not count.
    _time_matrix(context, cells=10)
    yield from _scaling_rows(
        "50 / 500 cells of one run",
        small=_time_matrix(context, cells=50),
        large=_time_matrix(context, cells=500),
    )
    yield from _scaling_rows(
        "ten cells into a record of 500 / 5,000",
        small=_time_adding_to_record(context, cells=500),
        large=_time_adding_to_record(context, cells=5000),
    )
