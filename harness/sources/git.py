"""A repository, copied bare into the cache. Only its objects are read, so no hook or filter of its own ever runs."""

import base64
import io
import os
import posixpath
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from urllib.parse import urljoin

from harness.base.errors import InputError, Refused, SourceError, without_credentials
from harness.base.host.threads import Once
from harness.base.model.commits import Commit
from harness.base.model.values import digest, timestamp
from harness.base.text import one_line

from .clients import Sources
from .github import token_for
from .web import host

MOST_BYTES = 200 << 20
_LINK, _SUBMODULE = "120000", "160000"
_DEEPEST = 4
_MAINS = ("main", "master", "trunk")
_REF = re.compile(r"[\w@][\w./+@~^{}-]*")


def _with_token(address: str, number: int) -> dict[str, str]:
    """Return git's setting of this number, which gives GITHUB_TOKEN to that one repository.

    A command line would show it.
    """
    if not (token := token_for(host(address)) if re.match(r"https?://[^@]*$", address) else ""):
        return {}
    header = "Authorization: Basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode()
    own = {f"GIT_CONFIG_KEY_{number}": f"http.{address}.extraHeader", f"GIT_CONFIG_VALUE_{number}": header}
    return own | {"GIT_CONFIG_COUNT": str(number + 1)}


def git(
    sources: Sources, folder: Path, *words: str, stdin: bytes = b"", bare: bool = False, signs_in_to: str = ""
) -> bytes:
    if not shutil.which("git"):
        raise InputError("this needs the git command; install it, or give a patch")
    # Under a hook or `git bisect run`, these would point at the user's own repository.
    theirs = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
    env = {name: text for name, text in sources.web.environment().items() if name not in theirs}
    env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file", "GIT_OPTIONAL_LOCKS": "0"}
    # A partial clone would otherwise fetch what it lacks, by a command that its own settings may name.
    env |= {"GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
    env |= _with_token(signs_in_to, int(env.get("GIT_CONFIG_COUNT") or 0))
    env.setdefault("GIT_SSL_CAINFO", sources.web.certificates)
    settings = ["-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", "-c", "gc.auto=0"]
    # With safe.bareRepository=explicit, git takes no bare repository that it merely stands in.
    settings += ["--git-dir=."] if bare else []
    done = sources.stop.run(["git", *settings, *words], stdin=stdin, env=env, cwd=folder, timeout=3600)
    if done.returncode:
        said = one_line(done.stderr.decode(errors="replace"))
        unreachable = re.search("unable to access|Could not resolve|Connection|timed out|early EOF|RPC failed", said)
        is_refused = re.search("could not read (Username|Password)|Authentication failed|returned error: 40[13]", said)
        raise (Refused if is_refused else SourceError if unreachable else InputError)(f"git {words[0]} failed: {said}")
    return done.stdout


def _over_https(address: str) -> str:
    return re.sub(r"^(?:ssh://(?:[\w.-]+@)?([\w.-]+)(?::\d+)?/|[\w.-]+@([\w.-]+):)", r"https://\1\2/", address)


def check_size(size: int, label: str, most: int = MOST_BYTES) -> None:
    if size > most:
        raise InputError(f"{label} has more than {most >> 20} MiB of files that git does not ignore")


class Repository:
    def __init__(self, sources: Sources, address: str, *, is_a_strangers: bool = False) -> None:
        """Name a repository, and fetch nothing yet.

        `address` is a URL or a folder. One that a stranger's file names is fetched without the user's token.
        """
        self._signs_in_to = "" if is_a_strangers else address
        self._sources, self.is_local = sources, Path(address).expanduser().is_dir()
        self.address = str(Path(address).expanduser().resolve()) if self.is_local else address
        self._left_out: Once[None] = Once()
        self.key = digest(without_credentials(self.address))[:16]
        self._folder = sources.cache.path("repositories", self.key)
        self.name = posixpath.basename(without_credentials(self.address).rstrip("/")).removesuffix(".git")

    def _git(self, *words: str, stdin: bytes = b"") -> bytes:
        return git(self._sources, self._folder, *words, stdin=stdin, bare=True, signs_in_to=self._signs_in_to)

    def _text(self, *words: str) -> str:
        return self._git(*words).decode(errors="replace").strip()

    def _create(self) -> None:
        """Make the empty copy. A copy must name its objects by the same kind of hash as the original."""
        self._folder.mkdir(parents=True, exist_ok=True)
        words = ("ls-remote", "--", self.address, "HEAD", "refs/heads/*")
        first = git(self._sources, self._folder, *words, signs_in_to=self._signs_in_to).split()[:1]
        is_sha256 = any(len(commit) == 64 for commit in first)
        self._git("init", "--quiet", "--bare", "--template=", *(["--object-format=sha256"] if is_sha256 else []))

    def _fetch(self, *refs: str, options: Sequence[str] = ()) -> None:
        with self._sources.cache.lock("repository-" + self.key):
            if not (self._folder / "HEAD").exists():
                self._create()
            usual = ("--quiet", "--no-tags", "--no-recurse-submodules", "--update-shallow")
            self._git("fetch", *usual, *options, "--", self.address, *refs)

    def update(self) -> None:
        """Fetch the whole history."""
        kinds = ("heads", "tags", *(["remotes"] if self.is_local else []))
        is_cut = (self._folder / "shallow").exists()
        with self._sources.progress.activity(f"Fetching the history of {self.name}"):
            refs = (f"+refs/{kind}/*:refs/{kind}/*" for kind in kinds)
            self._fetch(*refs, options=["--prune", *(["--unshallow"] if is_cut else [])])
            # A repository's HEAD may name a branch that it does not have.
            with suppress(InputError):
                self._fetch("+HEAD:refs/their-head")
                self._git("symbolic-ref", "HEAD", "refs/their-head")

    def find(self, ref: str) -> str | None:
        """Return the full hash of a commit that has been fetched."""
        if not _REF.fullmatch(ref):
            raise InputError(f'"{ref}" is not a git ref')
        with suppress(InputError, OSError):
            return self._text("rev-parse", "--verify", "--quiet", ref + "^{commit}")
        return None

    def head(self) -> str:
        """Return the head of the default branch. In a clone that is the remote's, whichever branch is checked out."""
        refs = ["HEAD"]
        if self.is_local and Path(self.address, ".git").exists():
            remotes = (
                f"refs/remotes/{remote}/{name}" for remote in ("upstream", "origin") for name in ("HEAD", *_MAINS)
            )
            branches = self._text("for-each-ref", "--format=%(refname)", "refs/heads").splitlines()
            refs = [*remotes, *(f"refs/heads/{name}" for name in _MAINS), *(branches if len(branches) == 1 else ())]
        if not (commit := next(filter(None, map(self.find, refs)), None)):
            raise InputError(f"{self.name} has no default branch")
        return commit

    def head_on(self, day: datetime) -> str | None:
        return self._text("rev-list", "-1", "--first-parent", f"--before={day.isoformat()}", self.head()) or None

    def fetch_one(self, ref: str) -> str:
        """Return the full hash of a ref, with as little of the history as the server allows."""
        known = self.find(ref)
        if known == ref:
            return ref
        ours = f"refs/wanted/{digest(ref)[:16]}"
        with suppress(InputError):
            is_whole = self._folder.exists() and not (self._folder / "shallow").exists()
            self._fetch(f"+{ref}:{ours}", options=[] if is_whole else ["--depth=1"])
            return self._text("rev-parse", ours + "^{commit}")
        # Servers hand out a commit by an abbreviated or relative name only as part of a branch.
        self.update()
        if not (found := self.find(ref)):
            raise InputError(f'{self.name} has no commit, branch or tag "{ref}"')
        return found

    def tags(self) -> list[str]:
        return self._text("for-each-ref", "--format=%(refname:strip=2)", "refs/tags").splitlines()

    def parents_between(self, old: str, new: str) -> dict[str, list[str]]:
        """Return the commits that `new` has and `old` has not, each after its parents."""
        lines = self._text("rev-list", "--topo-order", "--reverse", "--parents", new, "^" + old).splitlines()
        return {commit: parents for commit, *parents in map(str.split, lines)}

    def merge_bases(self, first: str, second: str) -> list[str]:
        with suppress(InputError):
            return self._text("merge-base", "--all", first, second).split()
        return []

    def describe(self, commit: str) -> Commit:
        moment, _, title = self._text("log", "-1", "--no-show-signature", "--format=%ct %s", commit).partition(" ")
        return Commit(hash=commit, title=one_line(title, 200), date=timestamp(datetime.fromtimestamp(int(moment), UTC)))

    def linked(self, commit: str) -> Commit:
        """Describe a commit, with the address of its page."""
        page = self.web_page()
        path = "commits" if "bitbucket.org" in (page or "") else "commit"
        return replace(self.describe(commit), link=page and f"{page}/{path}/{commit}")

    def files(self, commit: str, depth: int = 0) -> dict[str, bytes]:
        """Return a commit's files, with those of its submodules, and with a copy in place of each link that stays
        within them.
        """
        rows = self._git("ls-tree", "-r", "-l", "-z", commit).decode(errors="replace").split("\0")[:-1]
        entries = {path: about.split() for about, _, path in (row.partition("\t") for row in rows)}
        blobs = {path: entry for path, entry in entries.items() if entry[0] != _SUBMODULE}
        check_size(sum(int(entry[3]) for entry in blobs.values()), self.name)
        batch = io.BytesIO(
            self._git("cat-file", "--batch", stdin="".join(entry[2] + "\n" for entry in blobs.values()).encode())
        )
        files = {path: batch.read(int(batch.readline().split()[2]) + 1)[:-1] for path in blobs}
        links = {path: files.pop(path).decode(errors="replace") for path, entry in blobs.items() if entry[0] == _LINK}
        for path in entries.keys() - blobs.keys() if depth < _DEEPEST else ():
            # Many serve only the tests. If the build needs one, it fails, and the notice has said why.
            try:
                module = self._submodule(commit, path)
                within = module.files(module.fetch_one(entries[path][2]), depth + 1) if module else {}
            except (InputError, Refused) as refusal:
                self._left_out.get(path, partial(self._sources.progress.notice, f"Going on without {path}: {refusal}."))
                continue
            files |= {f"{path}/{name}": content for name, content in within.items()}
        real = dict(files)
        for path, link in links.items():
            target = posixpath.normpath(posixpath.join(path, "..", link))
            files |= {
                path + name.removeprefix(target): real[name] for name in real if f"{name}/".startswith(target + "/")
            }
            check_size(sum(map(len, files.values())), self.name)
        return files

    def _submodule(self, commit: str, path: str) -> "Repository | None":
        """Open a submodule: the user's own checkout of it if there is one, and else where .gitmodules says."""
        own = Path(self.address, path).resolve()
        if self.is_local and own.is_relative_to(self.address) and (own / ".git").exists():
            return Repository(self._sources, str(own))
        try:
            lines = self._text("config", "--no-includes", "--blob", f"{commit}:.gitmodules", "--list").splitlines()
        except InputError:
            return None
        settings = dict(line.partition("=")[::2] for line in lines)
        key = next((key for key, given in settings.items() if key.endswith(".path") and given == path), "")
        name = key.removesuffix(".path")
        if not (url := settings.get(name + ".url")) or settings.get(name + ".update") == "none":
            return None
        origin = _over_https(self._origin())
        if url.startswith(("./", "../")):
            url = urljoin(origin.rstrip("/") + "/", url)
        # A stranger's file must not have us use the user's keys, read the user's other repositories, or call anyone.
        url = _over_https(url)
        if re.match(r"(https?|git)://", url):
            if host(url) != host(origin):
                self._sources.consent.check(url, f"the submodule {path} of {self.name}")
        elif not (origin.startswith(("/", "file://")) and url.startswith(("/", "file://"))):
            raise InputError(f"the submodule {path} of {self.name} lies at {url}, which is not fetched")
        return Repository(self._sources, url, is_a_strangers=True)

    def _origin(self) -> str:
        """Return the repository's address or, for a folder that was cloned, the one that it was cloned from."""
        if self.is_local:
            with suppress(InputError):
                named = git(self._sources, Path(self.address), "config", "--local", "remote.origin.url")
                return named.decode(errors="replace").strip()
        return self.address

    def web_page(self) -> str | None:
        """Say where people can look at its commits."""
        address = _over_https(self._origin())
        return without_credentials(address).rstrip("/").removesuffix(".git") if re.match("https?://", address) else None
