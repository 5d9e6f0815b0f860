"""One invocation: its options, its sources and its executor, all released at the end."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from harness.base.errors import InputError, Untestable, disk_error
from harness.base.host.threads import run_after
from harness.base.model.lock import Lock
from harness.base.progress import Progress
from harness.base.text import parse_size
from harness.containers.cache_limit import release_cache
from harness.containers.executors import Executor
from harness.containers.executors.local import LocalExecutor
from harness.environments.builds import WheelBuilder
from harness.environments.locks.cells import LockSource
from harness.environments.locks.locker import Locker
from harness.recipes import Recipe
from harness.recipes.schema import MAX_RUNS
from harness.results.storage.locks import LockFolder
from harness.sources.clients import Sources
from harness.sources.consent import DEFAULT_MAX_BYTES, Consent

from .download_limit import DownloadLimit

_MOST_JOBS = 256


def _check_count(flag: str, count: int | None, *, most: int) -> None:
    if count is not None and not 1 <= count <= most:
        raise InputError(f"{flag} takes 1 to {most}, not {count}")


def _size_of_flag(flag: str, text: str) -> int:
    try:
        return parse_size(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None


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
    no_fork: bool = False
    max_download: str | None = None
    """The size above which a second large download needs the user's yes. None allows any."""

    @property
    def consent(self) -> Consent:
        """What the user allows us to download for a recipe's inputs."""
        most_bytes = _size_of_flag("--max-input", self.max_input) if self.max_input else DEFAULT_MAX_BYTES
        hosts = [self.fetch] if isinstance(self.fetch, str) else self.fetch
        return Consent(hosts, self.hub_token, most_bytes)

    def __post_init__(self) -> None:
        _check_count("--runs", self.runs, most=MAX_RUNS)
        _check_count("--jobs", self.jobs, most=_MOST_JOBS)
        if Path(self.results).is_file():
            raise InputError(f"{self.results} is a file; --results takes a folder")


class Session:
    """What the recipes of one invocation share. The executor is started when it is first used.

    Leaving the `with` block stops all that is still running, and releases the engine and the cache:

        with Session(Options(runs=5)) as session:
            recheck_recipe(session, "int64_mean")
    """

    def __init__(self, options: Options) -> None:
        self.options = options
        self.progress = options.progress
        self.sources = Sources(options.progress, options.consent)
        self.stop = self.sources.stop
        self.cache = self.sources.cache
        self.releases = self.sources.index.releases
        self.results = Path(options.results)
        self._download_limit = None
        if options.max_download:
            self._download_limit = DownloadLimit(self.sources, _size_of_flag("--max-download", options.max_download))

    def check_download(self, lock: Lock) -> None:
        """Raise Untestable if the user does not allow what this lock would download."""
        if self._download_limit:
            self._download_limit.check(lock)

    @cached_property
    def local(self) -> LocalExecutor:
        """The executor on this machine, even if the cells run on a cluster."""
        return LocalExecutor(self.sources, self.options.engine, self.options.jobs)

    @cached_property
    def executor(self) -> Executor:
        if not self.options.scheduler:
            return self.local
        try:
            from harness.containers.executors.cluster import ClusterExecutor
        except ImportError:
            raise InputError("--scheduler needs Dask; install it with: pip install 'repro-harness[dask]'") from None
        options = self.options
        return ClusterExecutor(
            self.options.scheduler, options.engine, options.jobs, self.progress, self.sources.web.timeout
        )

    @cached_property
    def builds(self) -> WheelBuilder:
        return WheelBuilder(self.sources, self.executor)

    def locker(self, saved: LockFolder | None) -> LockSource:
        """Return what resolves a recipe's cells. A test that replaces this and `executor` needs no engine."""
        return Locker(self.sources, self.builds.resolver, saved)

    @contextmanager
    def child_session(self, progress: Progress) -> Iterator["Session"]:
        """Open a child session, which can be stopped alone and also stops with this one. They share the index."""
        with (
            Session(replace(self.options, progress=progress)) as child,
            self.stop.on_stop(child.stop.set),
        ):
            child.sources.index.delegate_to(self.sources.index)
            yield child

    def folder_of(self, recipe: Recipe) -> Path:
        """Return the folder of a recipe's results."""
        return self.results / recipe.name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.stop.set()
        # `vars` has a cached property only if it was used. Asking for the attribute would start an executor.
        executor = vars(self).get("executor") or vars(self).get("local")
        if executor:
            executor.close()
        release_cache(self.sources)
        if isinstance(error, Untestable):
            raise InputError(error.detail) from None
        if isinstance(error, OSError):
            raise disk_error(error) from error


@contextmanager
def time_limit(session: Session, seconds: float | None) -> Iterator[None]:
    """Make whatever runs in this block raise Stopped after that many seconds."""
    with ExitStack() as timers:
        if seconds:
            timer = run_after(seconds, session.stop.set)
            timers.callback(timer.cancel)
        yield
