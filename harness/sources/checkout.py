"""Read a candidate's sources from a folder or from git. Nothing of theirs is run: no hook, filter or build."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from harness.base.errors import InputError
from harness.base.host.disk import walk

from .git import MOST_BYTES, Repository, check_size, git
from .wiring import Sources

_NOT_SOURCES = re.compile(
    r"(^|/)(\.git|\.hg|\.venv|\.tox|\.nox|__pycache__|node_modules|[^/]*\.egg-info)/|^(build|dist|venv)/"
)


_SECRETS = re.compile(r"(^|/)\.env(rc|\.(?!example$|sample$|template$)[^/]*)?$")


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


def _git_listing(sources: Sources, folder: Path, *repository: str) -> list[str]:
    tracked, untracked = (
        git(sources, folder, *repository, "ls-files", "-z", *words).decode(errors="replace").split("\0")[:-1]
        for words in (["--cached"], ["--others", "--exclude-standard"])
    )
    return [*tracked, *(name for name in untracked if not _NOT_SOURCES.search(name))]


def _not_ignored(sources: Sources, folder: Path) -> list[str]:
    """List a folder's files without those that git ignores, whether or not the folder is in a repository."""
    if not shutil.which("git") and not (folder / ".gitignore").exists():
        return [name for name, _ in walk(folder) if not _NOT_SOURCES.search(name)]
    with suppress(InputError):
        if names := _git_listing(sources, folder):
            return names
    with sources.cache.scratch() as empty:
        git(sources, empty, "init", "--quiet", "--template=")
        return _git_listing(sources, folder, f"--git-dir={empty / '.git'}", "--work-tree=.")


def _listed(sources: Sources, folder: Path) -> Iterator[str]:
    for name in _not_ignored(sources, folder):
        path = folder / name
        # git lists a submodule, and a link to a folder, as one name.
        if path.is_dir() and folder in path.resolve().parents:
            yield from (f"{name.rstrip('/')}/{inner}" for inner in _listed(sources, path.resolve()))
        else:
            yield name


def from_folder(sources: Sources, folder: Path, most_bytes: int = MOST_BYTES) -> dict[str, bytes]:
    """Return the files as they are now, uncommitted changes included.

    Left out are what git ignores, virtual environments, files of secrets such as `.env`, and links to any of those.
    """
    names = [name for name in _listed(sources, folder) if not _SECRETS.search(name)]
    environments = tuple(name.removesuffix("pyvenv.cfg") for name in names if name.endswith("/pyvenv.cfg"))
    resolved = {name: (folder / name).resolve() for name in names if not name.startswith(environments)}
    paths = {
        name: path
        for name, path in resolved.items()
        if path.is_file() and path.is_relative_to(folder) and path.relative_to(folder).as_posix() in resolved
    }
    check_size(sum(path.stat().st_size for path in paths.values()), folder.name, most_bytes)
    return {name: path.read_bytes() for name, path in paths.items()}
