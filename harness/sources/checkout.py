"""Read a candidate's sources from a folder or from git. Nothing of theirs is run: no hook, filter or build."""

import io
import posixpath
import re
import shutil
import tarfile
from datetime import UTC, datetime
from pathlib import Path

from ..errors import InputError, SourceError, without_credentials
from ..host.disk import walk
from ..text import one_line
from .wiring import Sources

MOST_BYTES = 200 << 20
_NOT_SOURCES = re.compile(
    r"(^|/)(\.git|\.hg|\.venv|\.tox|\.nox|__pycache__|node_modules|[^/]*\.egg-info)/|^(build|dist|venv)/"
)


def split_git_url(text: str) -> tuple[str, str] | None:
    """A repository and a ref, from URL@REF, URL#REF, or the page of a pull or merge request."""
    url = text.removeprefix("git+")
    if pull := re.fullmatch(r"(\w+://.+?)/(pull|-/merge_requests)/(\d+)([/?#].*)?", url):
        return pull[1], f"refs/{'pull' if pull[2] == 'pull' else 'merge-requests'}/{pull[3]}/head"
    if remote := re.fullmatch(r"(\w+://[^/]*/[^@#]*|\w+@[\w.-]+:[^@#]+)(?:[@#](.+))?", url):
        return remote[1], remote[2] or "HEAD"
    local = re.fullmatch(r"(.+?)[@#](.+)", url)
    return (str(Path(local[1]).resolve()), local[2]) if local and Path(local[1]).is_dir() else None


def _git(sources: Sources, folder: Path, *words: str) -> bytes:
    if not shutil.which("git"):
        raise InputError("a git candidate needs the git command; install it, or give a patch")
    env = {name: text for name, text in sources.web.environment().items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}
    env.setdefault("GIT_SSL_CAINFO", sources.web.certificates)
    done = sources.stop.run(["git", "-c", "core.fsmonitor=false", *words], env=env, cwd=folder)
    if done.returncode:
        said = one_line(done.stderr.decode(errors="replace"))
        unreachable = re.search("unable to access|Could not resolve|Connection|timed out", said)
        raise (SourceError if unreachable else InputError)(f"git {words[0]} failed: {said}")
    return done.stdout


def _check_size(size: int, label: str) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{label} has more than {MOST_BYTES >> 20} MiB of sources; build a wheel, and give that")


def from_git(sources: Sources, url: str, ref: str) -> tuple[str, dict[str, bytes], datetime]:
    """A label with the commit, the files, and when it was committed."""
    if not re.fullmatch(r"\w[\w./+-]*", ref):
        raise InputError(f'"{ref}" is not a git ref')
    with sources.cache.scratch() as scratch:
        _git(sources, scratch, "init", "--quiet", "--bare", "--template=")
        wanted = "FETCH_HEAD"
        try:
            _git(sources, scratch, "fetch", "--quiet", "--depth=1", "--", url, ref)
        except InputError:
            if not re.fullmatch(r"[0-9a-f]{7,40}", ref):
                raise
            # Servers hand out a commit by its abbreviated name only as part of a branch.
            _git(sources, scratch, "fetch", "--quiet", "--", url, "+refs/*:refs/theirs/*")
            wanted = ref
        commit = _git(sources, scratch, "rev-parse", wanted + "^{commit}").decode().strip()
        committed = int(_git(sources, scratch, "log", "-1", "--no-show-signature", "--format=%ct", commit))
        (scratch / "info").mkdir(exist_ok=True)
        (scratch / "info/attributes").write_text("* -export-ignore -filter\n")
        packed = _git(sources, scratch, "archive", "--format=tar", commit)
    _check_size(len(packed), url)
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        names = {member.name for member in archive if member.isreg()}
        files = {}
        for member in archive:
            target = (
                posixpath.normpath(posixpath.join(member.name, "..", member.linkname))
                if member.issym()
                else member.name
            )
            if target in names and (content := archive.extractfile(target)):
                files[member.name] = content.read()
    repository = posixpath.basename(without_credentials(url).rstrip("/")).removesuffix(".git")
    return (
        f"{repository}@{ref.removeprefix('refs/').removesuffix('/head')} ({commit[:8]})",
        files,
        datetime.fromtimestamp(committed, UTC),
    )


def from_folder(sources: Sources, folder: Path) -> dict[str, bytes]:
    """The files as they are now, uncommitted changes included."""
    if (folder / ".git").exists() and shutil.which("git"):
        listing = _git(sources, folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        names = listing.decode(errors="replace").split("\0")
    else:
        names = [name for name, _ in walk(folder) if not _NOT_SOURCES.search(name)]
    paths = {
        name: path for name in names if (path := (folder / name).resolve()).is_file() and path.is_relative_to(folder)
    }
    _check_size(sum(path.stat().st_size for path in paths.values()), folder.name)
    return {name: path.read_bytes() for name, path in paths.items()}
