"""Read a git repository through a bare copy in the cache. Only objects are read, so no hook or filter runs."""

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
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

from harness.base.errors import HarnessError, InputError, Refused, SourceError, without_credentials
from harness.base.host.threads import Once
from harness.base.model.commits import Commit
from harness.base.model.values import digest, timestamp
from harness.base.text import one_line

from .clients import Sources
from .github import token_for
from .web import host

MAX_SOURCE_BYTES = 200 << 20
_MAX_SUBMODULE_DEPTH = 4
_TIMEOUT_SECONDS = 3600
_LINK_MODE = "120000"
_SUBMODULE_MODE = "160000"
_SHA256_HEX_LENGTH = 64
_DEFAULT_BRANCH_NAMES = ("main", "master", "trunk")
# Under a hook or `git bisect run`, these point at the user's own repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")

# `main`, `v1.2^{commit}` or `HEAD~3`, but nothing that git could take for an option.
_REF = re.compile(r"[\w@][\w./+@~^{}-]*")
_HTTP_URL_WITHOUT_CREDENTIALS = re.compile(r"https?://[^@]*$")
# The start of `ssh://git@example.com:22/path` or `git@example.com:path`. One of the two groups is the host.
_SSH_PREFIX = re.compile(r"^(?:ssh://(?:[\w.-]+@)?([\w.-]+)(?::\d+)?/|[\w.-]+@([\w.-]+):)")
_AUTHENTICATION_FAILURE = re.compile("could not read (Username|Password)|Authentication failed|returned error: 40[13]")
_NETWORK_FAILURE = re.compile("unable to access|Could not resolve|Connection|timed out|early EOF|RPC failed")


def _token_variables(address: str, setting_number: int) -> dict[str, str]:
    """Return the variables that make git send GITHUB_TOKEN to this one repository, if its host may have it.

    On the command line, other users of the machine could see the token.
    """
    if not _HTTP_URL_WITHOUT_CREDENTIALS.match(address):
        return {}
    token = token_for(host(address))
    if not token:
        return {}
    credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    return {
        f"GIT_CONFIG_KEY_{setting_number}": f"http.{address}.extraHeader",
        f"GIT_CONFIG_VALUE_{setting_number}": f"Authorization: Basic {credentials}",
        "GIT_CONFIG_COUNT": str(setting_number + 1),
    }


def _git_environment(sources: Sources, send_token_to: str) -> dict[str, str]:
    env = {name: text for name, text in sources.web.environment().items() if name not in _REPOSITORY_VARIABLES}
    env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file", "GIT_OPTIONAL_LOCKS": "0"}
    # A partial clone would otherwise fetch missing objects, with a command that its own settings may name.
    env |= {"GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
    env |= _token_variables(send_token_to, setting_number=int(env.get("GIT_CONFIG_COUNT") or 0))
    env.setdefault("GIT_SSL_CAINFO", sources.web.certificates)
    return env


def _error_type(stderr: str) -> type[HarnessError]:
    if _AUTHENTICATION_FAILURE.search(stderr):
        return Refused
    if _NETWORK_FAILURE.search(stderr):
        return SourceError
    return InputError


def git(
    sources: Sources, folder: Path, *arguments: str, stdin: bytes = b"", bare: bool = False, send_token_to: str = ""
) -> bytes:
    """Run git in a folder without hooks or prompts, and return its stdout.

    Raises Refused if a server denies access, SourceError if it cannot be reached, and InputError for other failures.
    """
    if not shutil.which("git"):
        raise InputError("this needs the git command; install it, or give a patch")
    env = _git_environment(sources, send_token_to)
    command = ["git", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", "-c", "gc.auto=0"]
    if bare:
        # With safe.bareRepository=explicit, git does not use a bare repository just because it runs in one.
        command.append("--git-dir=.")
    process = sources.stop.run([*command, *arguments], stdin=stdin, env=env, cwd=folder, timeout=_TIMEOUT_SECONDS)
    if process.returncode != 0:
        stderr = one_line(process.stderr.decode(errors="replace"))
        raise _error_type(stderr)(f"git {arguments[0]} failed: {stderr}")
    return process.stdout


def check_size(size: int, label: str, max_bytes: int = MAX_SOURCE_BYTES) -> None:
    if size > max_bytes:
        raise InputError(f"{label} has more than {max_bytes >> 20} MiB of files that git does not ignore")


def _ssh_to_https(address: str) -> str:
    return _SSH_PREFIX.sub(r"https://\1\2/", address)


def _is_on_this_machine(address: str) -> bool:
    return address.startswith(("/", "file://"))


class _TreeEntry(NamedTuple):
    """The columns of `git ls-tree --long`."""

    mode: str
    type: str
    hash: str
    size: str


class Repository:
    """A git repository, given by a URL or a folder. Nothing is fetched until `update` or `fetch_ref` is called.

        repository = Repository(sources, "https://github.com/pallets/click")
        files = repository.files(repository.fetch_one("8.1.0"))

    An `untrusted` address comes from somebody else's file, and is fetched without the user's token.
    """

    def __init__(self, sources: Sources, address: str, *, untrusted: bool = False) -> None:
        self._sources = sources
        self._send_token_to = "" if untrusted else address
        path = Path(address).expanduser()
        self.is_local = path.is_dir()
        self.address = str(path.resolve()) if self.is_local else address
        public_address = without_credentials(self.address)
        self.key = digest(public_address)[:16]
        self.name = posixpath.basename(public_address.rstrip("/")).removesuffix(".git")
        self._copy = sources.cache.path("repositories", self.key)
        self._skipped_submodule_notices: Once[None] = Once()

    def _git(self, *arguments: str, stdin: bytes = b"", bare: bool = True) -> bytes:
        return git(self._sources, self._copy, *arguments, stdin=stdin, bare=bare, send_token_to=self._send_token_to)

    def _git_text(self, *arguments: str) -> str:
        return self._git(*arguments).decode(errors="replace").strip()

    def _create_copy(self) -> None:
        """Make the empty copy. It must use the same hash algorithm as the original."""
        self._copy.mkdir(parents=True, exist_ok=True)
        listing = self._git("ls-remote", "--", self.address, "HEAD", "refs/heads/*", bare=False).split()
        options = ["--quiet", "--bare", "--template="]
        if listing and len(listing[0]) == _SHA256_HEX_LENGTH:
            options.append("--object-format=sha256")
        self._git("init", *options)

    def _is_shallow(self) -> bool:
        return (self._copy / "shallow").exists()

    def _fetch(self, *refspecs: str, options: Sequence[str] = ()) -> None:
        with self._sources.cache.lock("repository-" + self.key):
            if not (self._copy / "HEAD").exists():
                self._create_copy()
            common_options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--update-shallow")
            self._git("fetch", *common_options, *options, "--", self.address, *refspecs)

    def update(self) -> None:
        """Fetch the whole history."""
        refspecs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
        if self.is_local:
            refspecs.append("+refs/remotes/*:refs/remotes/*")
        options = ["--prune"]
        if self._is_shallow():
            options.append("--unshallow")
        with self._sources.progress.activity(f"Fetching the history of {self.name}"):
            self._fetch(*refspecs, options=options)
            # A repository's HEAD may name a branch that it does not have.
            with suppress(InputError):
                self._fetch("+HEAD:refs/their-head")
                self._git("symbolic-ref", "HEAD", "refs/their-head")

    def find(self, ref: str) -> str | None:
        """Return the full hash of a commit, or None if it has not been fetched."""
        if not _REF.fullmatch(ref):
            raise InputError(f'"{ref}" is not a git ref')
        with suppress(InputError, OSError):
            return self._git_text("rev-parse", "--verify", "--quiet", ref + "^{commit}")
        return None

    def _default_branch_refs(self) -> list[str]:
        """List the refs that may be the default branch, the most likely first."""
        is_working_tree = self.is_local and Path(self.address, ".git").exists()
        if not is_working_tree:
            return ["HEAD"]
        refs = []
        for remote in ("upstream", "origin"):
            refs += [f"refs/remotes/{remote}/{name}" for name in ("HEAD", *_DEFAULT_BRANCH_NAMES)]
        refs += [f"refs/heads/{name}" for name in _DEFAULT_BRANCH_NAMES]
        branches = self._git_text("for-each-ref", "--format=%(refname)", "refs/heads").splitlines()
        if len(branches) == 1:
            refs += branches
        return refs

    def head(self) -> str:
        """Return the head of the default branch. In a clone that is the remote's, whichever branch is checked out."""
        for ref in self._default_branch_refs():
            commit = self.find(ref)
            if commit:
                return commit
        raise InputError(f"{self.name} has no default branch")

    def head_on(self, day: datetime) -> str | None:
        """Return the commit that was the head of the default branch at that time, if there was one."""
        return self._git_text("rev-list", "-1", "--first-parent", f"--before={day.isoformat()}", self.head()) or None

    def fetch_ref(self, ref: str) -> str:
        """Fetch a ref with as little history as the server allows, and return its commit's full hash."""
        if self.find(ref) == ref:
            return ref
        local_ref = f"refs/wanted/{digest(ref)[:16]}"
        with suppress(InputError):
            has_full_history = self._copy.exists() and not self._is_shallow()
            options = [] if has_full_history else ["--depth=1"]
            self._fetch(f"+{ref}:{local_ref}", options=options)
            return self._git_text("rev-parse", local_ref + "^{commit}")
        # A server cannot be asked for an abbreviated hash or a relative name such as `main~3`.
        self.update()
        commit = self.find(ref)
        if not commit:
            raise InputError(f'{self.name} has no commit, branch or tag "{ref}"')
        return commit

    def tags(self) -> list[str]:
        return self._git_text("for-each-ref", "--format=%(refname:strip=2)", "refs/tags").splitlines()

    def parents_between(self, old: str, new: str) -> dict[str, list[str]]:
        """Return the parents of each commit in `old..new`. A commit is listed after its parents."""
        parents_by_commit = {}
        for line in self._git_text("rev-list", "--topo-order", "--reverse", "--parents", new, "^" + old).splitlines():
            commit, *parents = line.split()
            parents_by_commit[commit] = parents
        return parents_by_commit

    def merge_bases(self, first: str, second: str) -> list[str]:
        with suppress(InputError):
            return self._git_text("merge-base", "--all", first, second).split()
        return []

    def describe(self, commit: str) -> Commit:
        line = self._git_text("log", "-1", "--no-show-signature", "--format=%ct %s", commit)
        seconds, _, title = line.partition(" ")
        committed = datetime.fromtimestamp(int(seconds), UTC)
        return Commit(hash=commit, title=one_line(title, limit=200), date=timestamp(committed))

    def describe_with_link(self, commit: str) -> Commit:
        """Describe a commit, with a link to its web page if the repository has one."""
        web_page = self._web_page()
        link = None
        if web_page:
            section = "commits" if "bitbucket.org" in web_page else "commit"
            link = f"{web_page}/{section}/{commit}"
        return replace(self.describe(commit), link=link)

    def files(self, commit: str, submodule_depth: int = 0) -> dict[str, bytes]:
        """Return the content of each file of a commit, including its submodules.

        A symbolic link becomes a copy of its target. A link that leads outside these files is left out.
        """
        tree = self._list_tree(commit)
        blobs = {path: entry for path, entry in tree.items() if entry.mode != _SUBMODULE_MODE}
        check_size(sum(int(entry.size) for entry in blobs.values()), self.name)
        files = self._read_blobs(blobs)

        links = {}
        for path, entry in blobs.items():
            if entry.mode == _LINK_MODE:
                links[path] = files.pop(path).decode(errors="replace")
        for path, entry in tree.items():
            if entry.mode == _SUBMODULE_MODE and submodule_depth < _MAX_SUBMODULE_DEPTH:
                submodule_files = self._submodule_files(commit, path, entry, submodule_depth + 1)
                files |= {f"{path}/{name}": content for name, content in submodule_files.items()}
        return self._with_link_targets(files, links)

    def _list_tree(self, commit: str) -> dict[str, _TreeEntry]:
        listing = self._git("ls-tree", "-r", "-l", "-z", commit).decode(errors="replace")
        tree = {}
        for row in listing.split("\0")[:-1]:
            columns, _, path = row.partition("\t")
            tree[path] = _TreeEntry(*columns.split())
        return tree

    def _read_blobs(self, blobs: dict[str, _TreeEntry]) -> dict[str, bytes]:
        hashes = "".join(entry.hash + "\n" for entry in blobs.values())
        output = io.BytesIO(self._git("cat-file", "--batch", stdin=hashes.encode()))
        contents = {}
        for path in blobs:
            # Each blob comes as a line "HASH TYPE SIZE", the content, and a newline.
            size = int(output.readline().split()[2])
            contents[path] = output.read(size)
            output.read(1)
        return contents

    def _with_link_targets(self, regular_files: dict[str, bytes], links: dict[str, str]) -> dict[str, bytes]:
        """Add a copy of the file or folder that each link points to."""
        files = dict(regular_files)
        for path, link in links.items():
            target = posixpath.normpath(posixpath.join(path, "..", link))
            inside_target = target + "/"
            for name, content in regular_files.items():
                if name == target or name.startswith(inside_target):
                    files[path + name.removeprefix(target)] = content
            check_size(sum(map(len, files.values())), self.name)
        return files

    def _submodule_files(self, commit: str, path: str, entry: _TreeEntry, depth: int) -> dict[str, bytes]:
        try:
            submodule = self._open_submodule(commit, path)
            if not submodule:
                return {}
            return submodule.files(submodule.fetch_ref(entry.hash), depth)
        except (InputError, Refused) as error:
            # Many submodules serve only the tests. If the build needs this one, it fails, and the notice says why.
            notice = f"Continuing without {path}: {error}."
            self._skipped_submodule_notices.get(path, lambda: self._sources.progress.notice(notice))
            return {}

    def _submodule_url(self, commit: str, path: str) -> str | None:
        """Return a submodule's URL from .gitmodules. None if it has none, or is marked `update = none`."""
        try:
            listing = self._git_text("config", "--no-includes", "--blob", f"{commit}:.gitmodules", "--list")
        except InputError:
            return None
        settings = {}
        for line in listing.splitlines():
            key, _, text = line.partition("=")
            settings[key] = text
        for key, text in settings.items():
            if key.endswith(".path") and text == path:
                section = key.removesuffix(".path")
                if settings.get(f"{section}.update") == "none":
                    return None
                return settings.get(f"{section}.url")
        return None

    def _open_submodule(self, commit: str, path: str) -> "Repository | None":
        """Open the user's own checkout of a submodule if there is one, and otherwise its URL."""
        checkout = Path(self.address, path).resolve()
        if self.is_local and checkout.is_relative_to(self.address) and (checkout / ".git").exists():
            return Repository(self._sources, str(checkout))
        url = self._submodule_url(commit, path)
        if not url:
            return None
        origin = _ssh_to_https(self._origin())
        if url.startswith(("./", "../")):
            url = urljoin(origin.rstrip("/") + "/", url)

        # .gitmodules is untrusted. It must not make us use the user's SSH keys, connect to another host without
        # consent, or read the user's other repositories.
        url = _ssh_to_https(url)
        if re.match(r"(https?|git)://", url):
            if host(url) != host(origin):
                self._sources.consent.check(url, f"the submodule {path} of {self.name}")
        elif not (_is_on_this_machine(origin) and _is_on_this_machine(url)):
            raise InputError(f"the submodule {path} of {self.name} is at {url}, which is not fetched for safety")
        return Repository(self._sources, url, untrusted=True)

    def _origin(self) -> str:
        """Return the address that a local repository was cloned from, and otherwise the repository's own."""
        if self.is_local:
            with suppress(InputError):
                origin = git(self._sources, Path(self.address), "config", "--local", "remote.origin.url")
                return origin.decode(errors="replace").strip()
        return self.address

    def _web_page(self) -> str | None:
        address = _ssh_to_https(self._origin())
        if not re.match("https?://", address):
            return None
        return without_credentials(address).rstrip("/").removesuffix(".git")
