"""The interface of a source of base images."""

from pathlib import Path
from typing import Protocol

from harness.base.model.lock import Base

from .rootfs import RootfsWriter


class BaseSource(Protocol):
    """Where base images of one `Base.kind` come from."""

    def current(self, python: str, arch: str) -> Base:
        """Return the source's newest base image for that Python. Raises SourceError if the source does not answer."""

    def check_available(self, base: Base) -> None:
        """Raise SourceError unless the source still has this base image."""

    def write(self, base: Base, scratch: Path, rootfs: RootfsWriter) -> None:
        """Fetch the base image, and write its files to `rootfs`. `scratch` is an empty temporary folder."""
