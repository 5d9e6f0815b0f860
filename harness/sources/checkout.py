"""Read a project's source files from a folder or from git. None of its hooks, filters or build steps run."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from harness.base.errors import InputError
from harness.base.host.disk import walk

from .clients import Sources
from .git import MAX_SOURCE_BYTES, Repository, check_size, git

# Files in the folders of tools and builds, such as `src/__pycache__/a.pyc` or `dist/a.whl`.
_GENERATED_FILE = re.compile(
    r"(^|/)(\.git|\.hg|\.venv|\.tox|\.nox|__pycache__|node_modules|[^/]*\.egg-info)/|^(build|dist|venv)/"
)
# `.env`, `.env.local`, `prod.env`, `.netrc`, `secrets.toml`, or anything under `.ssh/` or `.aws/`.
_SECRET_FILE = re.compile(
    r"(?i)(^|/)(\.env([-_.][^/]*|rc)?|[^/]+\.env(\.\w+)?|\.netrc|\.pypirc|\.npmrc|\.?secrets?\.(toml|ya?ml|json))$"
    r"|(^|/)\.(envs?|secrets?|ssh|aws)/"
)
# `.env.example`
_EXAMPLE_FILE = re.compile(r"(?i)[-_.](example|sample|template)$")

# `https://github.com/a/b/pull/12/files` or `https://gitlab.com/a/b/-/merge_requests/12`
_PULL_REQUEST_URL = re.compile(r"(?P<repository>\w+://.+?)/(?P<kind>pull|-/merge_requests)/(?P<number>\d+)([/?#].*)?")
# `https://example.com/a/b@main` or `git@example.com:a/b#main`. The ref is optional.
_REMOTE_WITH_REF = re.compile(r"(?P<repository>\w+://[^/]*/[^@#]*|\w+@[\w.-]+:[^@#]+)(?:[@#](?P<ref>.+))?")
# `../widget@main`
_FOLDER_WITH_REF = re.compile(r"(?P<folder>.+?)[@#](?P<ref>.+)")


@dataclass(frozen=True)
class FolderListing:
    """The files of a folder that may go into a container."""

    paths: dict[str, Path]
    """By their names within the folder."""
    secrets: list[str]
    """The names of the files that were left out because they look like secrets."""


class GitSnapshot(NamedTuple):
    """The files of one commit."""

    label: str
    """Such as "widget@main (1a2b3c4d)"."""
    files: dict[str, bytes]
    committed: datetime
    repository_key: str


def split_git_url(text: str) -> tuple[str, str] | None:
    """Return a repository and a ref, from URL@REF, URL#REF, or the page of a pull or merge request."""
    url = text.removeprefix("git+")
    pull_request = _PULL_REQUEST_URL.fullmatch(url)
    if pull_request:
        namespace = "pull" if pull_request["kind"] == "pull" else "merge-requests"
        return pull_request["repository"], f"refs/{namespace}/{pull_request['number']}/head"
    remote = _REMOTE_WITH_REF.fullmatch(url)
    if remote:
        return remote["repository"], remote["ref"] or "HEAD"
    local = _FOLDER_WITH_REF.fullmatch(url)
    if local and Path(local["folder"]).is_dir():
        return str(Path(local["folder"]).resolve()), local["ref"]
    return None


def from_git(sources: Sources, url: str, ref: str) -> GitSnapshot:
    repository = Repository(sources, url)
    commit = repository.describe(repository.fetch_ref(ref))
    short_ref = ref.removeprefix("refs/").removesuffix("/head")
    return GitSnapshot(
        label=f"{repository.name}@{short_ref} ({commit.hash[:8]})",
        files=repository.files(commit.hash),
        committed=datetime.fromisoformat(commit.date),
        repository_key=repository.key,
    )


def _list_with_git(sources: Sources, folder: Path, *git_options: str) -> dict[str, bool]:
    def ls_files(*options: str) -> list[str]:
        listing = git(sources, folder, *git_options, "ls-files", "-z", *options)
        return os.fsdecode(listing).split("\0")[:-1]

    is_tracked = dict.fromkeys(ls_files("--cached"), True)
    for name in ls_files("--others", "--exclude-standard"):
        if not _GENERATED_FILE.search(name):
            is_tracked[name] = False
    return is_tracked


def _list_not_ignored(sources: Sources, folder: Path) -> dict[str, bool]:
    """Map each file that git does not ignore to whether git tracks it. The folder need not be in a repository."""
    if not shutil.which("git") and not (folder / ".gitignore").exists():
        return {name: False for name, _ in walk(folder) if not _GENERATED_FILE.search(name)}
    with suppress(InputError):
        is_tracked = _list_with_git(sources, folder)
        if is_tracked:
            return is_tracked
    # The folder is in no repository, or in one that ignores all of it. An empty repository still applies .gitignore.
    with sources.cache.scratch() as scratch:
        git(sources, scratch, "init", "--quiet", "--template=")
        return _list_with_git(sources, folder, f"--git-dir={scratch / '.git'}", "--work-tree=.")


def _list_recursively(sources: Sources, folder: Path) -> Iterator[tuple[str, bool]]:
    """Yield each file's name and whether git tracks it, also within submodules and linked folders."""
    for name, is_tracked in _list_not_ignored(sources, folder).items():
        path = folder / name
        # git lists a submodule, and a link to a folder, as one name.
        if path.is_dir() and folder in path.resolve().parents:
            for inner_name, is_inner_tracked in _list_recursively(sources, path.resolve()):
                yield f"{name.rstrip('/')}/{inner_name}", is_inner_tracked
        else:
            yield name, is_tracked


def _looks_like_secret(name: str) -> bool:
    return bool(_SECRET_FILE.search(name)) and not _EXAMPLE_FILE.search(name)


def list_folder(sources: Sources, folder: Path, max_bytes: int = MAX_SOURCE_BYTES) -> FolderListing:
    """List a folder's files as they are now, including uncommitted ones.

    This leaves out files that git ignores, virtual environments, untracked files of secrets such as `.env`, and links
    to any of those or to anything outside the folder.
    """
    is_tracked = dict(_list_recursively(sources, folder))
    virtualenvs = tuple(name.removesuffix("pyvenv.cfg") for name in is_tracked if name.endswith("/pyvenv.cfg"))
    names = [name for name in is_tracked if not name.startswith(virtualenvs)]
    secrets = {name for name in names if not is_tracked[name] and _looks_like_secret(name)}
    allowed = {name: (folder / name).resolve() for name in names if name not in secrets}

    paths = {}
    for name, real_path in allowed.items():
        if not real_path.is_file() or not real_path.is_relative_to(folder):
            continue
        # A link is kept only if its target is allowed too.
        if real_path.relative_to(folder).as_posix() in allowed:
            paths[name] = real_path
    check_size(sum(path.stat().st_size for path in paths.values()), folder.name, max_bytes)
    return FolderListing(paths, sorted(secrets))


def from_folder(sources: Sources, folder: Path) -> dict[str, bytes]:
    """Return the content of each file that `list_folder` lists."""
    return {name: path.read_bytes() for name, path in list_folder(sources, folder).paths.items()}
