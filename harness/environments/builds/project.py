"""A project's sources, and what they say about their build. They are only read here, never executed."""

import hashlib
import io
import posixpath
import re
import tarfile
import tomllib
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from harness.base.errors import InputError, Untestable
from harness.base.model.python import DEFAULT_PYTHON
from harness.base.model.values import digest
from harness.base.text import one_line
from harness.recipes.requirements import applicable_requirements
from harness.sources.metadata import is_metadata

_MOST_UNPACKED_BYTES = 400 << 20
_COMPILED_SOURCE = re.compile(r"\.(c|cc|cpp|cxx|pyx|rs)$")
# Matches "tests/helper.c" and "python/examples/demo/Cargo.lock".
_OUTSIDE_THE_PACKAGE = re.compile(r"(^|/)(tests?|docs?|examples?|benchmarks?)/")
# Tools that ask git, as pyproject.toml or setup.py names them: "setuptools_scm", or a call of ["git", "describe"].
_USES_GIT = re.compile(
    rb"setuptools.scm|scm_version|versioneer|versioningit|dynamic.versioning|git.version|\bpbr\b|git\W+describe"
)
# versioneer's setting: `tag_prefix = v`, `tag_prefix = "widget-"`, or empty.
_TAG_PREFIX = re.compile(rb"""(?m)^tag_prefix *[=:] *['"]?((?:\w[\w./-]*)?)""")
_BUILD_FILES = ("pyproject.toml", "setup.py")
_DEFAULT_BUILD_SYSTEM = {
    "requires": ["setuptools>=40.8", "wheel"],
    "build-backend": "setuptools.build_meta:__legacy__",
    "backend-path": [],
}


class _ArchiveMember(NamedTuple):
    name: str
    size: int
    read: Callable[[], bytes]


def _regular_files(path: Path) -> Iterator[_ArchiveMember]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zip_archive:
            for info in zip_archive.infolist():
                if not info.is_dir():
                    yield _ArchiveMember(info.filename, info.file_size, partial(zip_archive.read, info))
        return
    with tarfile.open(path) as tar_archive:
        for member in tar_archive:
            if not member.isreg():
                continue
            content = tar_archive.extractfile(member)
            if content:
                yield _ArchiveMember(member.name, member.size, content.read)


def read_sdist(path: Path) -> dict[str, bytes]:
    """Return an sdist's files, by their names below the folder that holds them all."""
    files = {}
    total_size = 0
    try:
        for member in _regular_files(path):
            total_size += member.size
            if total_size > _MOST_UNPACKED_BYTES:
                raise Untestable("build", f"{path.name} unpacks to more than {_MOST_UNPACKED_BYTES >> 20} MiB")
            # Normalising the name as an absolute path drops any ".." that would leave the archive.
            safe_name = posixpath.normpath("/" + member.name).lstrip("/")
            _, _, name = safe_name.partition("/")
            if name:
                files[name] = member.read()
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise Untestable("build", f"{path.name} cannot be unpacked: {one_line(str(error))}") from None
    return files


def _is_list_of_text(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


@dataclass(frozen=True)
class SourceTree:
    """The files of an sdist, a checkout or a commit, from which a wheel is built."""

    label: str
    """What messages call it, such as "widget 1.0" or "commit 1a2b3c4d5e"."""
    files: Mapping[str, bytes]
    extra_requirements: tuple[str, ...] = ()
    """Build requirements beyond those that it declares."""
    folder: str = ""
    """Where its pyproject.toml or setup.py is among the files: empty, or a path that ends with a slash."""
    repository_key: str | None = None
    """Identifies the repository, if its other commits are built too and may share compiled objects."""
    tag_prefix: str = ""
    """What comes before the version in its git tags, such as "v"."""
    archive: Path | None = None
    """The same files as a tar file. A project that has one is built in place, as for an editable install."""

    def _read(self, name: str) -> bytes:
        """Return a file in the project's folder, or b"" if there is none."""
        return self.files.get(self.folder + name, b"")

    @property
    def sources(self) -> dict[str, bytes]:
        """Its files without the output of an earlier build, which setuptools would take in place of the code."""
        # Matches "build/lib/" and "build/temp.linux-x86_64-3.12/".
        build_output = re.compile(re.escape(self.folder) + r"build/(lib|temp|bdist|scripts)([.-][^/]*)?/")
        return {name: content for name, content in self.files.items() if not build_output.match(name)}

    @cached_property
    def digest(self) -> str:
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}
        return digest(hashes, self.folder)

    @property
    def is_sdist(self) -> bool:
        return bool(self._read("PKG-INFO"))

    @property
    def needs_git(self) -> bool:
        """Whether its build asks git for its version or its list of files. An sdist has both written down."""
        if self.is_sdist:
            return False
        return bool(_USES_GIT.search(self._read("pyproject.toml") + self._read("setup.py")))

    def tag(self, version: str) -> str:
        """Return the git tag from which the build would read that version.

        versioneer ignores a tag that lacks the prefix in its settings.
        """
        configured = _TAG_PREFIX.search(self._read("pyproject.toml") + b"\n" + self._read("setup.cfg"))
        prefix = configured[1].decode() if configured else self.tag_prefix
        return prefix + version

    @cached_property
    def build_system(self) -> dict[str, Any]:
        """The [build-system] table of its pyproject.toml, with defaults for the missing keys."""
        if not any(self.folder + name in self.files for name in _BUILD_FILES):
            raise InputError(f"{self.label} has neither pyproject.toml nor setup.py at its top, so it cannot be built")
        try:
            pyproject = tomllib.loads(self._read("pyproject.toml").decode())
            table = _DEFAULT_BUILD_SYSTEM | dict(pyproject.get("build-system", {}))
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.label}: pyproject.toml cannot be read: {error}") from None
        has_lists_of_text = _is_list_of_text(table["requires"]) and _is_list_of_text(table["backend-path"])
        if not has_lists_of_text or not isinstance(table["build-backend"], str):
            raise InputError(f"{self.label}: in pyproject.toml, [build-system] holds something other than text")
        return table

    def check(self) -> None:
        """Raise InputError if its build system is missing, or has requirements that cannot be used."""
        applicable_requirements(self.label, self.build_system["requires"], f"{DEFAULT_PYTHON}.0", "x86_64")

    @property
    def cargo_locks(self) -> list[bytes]:
        names = [name for name in self.files if posixpath.basename(name) == "Cargo.lock"]
        return [self.files[name] for name in names if not _OUTSIDE_THE_PACKAGE.search(name)]

    @property
    def build_tools(self) -> list[str]:
        """The system packages that its build needs. An optional C module must be built too, as it is for users."""
        names = [name for name in self.files if name.startswith(self.folder) and not _OUTSIDE_THE_PACKAGE.search(name)]
        if any(posixpath.basename(name) == "Cargo.toml" for name in names):
            return ["compiler", "rust"]
        declares_extensions = re.search(rb"cffi_modules|ext_modules", self._read("setup.py"))
        if declares_extensions or any(_COMPILED_SOURCE.search(name) for name in names):
            return ["compiler"]
        return []


def _is_buildable(folder: str, files: Mapping[str, bytes]) -> bool:
    """Say whether a folder can be built. A pyproject.toml may hold nothing but the settings of tools."""
    pyproject = files.get(folder + "pyproject.toml", b"")
    has_project_table = re.search(rb"(?m)^\[(project|build-system|tool\.poetry)\]", pyproject)
    return bool(has_project_table) or folder + "setup.py" in files


def _project_folders(files: Mapping[str, bytes]) -> list[str]:
    """List the folders that can be built or, if there are none, all with a build file. The shortest comes first."""
    with_build_file = set()
    for name in files:
        basename = posixpath.basename(name)
        if basename in _BUILD_FILES:
            with_build_file.add(name.removesuffix(basename))
    folders = sorted(with_build_file, key=lambda folder: (len(folder), folder))
    return [folder for folder in folders if _is_buildable(folder, files)] or folders


def find_project_folder(subject: str, files: Mapping[str, bytes]) -> str:
    """Find the folder that builds the subject, in a repository that may hold several projects.

    In order of preference, it is the one that declares the subject's name, the top folder, a folder named after the
    subject, or the one with the shortest path.
    """
    # For "my-widget", this matches `name = "my_widget"` and `name = My.Widget`.
    any_spelling = subject.replace("-", "[-_.]").encode()
    declares_subject = re.compile(rb"""(?im)\bname\s*=\s*['"]?%s(['"]|\s*$)""" % any_spelling)
    folders = _project_folders(files)
    for folder in folders:
        if any(declares_subject.search(files.get(folder + name, b"")) for name in (*_BUILD_FILES, "setup.cfg")):
            return folder
    if not folders or "" in folders:
        return ""
    for folder in folders:
        if canonicalize_name(posixpath.basename(folder.removesuffix("/"))) == subject:
            return folder
    return folders[0]


def metadata_of(label: str, wheel: bytes) -> bytes:
    """Return a wheel's METADATA file. Raises InputError if it has none."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(wheel)) as archive:
        for name in archive.namelist():
            if is_metadata(name):
                return archive.read(name)
    raise InputError(f"{label} is not a wheel: it is not a zip file with a METADATA file in it")
