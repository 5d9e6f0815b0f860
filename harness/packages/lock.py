"""A lock: every package of a cell, with version and hash, and the base under them. It holds no URL."""

import json
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from ..disk import write_if_changed
from ..errors import RecordError
from ..values import digest, from_json, to_json, value

FORMAT = 1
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
    format: int = FORMAT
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
    def torch_source(self) -> str | None:
        return next((wheel.source for wheel in self.wheels if wheel.name == "torch"), None)


def differences(old: Lock, new: Lock, ignoring: str = "") -> dict[str, tuple[str | None, str | None]]:
    before, after = old.versions, new.versions
    names = sorted((before.keys() | after.keys()) - {ignoring})
    return {name: (before.get(name), after.get(name)) for name in names if before.get(name) != after.get(name)}


def check_format(path: Path, text: bytes, known: int) -> None:
    """Raise for a file that a later release wrote, whether or not the rest of it can be read."""
    first = re.match(rb'\s*\{\s*"format":\s*(\d{1,9})\b', text)
    try:
        found = int(first[1]) if first else json.loads(text)["format"]
    except (ValueError, TypeError, KeyError, RecursionError):
        found = None
    if not isinstance(found, int) or found < 1:
        raise RecordError(f"{path} is damaged: it is not JSON with a format number. Restore it or move it away")
    if found > known:
        raise RecordError(f"{path} has format {found}, and this release reads up to {known}. Upgrade repro-harness")


class LockFolder:
    """results/NAME/locks. A lock that is replaced stays, since the record's history may name it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._by_inputs: defaultdict[str, set[str]] = defaultdict(set)
        for name in os.listdir(folder) if folder.is_dir() else []:
            if found := re.fullmatch(r"[^.].*-([0-9a-f]{12})-[0-9a-f]{16}\.json", name):
                self._by_inputs[found[1]].add(name)

    def has(self, name: str) -> bool:
        return (self._folder / Path(name).name).is_file()

    def read(self, name: str) -> Lock:
        path = self._folder / Path(name).name
        try:
            text = path.read_bytes()
            check_format(path, text, FORMAT)
            lock = from_json(Lock, text)
        except OSError as error:
            raise RecordError(f"{path}: {error.strerror}. Restore it, or run the matrix again") from None
        except ValueError:
            lock = None
        if not lock or not name.endswith(f"-{lock.id}.json"):
            raise RecordError(f"{path} is damaged or was edited. Restore it, or delete it to have it resolved again")
        return lock

    def find(self, inputs: str) -> Lock | None:
        locks = map(self.read, sorted(self._by_inputs.get(inputs, ())))
        return max(locks, key=lambda lock: lock.resolved, default=None)

    def save(self, label: str, lock: Lock) -> str:
        name = f"{re.sub(r'[^A-Za-z0-9_.+-]', '_', label)}-{lock.inputs}-{lock.id}.json"
        write_if_changed(self._folder / name, to_json(lock, 1) + b"\n")
        self._by_inputs[lock.inputs].add(name)
        return name
