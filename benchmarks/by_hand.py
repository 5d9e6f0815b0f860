"""What the harness replaces: a Dockerfile for each release."""

from collections.abc import Iterator

from harness.pipeline.session import Options, Session

from .bench import Bench, Row
from .heavy import RELEASES, heavy_recipe
from .rivals import by_hand, downloaded


def measure(bench: Bench) -> Iterator[Row]:
    with Session(Options(results=bench.results, engine="docker")) as session:
        one = by_hand(bench.folder / "by-hand", downloaded(session, heavy_recipe(bench, RELEASES))[-1], session.sources)
    yield Row("by hand: one release, times five", f"{one:.1f} s, {one * len(RELEASES):.0f} s")
