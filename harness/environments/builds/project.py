"""A project's sources, and what they say of their build. They are read, never executed."""

import hashlib
import io
import posixpath
import re
import tarfile
import tomllib
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from harness.base.errors import InputError, Untestable
from harness.base.model.python import USUAL
from harness.base.model.values import digest
from harness.base.text import one_line
from harness.recipes.requirements import applicable
from harness.sources.metadata import is_metadata

MOST_BYTES = 400 << 20
_COMPILED = re.compile(r"\.(c|cc|cpp|cxx|pyx|rs)$")
_BESIDE = re.compile(r"(^|/)(tests?|docs?|examples?|benchmarks?)/")
_ASKS_GIT = re.compile(
    rb"setuptools.scm|scm_version|versioneer|versioningit|dynamic.versioning|git.version|\bpbr\b|git\W+describe"
)
_TAG_PREFIX = re.compile(rb"""(?m)^tag_prefix *[=:] *['"]?((?:\w[\w./-]*)?)""")
_BUILD_FILES = ("pyproject.toml", "setup.py")
_LEGACY = {
    "requires": ["setuptools>=40.8", "wheel"],
    "build-backend": "setuptools.build_meta:__legacy__",
    "backend-path": [],
}


def _members(path: Path) -> Iterator[tuple[str, int, Callable[[], bytes]]]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zipped:
            yield from (
                (one.filename, one.file_size, partial(zipped.read, one))
                for one in zipped.infolist()
                if not one.is_dir()
            )
        return
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isreg() and (content := archive.extractfile(member)):
                yield member.name, member.size, content.read


def read_sdist(path: Path) -> dict[str, bytes]:
    """Return the archive's files, without the folder that holds them all."""
    files, total = {}, 0
    try:
        for name, length, read in _members(path):
            if (total := total + length) > MOST_BYTES:
                raise Untestable("build", f"{path.name} unpacks to more than {MOST_BYTES >> 20} MiB")
            if below := posixpath.normpath("/" + name).lstrip("/").partition("/")[2]:
                files[below] = read()
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise Untestable("build", f"{path.name} cannot be unpacked: {one_line(str(error))}") from None
    return files


@dataclass(frozen=True)
class Project:
    label: str
    files: Mapping[str, bytes]
    also_requires: tuple[str, ...] = ()
    folder: str = ""
    """Where among the files its pyproject.toml or setup.py lies: empty, or a path that ends with a slash."""
    lineage: str | None = None
    """Names the repository, for a project whose other commits are built too and may share compiled objects."""
    tag_prefix: str = ""
    """What stands before a version in its tags."""
    archive: Path | None = None
    """The same files as a tar file. A project that has one is built in place, as for an editable install."""

    def own(self, name: str) -> bytes:
        return self.files.get(self.folder + name, b"")

    @property
    def sources(self) -> dict[str, bytes]:
        """Its files, without what an earlier build left, which setuptools would take in place of the code as it
        is now.
        """
        leftover = re.compile(re.escape(self.folder) + r"build/(lib|temp|bdist|scripts)([.-][^/]*)?/")
        return {name: content for name, content in self.files.items() if not leftover.match(name)}

    @cached_property
    def digest(self) -> str:
        return digest({name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}, self.folder)

    @property
    def asks_git(self) -> bool:
        """Whether its build asks git for its version or its list of files. An sdist has both written down."""
        return not self.own("PKG-INFO") and bool(_ASKS_GIT.search(self.own("pyproject.toml") + self.own("setup.py")))

    def tag(self, version: str) -> str:
        """Return the tag from which the build reads that version.

        versioneer takes none without the prefix of its settings.
        """
        own = _TAG_PREFIX.search(self.own("pyproject.toml") + b"\n" + self.own("setup.cfg"))
        return (own[1].decode() if own else self.tag_prefix) + version

    @cached_property
    def build_system(self) -> dict[str, Any]:
        if not {self.folder + name for name in _BUILD_FILES} & self.files.keys():
            raise InputError(f"{self.label} has neither pyproject.toml nor setup.py at its top, so it cannot be built")
        try:
            table = _LEGACY | dict(tomllib.loads(self.own("pyproject.toml").decode()).get("build-system", {}))
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.label}: pyproject.toml cannot be read: {error}") from None
        lists = table["requires"], table["backend-path"]
        if not isinstance(table["build-backend"], str) or not all(
            isinstance(items, list) and all(isinstance(item, str) for item in items) for items in lists
        ):
            raise InputError(f"{self.label}: in pyproject.toml, [build-system] holds something other than text")
        return table

    def check(self) -> None:
        """Raise InputError if it cannot be built."""
        applicable(self.label, self.build_system["requires"], f"{USUAL}.0", "x86_64")

    @property
    def cargo_locks(self) -> list[bytes]:
        names = (name for name in self.files if name.rpartition("/")[2] == "Cargo.lock")
        return [self.files[name] for name in names if not _BESIDE.search(name)]

    @property
    def tools(self) -> list[str]:
        """The system packages that its build needs. An optional C module must be built too, as it is for users."""
        own = [name for name in self.files if name.startswith(self.folder) and not _BESIDE.search(name)]
        if any(name.rpartition("/")[2] == "Cargo.toml" for name in own):
            return ["compiler", "rust"]
        generates = re.search(rb"cffi_modules|ext_modules", self.own("setup.py"))
        return ["compiler"] if generates or any(map(_COMPILED.search, own)) else []


def _is_project(folder: str, files: Mapping[str, bytes]) -> bool:
    """Say whether a folder can be built. A pyproject.toml may hold nothing but the settings of tools."""
    tables = re.search(rb"(?m)^\[(project|build-system|tool\.poetry)\]", files.get(folder + "pyproject.toml", b""))
    return bool(tables) or folder + "setup.py" in files


def folder_of(subject: str, files: Mapping[str, bytes]) -> str:
    """Find the folder that builds the subject, in a repository that may hold several projects."""
    spelled = re.sub("-", "[-_.]", subject).encode()
    named = re.compile(rb"""(?im)\bname\s*=\s*['"]?%s(['"]|\s*$)""" % spelled)
    folders = sorted(
        {name.removesuffix(leaf) for name in files for leaf in _BUILD_FILES if posixpath.basename(name) == leaf},
        key=len,
    )
    folders = [folder for folder in folders if _is_project(folder, files)] or folders
    for folder in folders:
        if any(named.search(files.get(folder + leaf, b"")) for leaf in (*_BUILD_FILES, "setup.cfg")):
            return folder
    alike = (folder for folder in folders if canonicalize_name(posixpath.basename(folder[:-1])) == subject)
    return "" if "" in folders else next(alike, folders[0] if folders else "")


def metadata_of(label: str, wheel: bytes) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
            return archive.read(next(filter(is_metadata, archive.namelist())))
    except (zipfile.BadZipFile, StopIteration):
        raise InputError(f"{label} is not a wheel: it is no zip file with a METADATA") from None
