"""What every engine does."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from harness.base.host.cache import File
from harness.base.model.sandbox import Machine, Sandbox

from .container import Container

# Where a base keeps its Python, and a cell its packages.
LOCAL = "usr/local"


@dataclass(frozen=True)
class Image:
    """How to make an image. Its parts are functions, which an engine calls only for what it lacks."""

    name: str
    files: Callable[[], Iterable[File]]
    rootfs: Callable[[], list[File]] | None = None
    """The base's own files, which lie under the others. An engine that stores images takes them in place of the
    parent.
    """
    parent: "Image | None" = None
    dockerfile: str = ""
    env: tuple[str, ...] = ()
    """The variables that the Dockerfile sets, each as NAME=VALUE."""
    is_base: bool = False
    """A base's files lie all over its parent's, so as folders the two are one."""
    content: str = ""
    """Names a layer's own files, whatever lies below them. As folders, layers with the same content are one."""
    stage: "Image | None" = None
    """The base without LOCAL. An engine that sees the cache may run this instead, with all else mounted read-only."""

    def lineage(self) -> list["Image"]:
        """List this image and those below it."""
        return [self, *(self.parent.lineage() if self.parent else ())]


class Engine(Protocol):
    machine: Machine
    slowness: str | None
    """Why large images are slow on this engine, and what to do; None if they are not."""

    def free_space(self) -> int | None:
        """Return the bytes left for copies of our files; None if the engine makes none, or if we cannot tell."""

    def has(self, name: str) -> bool: ...

    def ensure(self, image: Image) -> str:
        """Build the image unless it is there, and return its id."""

    def start(self, image: Image, sandbox: Sandbox, command: Sequence[str]) -> AbstractContextManager[Container]:
        """Run a command in a fresh container. Its stdin stays open for as long as we live."""

    def interact(self, image: Image, sandbox: Sandbox, command: Sequence[str]) -> int:
        """Run a command on the user's terminal, and return its exit status."""

    def close(self) -> None:
        """Leave nothing running."""
