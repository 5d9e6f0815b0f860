"""What the harness replaces: a Dockerfile for each release."""

from collections.abc import Iterator

from harness.pipeline.session import Options, Session

from .bench import BenchmarkContext, Row
from .heavy import RELEASES, heavy_recipe
from .rivals import lock_and_download, time_dockerfile


def measure(context: BenchmarkContext) -> Iterator[Row]:
    with Session(Options(results=context.results, engine="docker")) as session:
        locks = lock_and_download(session, heavy_recipe(context, RELEASES))
        seconds = time_dockerfile(context.folder / "by-hand", locks[-1], session.sources)
    yield Row("by hand: one release, times five", f"{seconds:.1f} s, {seconds * len(RELEASES):.0f} s")
