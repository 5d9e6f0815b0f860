"""What a lock asks for, in one form for every kind of lock."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.base.errors import InputError

# Reads a file of one side, from the disk or at a git ref. It returns None if there is no such file.
FileReader = Callable[[str], bytes | None]
Tool = Literal["uv", "poetry", "pdm", "pipenv", "rye"]


@dataclass(frozen=True)
class Pin:
    """One release that a lock names."""

    name: str
    version: str
    file: str = ""
    """The lock file that names it."""
    hashes: frozenset[str] = frozenset()
    """The SHA-256 of each file of the release that the lock allows."""
    index: str | None = None
    """The index that it must come from, if the lock names one."""


@dataclass
class LockContents:
    """What the lock files of one side ask for, on one Python."""

    pins: dict[str, Pin] = field(default_factory=dict)
    """These are always installed."""
    optional: dict[str, list[Pin]] = field(default_factory=dict)
    """These are installed only if something requires them. A package may have several versions to choose from."""
    repeated: list[Pin] = field(default_factory=list)
    """Pins that another file of the same side has already. A fix has to change them too."""
    sources: list[str] = field(default_factory=list)
    """The packages that no index has. Each is the path of a folder or a wheel, or git+URL@REF."""
    ranges: dict[str, Requirement] = field(default_factory=dict)
    """The requirements that pin no version, by their "file:line"."""
    constraints: list[Requirement] = field(default_factory=list)
    """The ranges that the pins were chosen from, such as those in requirements.in."""
    extras: list[Requirement] = field(default_factory=list)
    """The extras that the lines ask for, such as widget[fast]."""
    extra_indexes: list[str] = field(default_factory=list)
    """Further indexes, from which any package may come."""
    find_links: dict[str, str] = field(default_factory=dict)
    """The folder or page of each --find-links, by its "file:line". Any package may come from there."""
    tool: Tool | None = None
    """The tool that maintains the lock. None for a plain file of requirements."""
    compile_commands: dict[str, list[str]] = field(default_factory=dict)
    """For each file that pip-compile or `uv pip compile` wrote, the command that writes it again."""

    def add(self, label: str, pin: Pin) -> None:
        """Add a pin that is always installed. Raises InputError if the package is pinned at another version."""
        known = self.pins.setdefault(pin.name, pin)
        if Version(known.version) != Version(pin.version):
            raise InputError(f"{label} pins {pin.name} at {pin.version}, and {known.file} pins it at {known.version}")
        if known.file != pin.file:
            self.repeated.append(pin)

    def add_optional(self, pin: Pin) -> None:
        """Add a pin that is installed only if something requires the package."""
        self.optional.setdefault(pin.name, []).append(pin)

    @property
    def all_pins(self) -> list[Pin]:
        all_pins = list(self.pins.values())
        for alternatives in self.optional.values():
            all_pins += alternatives
        return all_pins

    @property
    def versions(self) -> dict[str, str]:
        """The version of each pinned package. Of several versions, the last one counts."""
        return {pin.name: pin.version for pin in self.all_pins}


def make_pin(label: str, name: object, version: object, hashes: list[str], index: str | None = None) -> Pin:
    """Make a pin from a lock's raw values. `label` is "file" or "file:line". Each hash looks like "sha256:00ab"."""
    try:
        normalised_version = str(Version(str(version)))
    except InvalidVersion:
        raise InputError(f'{label}: "{version}" is not a version of {name}') from None
    sha256_hashes = frozenset(text.removeprefix("sha256:").lower() for text in hashes if text.startswith("sha256:"))
    file, _, line_number = label.rpartition(":")
    if not line_number.isdecimal():
        file = label
    return Pin(
        name=canonicalize_name(str(name)), version=normalised_version, file=file, hashes=sha256_hashes, index=index
    )


def git_source(url: str, ref: str, subdirectory: str | None) -> str:
    """Write a package from git as git+URL@REF, as pip does."""
    source = f"git+{url.removeprefix('git+')}@{ref}"
    if subdirectory:
        source += f"#subdirectory={subdirectory}"
    return source
