"""One invocation: its options, its sources and its executor, all released at the end."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from harness.base.errors import InputError, Untestable, disk_trouble
from harness.base.host.threads import after
from harness.base.progress import Progress
from harness.base.text import byte_size
from harness.containers.cache_limit import leave
from harness.containers.executors import Executor
from harness.containers.executors.local import Local
from harness.environments.builds import Builds
from harness.environments.locks.cells import LockSource
from harness.environments.locks.locker import Locker
from harness.recipes import Recipe
from harness.recipes.schema import MOST_RUNS
from harness.results.storage.locks import LockFolder
from harness.sources.clients import Sources
from harness.sources.consent import USUAL_LIMIT, Consent

_MOST_JOBS = 256


@dataclass(frozen=True, kw_only=True)
class Options:
    """The common flags of the command line."""

    results: str | Path = "results"
    runs: int | None = None
    jobs: int | None = None
    engine: str = "auto"
    scheduler: str | None = None
    relock: bool = False
    progress: Progress = field(default_factory=Progress)
    fetch: Sequence[str] = ()
    hub_token: bool = False
    max_input: str | None = None

    @property
    def consent(self) -> Consent:
        try:
            most = byte_size(self.max_input) if self.max_input else USUAL_LIMIT
        except ValueError as error:
            raise InputError(f"--max-input: {error}") from None
        return Consent([self.fetch] if isinstance(self.fetch, str) else self.fetch, self.hub_token, most)

    def __post_init__(self) -> None:
        for name, given, most in (("runs", self.runs, MOST_RUNS), ("jobs", self.jobs, _MOST_JOBS)):
            if given is not None and not 1 <= given <= most:
                raise InputError(f"--{name} takes 1 to {most}, not {given}")
        if Path(self.results).is_file():
            raise InputError(f"{self.results} is a file; --results takes a folder")


class Session:
    def __init__(self, options: Options) -> None:
        self.options, self.progress = options, options.progress
        self.sources = Sources(options.progress, options.consent)
        self.stop, self.cache, self.releases = self.sources.stop, self.sources.cache, self.sources.index.releases
        self.results = Path(options.results)

    @cached_property
    def local(self) -> Local:
        return Local(self.sources, self.options.engine, self.options.jobs)

    @cached_property
    def executor(self) -> Executor:
        if not self.options.scheduler:
            return self.local
        try:
            from harness.containers.executors.cluster import Cluster
        except ImportError:
            raise InputError("--scheduler needs Dask; install it with: pip install 'repro-harness[dask]'") from None
        options = self.options
        return Cluster(self.options.scheduler, options.engine, options.jobs, self.progress, self.sources.web.timeout)

    @cached_property
    def builds(self) -> Builds:
        return Builds(self.sources, self.executor)

    def locker(self, saved: LockFolder | None) -> LockSource:
        """Return what resolves a recipe's cells. A test that replaces this and `executor` needs no engine."""
        return Locker(self.sources, self.builds.resolver, saved)

    @contextmanager
    def branch(self, progress: Progress) -> Iterator["Session"]:
        """Return a session that can be stopped by itself, and stops with this one. The two read the index only once."""
        with (
            Session(replace(self.options, progress=progress)) as child,
            self.stop.calls(child.stop.set),
        ):
            child.sources.index.share(self.sources.index)
            yield child

    def folder_of(self, recipe: Recipe) -> Path:
        return self.results / recipe.name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.stop.set()
        if executor := vars(self).get("executor") or vars(self).get("local"):
            executor.close()
        leave(self.sources)
        if isinstance(error, Untestable):
            raise InputError(error.detail) from None
        if isinstance(error, OSError):
            raise disk_trouble(error) from error


@contextmanager
def budgeted(session: Session, seconds: float | None) -> Iterator[None]:
    """Make whatever is running raise Stopped when time is up."""
    with ExitStack() as timers:
        if seconds:
            timers.callback(after(seconds, session.stop.set).cancel)
        yield
