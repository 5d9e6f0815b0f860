"""Read the packages of uv.lock, pylock.toml, poetry.lock or a requirements file. Nothing of the project is run."""

import posixpath
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.markers import InvalidMarker, Marker
from packaging.pylock import Pylock, PylockValidationError
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from uv import find_uv_bin

from harness.base.errors import InputError
from harness.base.host.disk import write_atomically
from harness.base.text import one_line
from harness.sources.wiring import Sources

from .application import Application, Part, requirement_of, text_of, toml_of

# Gives a file of one side by its path: from the disk, or as it was at a git ref. None if there is none.
Reader = Callable[[str], bytes | None]
_MOST_INCLUDES = 50


@dataclass
class Listing:
    """What a lock asks for on one Python."""

    versions: dict[str, str] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)
    """Packages that no index has: the path of a folder or a wheel, or git+URL@REF."""
    ranges: dict[str, Requirement] = field(default_factory=dict)
    """The lines that pin nothing, by where they stand."""
    extras: list[Requirement] = field(default_factory=list)
    """The pins that ask for extras."""
    is_a_menu: bool = False
    """Whether it pins every group and platform at once, so that only what is required is to be installed."""

    def pin(self, label: str, name: str, version: str) -> None:
        try:
            public = Version(version).public
        except InvalidVersion:
            raise InputError(f'{label}: "{version}" is not a version of {name}') from None
        if Version(self.versions.setdefault(name := canonicalize_name(name), public)) != Version(public):
            raise InputError(f"{label} pins {name} at {public}, and it is also pinned at {self.versions[name]}")


def _lines(name: str, content: bytes) -> Iterator[tuple[str, str]]:
    """Yield each line of a requirements file with where it stands, joined and without comments or hashes."""
    joined, first = "", 0
    for number, line in enumerate([*text_of(name, content).splitlines(), ""], 1):
        joined, first = joined + re.sub(r"(^|\s)#.*", "", line).strip(), first or number
        if joined.endswith("\\"):
            joined = joined[:-1] + " "
            continue
        if bare := re.sub(r"\s--hash[= ]\S+", "", joined).strip():
            yield f"{name}:{first}", bare
        joined, first = "", 0


class LockReader:
    def __init__(
        self, sources: Sources, application: Application, parts: Sequence[Part], markers: dict[str, str]
    ) -> None:
        """Prepare to read locks for these groups and extras, in the environment that `markers` describe."""
        self._sources, self._application, self._parts, self._markers = sources, application, parts, markers

    def read(self, names: Sequence[str], read: Reader) -> Listing:
        pins = Listing()
        for name in names:
            content = read(name) or b""
            start = text_of(name, content)[:4000]
            if re.search(r"(?m)^created-by\s*=", start):
                self._pylock(name, content, pins)
            elif re.match(r"(#.*\s+)*version = \d", start):
                self._requirements(name, self._exported(name, content, read), read, pins, [])
            elif re.search(r"(?m)^\[\[package\]\]", start):
                self._poetry(name, content, pins)
            elif name.endswith((".toml", ".json", ".yaml", ".yml", "Pipfile.lock")):
                raise InputError(
                    f"{name} is none of uv.lock, pylock.toml, poetry.lock and a file of pinned requirements"
                )
            else:
                self._requirements(name, content, read, pins, [])
        return pins

    def _holds(self, label: str, marker: object) -> bool:
        try:
            return not marker or Marker(str(marker)).evaluate(self._markers)
        except InvalidMarker:
            raise InputError(f'{label}: "{marker}" is not a marker') from None

    def _exported(self, name: str, content: bytes, read: Reader) -> bytes:
        """Have uv turn its lock into requirements, in a copy that holds nothing but the lock and the pyproject
        files.
        """
        packages = [
            one for one in toml_of(name, content).get("package", []) if {"editable", "virtual"} & {*one["source"]}
        ]
        has = {("group", one) for package in packages for one in package.get("dev-dependencies", ())}
        has |= {("extra", one) for package in packages for one in package.get("optional-dependencies", ())}
        wanted = {(part.kind, canonicalize_name(part.name)) for part in self._parts} & has
        command = [find_uv_bin(), "export", "--frozen", "--offline", "--no-config", "--no-python-downloads", "--quiet"]
        command += [
            "--no-cache",
            "--all-packages",
            "--no-default-groups",
            "--no-hashes",
            "--no-header",
            "--no-annotate",
        ]
        with self._sources.cache.scratch() as scratch:
            write_atomically(scratch / "uv.lock", text_of(name, content).encode())
            for file in (one for one in self._application.files if posixpath.basename(one) == "pyproject.toml"):
                if (text := read(file)) is not None:
                    write_atomically(scratch / file, text)
            words = [*command, f"--python={sys.executable}", *(f"--{kind}={part}" for kind, part in sorted(wanted))]
            done = self._sources.stop.run(words, env=self._sources.web.environment(), cwd=scratch)
            said = done.stderr.decode(errors="replace").replace(f"{scratch}/", "")
        if done.returncode:
            raise InputError(f"uv cannot read {name}: {one_line(said.removeprefix('error: '), 500)}")
        return done.stdout

    def _pylock(self, name: str, content: bytes, pins: Listing) -> None:
        try:
            lock = Pylock.from_dict(toml_of(name, content))
        except PylockValidationError as error:
            raise InputError(f"{name} cannot be read: {error}") from None
        groups = {*(lock.default_groups or ()), *(one.name for one in self._parts if one.kind == "group")}
        chosen = {"dependency_groups": groups, "extras": {one.name for one in self._parts if one.kind == "extra"}}
        for one in (
            one for one in lock.packages if not one.marker or one.marker.evaluate(self._markers | chosen, "lock_file")
        ):
            if one.vcs:
                folder = f"#subdirectory={one.vcs.subdirectory}" if one.vcs.subdirectory else ""
                pins.sources.append(f"{one.vcs.type}+{one.vcs.url or one.vcs.path}@{one.vcs.commit_id}{folder}")
            elif one.directory or one.archive:
                pins.sources.append(
                    one.directory.path if one.directory else str(one.archive and (one.archive.path or one.archive.url))
                )
            else:
                pins.pin(name, one.name, str(one.version))

    def _poetry(self, name: str, content: bytes, pins: Listing) -> None:
        pins.is_a_menu = True
        for one in toml_of(name, content).get("package", []):
            source, markers = one.get("source", {}), one.get("markers", "")
            markers = list(markers.values()) if isinstance(markers, dict) else [markers]
            # Which extras are wanted is settled by the project's requirements, and not here.
            if not any("extra" in marker or self._holds(name, marker) for marker in markers):
                continue
            if source.get("type") == "git":
                pins.sources.append(f"git+{source['url']}@{source.get('resolved_reference', 'HEAD')}")
            elif source.get("type") in ("directory", "file", "url"):
                pins.sources.append(source["url"])
            else:
                pins.pin(name, str(one.get("name")), str(one.get("version")))

    def _requirements(self, name: str, content: bytes, read: Reader, pins: Listing, seen: list[str]) -> None:
        seen.append(name)
        for label, line in _lines(name, content):
            if included := re.fullmatch(r"(?:-r\s*|--requirement[= ]\s*)(.+)", line):
                other = posixpath.normpath(posixpath.join(posixpath.dirname(name), included[1].replace("\\", "/")))
                if (text := read(other)) is None or len(seen) > _MOST_INCLUDES:
                    raise InputError(f"{label}: there is no {other}, or more than {_MOST_INCLUDES} files are included")
                if other not in seen:
                    self._requirements(other, text, read, pins, seen)
            elif re.match(r"-e|--editable|[./]|\w+\+\w+://|file:|https?://", line):
                where, _, marker = re.sub(r"^(-e|--editable=?)\s*", "", line).partition(" ;")
                pins.sources += [_as_source(where)] if self._holds(label, marker.strip()) else []
            elif not line.startswith("-"):
                self._requirement(label, requirement_of(label, line), pins)

    def _requirement(self, label: str, wanted: Requirement, pins: Listing) -> None:
        if not self._holds(label, wanted.marker):
            return
        pins.extras += [wanted] if wanted.extras else []
        exact = [one.version for one in wanted.specifier if one.operator in ("==", "===") and "*" not in one.version]
        if wanted.url:
            pins.sources.append(_as_source(wanted.url))
        elif exact:
            pins.pin(label, wanted.name, exact[0])
        else:
            pins.ranges[label] = wanted


def _as_source(where: str) -> str:
    where = re.sub(r"\[[\w, -]*\]$", "", where.strip())
    return url2pathname(urlsplit(where).path) if where.startswith("file:") else where
