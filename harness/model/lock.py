"""A lock: every package of a cell, with version and hash, and the base under them. It holds no URL."""

from typing import Annotated, Literal

from pydantic import Field

from .values import digest, value

LOCK_FORMAT = 1
# A lock may come from a stranger's repository, and its words end up in paths, Dockerfiles and requirement files.
Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+!-]*$")]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
TORCH_FAMILY = ("torch", "torchvision", "torchaudio")


def is_gpu_runtime(name: str) -> bool:
    """The gigabytes that PyPI's torch brings along."""
    return name == "triton" or (name.startswith(("nvidia-", "cuda-")) and name != "nvidia-ml-py")


@value
class Wheel:
    name: Word
    version: Word
    filename: Word
    sha256: Sha256
    size: int | None = None
    source: Literal["index", "cpu-index", "candidate"] = "index"


@value
class CondaPackage:
    subdir: Word
    filename: Word
    sha256: Sha256
    size: int


@value
class Base:
    kind: Literal["registry", "conda-forge"]
    python: Annotated[str, Field(pattern=r"^3\.\d+\.\d+$")]
    arch: Word
    digest: Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
    size: int
    packages: tuple[CondaPackage, ...] = ()

    @property
    def minor(self) -> str:
        return self.python.rpartition(".")[0]

    @property
    def has_tools(self) -> bool:
        """A mirror of part of conda-forge may lack them."""
        return self.kind == "registry" or any(one.filename.startswith("coreutils-") for one in self.packages)

    @property
    def name(self) -> str:
        return f"python:{self.minor}-slim" if self.kind == "registry" else f"conda-forge Python {self.python}"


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

    @property
    def id(self) -> str:
        return digest([wheel.sha256 for wheel in self.wheels], self.base.digest, self.base.arch, self.variant)[:16]

    @property
    def versions(self) -> dict[str, str]:
        return {wheel.name: wheel.version for wheel in self.wheels}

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
