"""Find the commit that broke the tests, between the last good release and the first bad one."""

from functools import cache

from harness.base.errors import InputError
from harness.base.model.commits import Commit
from harness.base.model.upgrade import Blamed
from harness.environments.builds.project import SourceTree, find_project_folder
from harness.pipeline.search import tags
from harness.pipeline.search.commits import Bisection
from harness.pipeline.search.history import MOST_COMMITS, History
from harness.sources.clients import Sources
from harness.sources.git import Repository
from harness.sources.metadata import repository_in

from .environments.local_packages import LocalPackages
from .search.interfaces import Wheels
from .search.predicate import BreakagePredicate
from .search.releases import ReleaseSearch


def find_commit(sources: Sources, local: LocalPackages, search: ReleaseSearch, blamed: Blamed, address: str) -> Commit:
    """Bisect the commits between two releases' tags. Raises InputError, with the reason, if none can be named.

    `address` is the package's repository. If it is empty, the one in the package's metadata is used.
    """
    name = blamed.package
    first_bad_wheels = _first_bad_wheels(search, blamed)
    first_bad_wheel = first_bad_wheels[name]
    address = address or repository_in(sources.store.metadata(first_bad_wheel)) or ""
    if not address:
        raise InputError("its metadata names no repository; give one after --commits")
    sources.progress.notice(f"Searching the commits of {name} in {address}.")
    repository = Repository(sources, address.removeprefix("git+"))
    repository.update()
    good_tag, _ = _find_tag(repository, name, str(blamed.last_good))
    bad_tag, tag_prefix = _find_tag(repository, name, str(blamed.first_bad))
    good_commit = str(repository.find(f"refs/tags/{good_tag}"))
    bad_commit = str(repository.find(f"refs/tags/{bad_tag}"))

    @cache
    def wheels_with(commit: str) -> Wheels | None:
        files = repository.files(commit)
        folder = find_project_folder(name, files)
        project = SourceTree(
            f"commit {commit[:10]}", files, folder=folder, repository_key=repository.key, tag_prefix=tag_prefix
        )
        try:
            return {**first_bad_wheels, name: local.build(project, first_bad_wheel.version)}
        except InputError:
            return None

    predicate = BreakagePredicate(search.runs, search.breakage, wheels_with)
    return _bisect(repository, predicate, good=good_commit, bad=bad_commit)


def _first_bad_wheels(search: ReleaseSearch, blamed: Blamed) -> Wheels:
    if blamed.first_bad and search.has_releases:
        wheels = search.wheels_with(blamed.first_bad)
        if wheels:
            return wheels
    raise InputError("the two sides do not both have a release of it from an index")


def _find_tag(repository: Repository, package: str, version: str) -> tuple[str, str]:
    """Return a release's tag, and the part of it before the version: ("v1.2", "v")."""
    tag = tags.find_release_tag(package, version, repository.tags())
    if not tag:
        raise InputError(f"{repository.name} has no tag for {version}")
    return tag


def _bisect(repository: Repository, predicate: BreakagePredicate, *, good: str, bad: str) -> Commit:
    parents = repository.parents_between(good, bad)
    if not 0 < len(parents) <= MOST_COMMITS:
        raise InputError(f"there are {len(parents)} commits between the two tags; 1 to {MOST_COMMITS} can be searched")
    bisection = Bisection(predicate, "introduced")
    if not bisection.ends_agree(good, bad):
        raise InputError("built from their tags, the two releases give different test results from their wheels")
    history = History(parents)
    merge_bases = [commit for commit in repository.merge_bases(good, bad) if commit != good]
    result = bisection.search(history, merge_bases)
    if result.commit:
        return repository.describe_with_link(result.commit)
    message = "some commits gave no clear answer"
    if result.suspects:
        message += f"; it may be {result.suspects[-1][:10]}, or one before it"
    raise InputError(message)
