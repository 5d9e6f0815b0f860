"""A lock: every package of a cell, with version and hash, and the base under them. It holds no URL."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from .inputs import Pin
from .values import digest, value

LOCK_FORMAT = 1
# A lock may come from a stranger's repository, and its words end up in paths, Dockerfiles and requirement files.
Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+!-]*$")]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
TORCH_FAMILY = ("torch", "torchvision", "torchaudio")


def is_gpu_runtime(name: str) -> bool:
    """Say whether a package is among the gigabytes that PyPI's torch brings along."""
    return name == "triton" or (name.startswith(("nvidia-", "cuda-")) and name != "nvidia-ml-py")


@value
class CondaPackage:
    subdir: Word
    filename: Word
    sha256: Sha256
    size: int


@value
class Build:
    """What a wheel is built with."""

    abi: Word
    arch: Word
    requirements: tuple["Wheel", ...]
    tools: tuple[CondaPackage, ...] = ()


@value
class Wheel:
    """A published wheel or, with a `build`, the sdist from which one is made."""

    name: Word
    version: Word
    filename: Word
    sha256: Sha256
    size: int | None = None
    source: Literal["index", "cpu-index", "candidate"] = "index"
    build: Build | None = None

    @property
    def key(self) -> str:
        """Names what is installed."""
        if not (build := self.build):
            return self.sha256
        parts = [wheel.key for wheel in build.requirements], [tool.sha256 for tool in build.tools]
        return digest(self.sha256, build.abi, build.arch, *parts)


class WheelFile(NamedTuple):
    filename: str
    content: bytes


@value
class Base:
    kind: Literal["registry", "conda-forge"]
    python: Annotated[str, Field(pattern=r"^3\.\d+\.\d+$")]
    arch: Word
    digest: Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
    size: int
    packages: tuple[CondaPackage, ...] = ()
    """Every package of an assembled base; for the official one, the libraries that it lacks."""
    prerelease: Annotated[str, Field(pattern=r"^((a|b|rc)\d+)?$")] = ""
    free_threaded: bool = False

    @property
    def abi(self) -> str:
        """The Python's version, as in the name of its library folder."""
        return f"{self.minor}t" if self.free_threaded else self.minor

    @property
    def target(self) -> str:
        """What wheels must fit."""
        return f"{self.python}t" if self.free_threaded else self.python

    @property
    def minor(self) -> str:
        return self.python.rpartition(".")[0]

    @property
    def has_tools(self) -> bool:
        """Whether it has ls, env and the like. A mirror of part of conda-forge may lack them."""
        return self.kind == "registry" or any(one.filename.startswith("coreutils-") for one in self.packages)

    @property
    def name(self) -> str:
        if self.kind == "registry":
            return f"python:{self.minor}-slim"
        return f"conda-forge Python {self.python}{self.prerelease}" + (", free-threaded" if self.free_threaded else "")


@value
class Lock:
    format: int = LOCK_FORMAT
    inputs: Word
    subject: Word
    resolved: str
    cutoff: str | None
    variant: Literal["cpu", "cuda"]
    notes: tuple[str, ...] = ()
    wheels: tuple[Wheel, ...]
    base: Base
    system: tuple[CondaPackage, ...] = ()
    saw_sdists: bool = False
    data: tuple[Pin, ...] = ()
    """The recipe's inputs, with the files that were fetched. Which those are does not count toward the id."""

    @property
    def id(self) -> str:
        parts = [wheel.key for wheel in self.wheels], self.base.digest, self.base.arch, self.variant
        added = (*self.system, *(self.base.packages if self.base.kind == "registry" else ()))
        # These are spread, so that they count only where there are any: stored locks are named by their id.
        return digest(*parts, *(package.sha256 for package in added), *(pin.commit for pin in self.data))[:16]

    @property
    def versions(self) -> dict[str, str]:
        return {wheel.name: wheel.version for wheel in self.wheels}

    @property
    def served(self) -> dict[str, int]:
        """The size of each input file, by its hash."""
        return {str(file.sha256): file.size or 0 for pin in self.data for file in pin.fetched}

    @property
    def dependencies(self) -> str:
        return digest({name: version for name, version in self.versions.items() if name != self.subject})[:12]

    @property
    def torch_source(self) -> str | None:
        return next((wheel.source for wheel in self.wheels if wheel.name == "torch"), None)


def differences(old: Lock, new: Lock, ignoring: str = "") -> dict[str, tuple[str | None, str | None]]:
    before, after = old.versions, new.versions
    names = sorted((before.keys() | after.keys()) - {ignoring})
    return {name: (before.get(name), after.get(name)) for name in names if before.get(name) != after.get(name)}
