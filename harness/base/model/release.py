"""The releases of a package, as an index lists them."""

from collections.abc import Callable, Mapping
from datetime import datetime

from packaging.version import Version

from .values import value


@value
class Download:
    """One file of a release: a wheel or an sdist."""

    filename: str
    url: str
    sha256: str | None
    size: int | None
    uploaded: datetime | None
    requires_python: str | None
    yanked: bool


@value
class Release:
    """One version of a package, with its files."""

    version: str
    files: tuple[Download, ...]

    @property
    def yanked(self) -> bool:
        return all(file.yanked for file in self.files)

    @property
    def published(self) -> datetime | None:
        """When its first file was uploaded, if the index says so."""
        upload_times = [file.uploaded for file in self.files if file.uploaded]
        return min(upload_times, default=None)


ReleaseMap = Mapping[Version, Release]
# Takes a package's name, and returns its releases.
ReleaseLookup = Callable[[str], ReleaseMap]
