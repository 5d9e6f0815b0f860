"""Read a candidate's sources from a folder or from git. Nothing of theirs is run: no hook, filter or build."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from harness.base.errors import InputError
from harness.base.host.disk import walk

from .clients import Sources
from .git import MOST_BYTES, Repository, check_size, git

_NOT_SOURCES = re.compile(
    r"(^|/)(\.git|\.hg|\.venv|\.tox|\.nox|__pycache__|node_modules|[^/]*\.egg-info)/|^(build|dist|venv)/"
)

_SECRETS = re.compile(
    r"(?i)(^|/)(\.env([-_.][^/]*|rc)?|[^/]+\.env(\.\w+)?|\.netrc|\.pypirc|\.npmrc|\.?secrets?\.(toml|ya?ml|json))$"
    r"|(^|/)\.(envs?|secrets?|ssh|aws)/"
)
_EXAMPLES = re.compile(r"(?i)[-_.](example|sample|template)$")


@dataclass(frozen=True)
class FolderListing:
    """The files of a folder that may go into a container."""

    paths: dict[str, Path]
    """By their names within the folder."""
    secrets: list[str]
    """The names of the files that were left out because they look like secrets."""


def split_git_url(text: str) -> tuple[str, str] | None:
    """Return a repository and a ref, from URL@REF, URL#REF, or the page of a pull or merge request."""
    url = text.removeprefix("git+")
    if pull := re.fullmatch(r"(\w+://.+?)/(pull|-/merge_requests)/(\d+)([/?#].*)?", url):
        return pull[1], f"refs/{'pull' if pull[2] == 'pull' else 'merge-requests'}/{pull[3]}/head"
    if remote := re.fullmatch(r"(\w+://[^/]*/[^@#]*|\w+@[\w.-]+:[^@#]+)(?:[@#](.+))?", url):
        return remote[1], remote[2] or "HEAD"
    local = re.fullmatch(r"(.+?)[@#](.+)", url)
    return (str(Path(local[1]).resolve()), local[2]) if local and Path(local[1]).is_dir() else None


def from_git(sources: Sources, url: str, ref: str) -> tuple[str, dict[str, bytes], datetime, str]:
    """Return a label with the commit, the files, when it was committed, and a name for the repository."""
    repository = Repository(sources, url)
    commit = repository.describe(repository.fetch_one(ref))
    label = f"{repository.name}@{ref.removeprefix('refs/').removesuffix('/head')} ({commit.hash[:8]})"
    return label, repository.files(commit.hash), datetime.fromisoformat(commit.date), repository.key


def _git_listing(sources: Sources, folder: Path, *repository: str) -> dict[str, bool]:
    tracked, untracked = (
        os.fsdecode(git(sources, folder, *repository, "ls-files", "-z", *words)).split("\0")[:-1]
        for words in (["--cached"], ["--others", "--exclude-standard"])
    )
    return dict.fromkeys(tracked, True) | {name: False for name in untracked if not _NOT_SOURCES.search(name)}


def _not_ignored(sources: Sources, folder: Path) -> dict[str, bool]:
    """Say of each file that git does not ignore whether git tracks it. The folder need not be in a repository."""
    if not shutil.which("git") and not (folder / ".gitignore").exists():
        return {name: False for name, _ in walk(folder) if not _NOT_SOURCES.search(name)}
    with suppress(InputError):
        if names := _git_listing(sources, folder):
            return names
    with sources.cache.scratch() as empty:
        git(sources, empty, "init", "--quiet", "--template=")
        return _git_listing(sources, folder, f"--git-dir={empty / '.git'}", "--work-tree=.")


def _listed(sources: Sources, folder: Path) -> Iterator[tuple[str, bool]]:
    for name, is_tracked in _not_ignored(sources, folder).items():
        path = folder / name
        # git lists a submodule, and a link to a folder, as one name.
        if path.is_dir() and folder in path.resolve().parents:
            for inner, is_inner_tracked in _listed(sources, path.resolve()):
                yield f"{name.rstrip('/')}/{inner}", is_inner_tracked
        else:
            yield name, is_tracked


def list_folder(sources: Sources, folder: Path, most_bytes: int = MOST_BYTES) -> FolderListing:
    """List the files as they are now, uncommitted ones included.

    Left out are what git ignores, virtual environments, files of secrets such as `.env` that git does not track, and
    links to any of those.
    """
    listed = dict(_listed(sources, folder))
    environments = tuple(name.removesuffix("pyvenv.cfg") for name in listed if name.endswith("/pyvenv.cfg"))
    names = [name for name in listed if not name.startswith(environments)]
    secrets = {name for name in names if not listed[name] and _SECRETS.search(name) and not _EXAMPLES.search(name)}
    resolved = {name: (folder / name).resolve() for name in names if name not in secrets}
    paths = {
        name: path
        for name, path in resolved.items()
        if path.is_file() and path.is_relative_to(folder) and path.relative_to(folder).as_posix() in resolved
    }
    check_size(sum(path.stat().st_size for path in paths.values()), folder.name, most_bytes)
    return FolderListing(paths, sorted(secrets))


def from_folder(sources: Sources, folder: Path) -> dict[str, bytes]:
    """Return the content of each file of `list_folder`."""
    return {name: path.read_bytes() for name, path in list_folder(sources, folder).paths.items()}
