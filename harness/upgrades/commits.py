"""Go on from the release that broke the tests to the commit."""

from functools import cache

from harness.base.errors import InputError
from harness.base.model.commits import Commit
from harness.base.model.upgrade import Blamed
from harness.environments.builds.project import Project, folder_of
from harness.pipeline.search import tags
from harness.pipeline.search.commits import Bisection
from harness.pipeline.search.history import MOST_COMMITS, History
from harness.sources.clients import Sources
from harness.sources.git import Repository
from harness.sources.metadata import repository_in

from .environments.local_packages import LocalPackages
from .search.interfaces import Wheels
from .search.releases import ReleaseSearch, TestsPredicate


def find_commit(sources: Sources, local: LocalPackages, search: ReleaseSearch, blamed: Blamed, address: str) -> Commit:
    """Find the commit between two releases' tags. Raises InputError, with the reason, if none can be named."""
    name = blamed.package
    around = search.wheels(blamed.first_bad) if blamed.first_bad and search.has_releases else None
    if not around:
        raise InputError("there are no two releases of it to compare")
    address = address or repository_in(sources.store.metadata(around[name])) or ""
    if not address:
        raise InputError("its metadata names no repository; give one after --commits")
    sources.progress.notice(f"Searching the commits of {name} in {address}.")
    repository = Repository(sources, address.removeprefix("git+"))
    repository.update()
    old_tag, new_tag = (
        tags.tag_of(name, str(version), repository.tags()) for version in (blamed.last_good, blamed.first_bad)
    )
    if not (old_tag and new_tag):
        raise InputError(f"{repository.name} has no tag for {blamed.first_bad if old_tag else blamed.last_good}")
    old, new = (str(repository.find(f"refs/tags/{tag}")) for tag, _ in (old_tag, new_tag))
    parents = repository.parents_between(old, new)
    if not 0 < len(parents) <= MOST_COMMITS:
        raise InputError(f"{len(parents)} commits lie between the two tags; the limit is {MOST_COMMITS}")

    @cache
    def wheels_with(commit: str) -> Wheels | None:
        files = repository.files(commit)
        folder = folder_of(name, files)
        project = Project(f"commit {commit[:10]}", files, folder=folder, lineage=repository.key, tag_prefix=new_tag[1])
        try:
            return {**around, name: local.build(project, around[name].version)}
        except InputError:
            return None

    bisection = Bisection(TestsPredicate(search.runs, search.breakage, wheels_with), "introduced")
    if not bisection.ends_agree(old, new):
        raise InputError("built from their tags, the two releases give different test results from their wheels")
    found = bisection.search(History(parents), [base for base in repository.merge_bases(old, new) if base != old])
    if not found.commit:
        suspects = f"; it may be {found.suspects[-1][:10]}, or one before it" if found.suspects else ""
        raise InputError(f"some commits gave no clear answer{suspects}")
    return repository.linked(found.commit)
