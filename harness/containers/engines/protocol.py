"""The interface of an engine, and the description of an image that it takes."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from harness.base.host.cache import File
from harness.base.model.sandbox import Machine, Sandbox

from .container import Container

# Where a base keeps its Python, and a cell its packages.
USR_LOCAL = "usr/local"


def tag_of(image_name: str) -> str:
    """Return the part after the colon: "cell-1f2e" for "repro-harness:cell-1f2e"."""
    return image_name.partition(":")[2]


@dataclass(frozen=True)
class Image:
    """How to make an image: its own files, on top of a parent or of a root file system.

    The files are given as functions, so that nothing is downloaded for an image that the engine already has.
    """

    name: str
    files: Callable[[], Iterable[File]]
    rootfs: Callable[[], list[File]] | None = None
    """The root file system under `files`. An engine that stores images uses it in place of the parent."""
    parent: "Image | None" = None
    dockerfile: str = ""
    env: tuple[str, ...] = ()
    """The variables that the Dockerfile sets, each as NAME=VALUE."""
    is_base: bool = False
    """A base adds files all over its parent, so the two are stored as one folder."""
    content: str = ""
    """A name for the layer's own files, whatever its parent is. Layers with the same `content` share one folder."""
    stage: "Image | None" = None
    """The base without /usr/local. An engine that sees the cache may run this instead, and mount the rest read-only."""

    def lineage(self) -> list["Image"]:
        """List this image and its ancestors, from the top down."""
        if not self.parent:
            return [self]
        return [self, *self.parent.lineage()]


class Engine(Protocol):
    """Stores images, and runs commands in them in a sandbox. `Docker` and `Bubblewrap` implement this."""

    machine: Machine
    slowness: str | None
    """Why large images are slow on this engine, and what to do; None if they are not."""

    def free_space(self) -> int | None:
        """Return the bytes left for copies of our files; None if the engine makes none, or if we cannot tell."""

    def has(self, name: str) -> bool:
        """Say whether the image of that name is already built."""

    def ensure(self, image: Image) -> str:
        """Build the image unless it is there, and return its id."""

    def start(self, image: Image, sandbox: Sandbox, command: Sequence[str]) -> AbstractContextManager[Container]:
        """Run a command in a new container. Its stdin closes if this process dies."""

    def interact(self, image: Image, sandbox: Sandbox, command: Sequence[str]) -> int:
        """Run a command on the user's terminal, and return its exit status."""

    def close(self) -> None:
        """Leave nothing running."""
