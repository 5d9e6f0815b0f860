"""A lock: every package of a cell with its version and hash, and the base image. No URL is stored."""

from typing import Annotated, Literal, NamedTuple

from packaging.version import Version
from pydantic import Field

from .blame import Changes
from .inputs import Pin
from .values import digest, value

LOCK_FORMAT = 1
# A lock may come from an untrusted repository, and its values end up in paths, Dockerfiles and requirement files.
Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+!-]*$")]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
TORCH_FAMILY = ("torch", "torchvision", "torchaudio")


OLDEST_SIMULATED_TORCH = Version("2.4")


def is_gpu_runtime(name: str) -> bool:
    """Say whether a package is one of the GPU libraries, gigabytes in all, that PyPI's torch depends on."""
    if name == "nvidia-ml-py":
        return False
    return name == "triton" or name.startswith(("nvidia-", "cuda-"))


@value
class CondaPackage:
    """One package file of conda-forge."""

    subdir: Word
    """The channel's folder for the platform, such as "linux-64"."""
    filename: Word
    sha256: Sha256
    size: int


@value
class Build:
    """The environment in which a wheel is built from its sdist."""

    abi: Word
    arch: Word
    requirements: tuple["Wheel", ...]
    tools: tuple[CondaPackage, ...] = ()
    """Compilers and other system packages."""


@value
class Wheel:
    """A published wheel or, if it has a `build`, the sdist from which a wheel is built."""

    name: Word
    version: Word
    filename: Word
    sha256: Sha256
    size: int | None = None
    source: Literal["index", "cpu-index", "candidate"] = "index"
    """Where it comes from: the package index, PyTorch's CPU index, or a candidate."""
    build: Build | None = None

    @property
    def key(self) -> str:
        """A hash that identifies the installed files. For an sdist it also covers what it is built with."""
        build = self.build
        if not build:
            return self.sha256
        requirement_keys = [wheel.key for wheel in build.requirements]
        tool_hashes = [tool.sha256 for tool in build.tools]
        return digest(self.sha256, build.abi, build.arch, requirement_keys, tool_hashes)


class WheelFile(NamedTuple):
    """A wheel in memory."""

    filename: str
    content: bytes


@value
class Base:
    """The image that provides Python: the official one from a registry, or one assembled from conda-forge."""

    kind: Literal["registry", "conda-forge"]
    python: Annotated[str, Field(pattern=r"^3\.\d+\.\d+$")]
    arch: Word
    digest: Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
    size: int
    packages: tuple[CondaPackage, ...] = ()
    """Every package of an assembled image. For the official image, the libraries that are added to it."""
    prerelease: Annotated[str, Field(pattern=r"^((a|b|rc)\d+)?$")] = ""
    """The suffix of a pre-release of Python, such as "rc2"."""
    free_threaded: bool = False

    @property
    def abi(self) -> str:
        """The Python version as in the name of its library folder, such as "3.12" or "3.14t"."""
        return f"{self.minor}t" if self.free_threaded else self.minor

    @property
    def target(self) -> str:
        """The Python version that wheels are resolved for, such as "3.12.4" or "3.14.0t"."""
        return f"{self.python}t" if self.free_threaded else self.python

    @property
    def minor(self) -> str:
        return self.python.rpartition(".")[0]

    @property
    def has_tools(self) -> bool:
        """Whether it has ls, env and the like. A partial mirror of conda-forge may lack them."""
        if self.kind == "registry":
            return True
        return any(package.filename.startswith("coreutils-") for package in self.packages)

    @property
    def name(self) -> str:
        if self.kind == "registry":
            return f"python:{self.minor}-slim"
        name = f"conda-forge Python {self.python}{self.prerelease}"
        if self.free_threaded:
            name += ", free-threaded"
        return name


@value
class Lock:
    """Everything that is installed in a cell, pinned so that the cell can be built again."""

    format: int = LOCK_FORMAT
    inputs: Word
    """A digest of the `Request` that was resolved. It has nothing to do with the recipe's inputs, which are `data`."""
    subject: Word
    resolved: str
    """When it was resolved."""
    cutoff: str | None
    """Releases that were uploaded after this time were ignored."""
    variant: Literal["cpu", "cuda"]
    notes: tuple[str, ...] = ()
    wheels: tuple[Wheel, ...]
    base: Base
    system: tuple[CondaPackage, ...] = ()
    """The system packages that the recipe needs."""
    saw_sdists: bool = False
    """Whether the resolver considered sdists as well as wheels."""
    data: tuple[Pin, ...] = ()
    """The recipe's inputs, with the files that were fetched. Which files those are does not affect `id`."""

    @property
    def id(self) -> str:
        """A digest of what is installed, which is part of the lock's file name."""
        conda_packages = self.system
        if self.base.kind == "registry":
            conda_packages += self.base.packages
        wheel_keys = [wheel.key for wheel in self.wheels]
        # These are passed one by one, so that having none adds nothing: stored locks must keep their ids.
        extras = [package.sha256 for package in conda_packages] + [pin.commit for pin in self.data]
        return digest(wheel_keys, self.base.digest, self.base.arch, self.variant, *extras)[:16]

    @property
    def versions(self) -> dict[str, str]:
        return {wheel.name: wheel.version for wheel in self.wheels}

    @property
    def served(self) -> dict[str, int]:
        """The size of each fetched input file, by its hash."""
        return {str(file.sha256): file.size or 0 for pin in self.data for file in pin.fetched}

    @property
    def dependencies(self) -> str:
        """A digest of the versions of all packages except the subject."""
        return digest({name: version for name, version in self.versions.items() if name != self.subject})[:12]

    @property
    def torch_source(self) -> str | None:
        """The `source` of the torch wheel, if there is one."""
        for wheel in self.wheels:
            if wheel.name == "torch":
                return wheel.source
        return None


def differences(old: Lock, new: Lock, ignoring: str = "") -> Changes:
    """Return the old and the new version of each package that differs, except the one named by `ignoring`."""
    before = old.versions
    after = new.versions
    names = sorted((before.keys() | after.keys()) - {ignoring})
    return {name: (before.get(name), after.get(name)) for name in names if before.get(name) != after.get(name)}


def simulation_obstacle(lock: Lock) -> str | None:
    """Say why a lock cannot have simulated GPUs, if it cannot."""
    torch = lock.versions.get("torch")
    if torch and Version(torch).release >= OLDEST_SIMULATED_TORCH.release:
        return None
    found = f"torch {torch}" if torch else "no torch"
    return f"simulated GPUs need torch {OLDEST_SIMULATED_TORCH} or later, and these packages have {found}"
