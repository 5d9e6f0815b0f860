"""What a lock of any kind asks for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from packaging.markers import InvalidMarker, Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.base.errors import InputError

# Gives a file of one side by its path: from the disk, or as it was at a git ref. None if there is none.
Reader = Callable[[str], bytes | None]
Tool = Literal["uv", "poetry", "pdm", "pipenv", "rye"]


@dataclass(frozen=True)
class Pin:
    """One release that a lock names."""

    name: str
    version: str
    file: str = ""
    """The file that names it."""
    hashes: frozenset[str] = frozenset()
    """The SHA-256 of each of its files that the lock allows."""
    index: str | None = None
    """The index that it must come from, if the lock says so."""


@dataclass
class LockContents:
    """What the lock files of one side ask for, on one Python."""

    pins: dict[str, Pin] = field(default_factory=dict)
    """These are installed."""
    optional: dict[str, list[Pin]] = field(default_factory=dict)
    """These are installed only if something requires them. A package may have several versions to choose from."""
    sources: list[str] = field(default_factory=list)
    """Packages that no index has: the path of a folder or a wheel, or git+URL@REF."""
    ranges: dict[str, Requirement] = field(default_factory=dict)
    """The lines that pin nothing, by where they stand."""
    constraints: list[Requirement] = field(default_factory=list)
    """The ranges that the pins were chosen from, as in requirements.in."""
    extras: list[Requirement] = field(default_factory=list)
    """The pins that ask for extras."""
    extra_indexes: list[str] = field(default_factory=list)
    """Further indexes, from which any package may come."""
    find_links: dict[str, str] = field(default_factory=dict)
    """Folders or pages of files from which any package may come, by where each is named."""
    tool: Tool | None = None
    """What keeps the lock, unless it is a file of requirements."""
    compilers: dict[str, list[str]] = field(default_factory=dict)
    """For each file that pip-compile or uv has written, the command that writes it again."""

    repeated: list[Pin] = field(default_factory=list)
    """The pins that a further file has too."""

    def add(self, label: str, pin: Pin) -> None:
        known = self.pins.setdefault(pin.name, pin)
        if Version(known.version) != Version(pin.version):
            raise InputError(f"{label} pins {pin.name} at {pin.version}, and {known.file} pins it at {known.version}")
        if known.file != pin.file:
            self.repeated.append(pin)

    def offer(self, pin: Pin) -> None:
        self.optional.setdefault(pin.name, []).append(pin)

    @property
    def all_pins(self) -> list[Pin]:
        return [*self.pins.values(), *(pin for versions in self.optional.values() for pin in versions)]

    @property
    def versions(self) -> dict[str, str]:
        """The version of each pinned package. Of several versions, the last counts."""
        return {pin.name: pin.version for pin in self.all_pins}


def make_pin(label: str, name: object, version: object, hashes: list[str], index: str | None = None) -> Pin:
    """Make a pin from a lock's words. `label` is its file, with or without a line. Each hash is as in "sha256:00"."""
    try:
        normal = str(Version(str(version)))
    except InvalidVersion:
        raise InputError(f'{label}: "{version}" is not a version of {name}') from None
    sha256 = frozenset(text.removeprefix("sha256:").lower() for text in hashes if text.startswith("sha256:"))
    file = label.rpartition(":")[0] if label.rpartition(":")[2].isdecimal() else label
    return Pin(canonicalize_name(str(name)), normal, file, sha256, index)


def git_source(url: str, ref: str, subdirectory: str | None) -> str:
    """Spell a package from git as git+URL@REF."""
    return f"git+{url.removeprefix('git+')}@{ref}" + (f"#subdirectory={subdirectory}" if subdirectory else "")


def holds(label: str, marker: object, environment: dict[str, str]) -> bool:
    """Say whether a lock's marker is true in the container."""
    try:
        return not marker or Marker(str(marker)).evaluate(environment)
    except InvalidMarker:
        raise InputError(f'{label}: "{marker}" is not a marker') from None
