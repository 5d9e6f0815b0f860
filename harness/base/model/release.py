"""What an index offers of a package."""

from collections.abc import Callable, Mapping
from datetime import datetime

from packaging.version import Version

from .values import value


@value
class Download:
    filename: str
    url: str
    sha256: str | None
    size: int | None
    uploaded: datetime | None
    requires_python: str | None
    yanked: bool


@value
class Release:
    version: str
    files: tuple[Download, ...]

    @property
    def yanked(self) -> bool:
        return all(file.yanked for file in self.files)

    @property
    def published(self) -> datetime | None:
        return min((file.uploaded for file in self.files if file.uploaded), default=None)


ReleaseMap = Mapping[Version, Release]
# Gives the releases of the package with that name.
ReleaseLookup = Callable[[str], ReleaseMap]
