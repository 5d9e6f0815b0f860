"""What the user's package index offers."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from packaging.version import InvalidVersion, Version
from pypi_simple import ACCEPT_JSON_PREFERRED, ProjectPage, UnsupportedContentTypeError, UnsupportedRepoVersionError

from harness.base.errors import SourceError, Unreachable
from harness.base.host.cache import Cache
from harness.base.host.disk import write_if_changed
from harness.base.host.threads import Once
from harness.base.model.release import Download, Release
from harness.base.model.values import digest, from_json, to_json, value
from harness.base.progress import Progress

from .web import Web, host, promptly


@value
class _Page:
    files: tuple[tuple[str, Download], ...]


def _releases(pages: list[_Page]) -> dict[Version, Release]:
    grouped: dict[Version, list[Download]] = {}
    for page in pages:
        for version, file in page.files:
            with suppress(InvalidVersion):
                grouped.setdefault(Version(version), []).append(file)
    return {version: Release(version=str(version), files=tuple(grouped[version])) for version in sorted(grouped)}


class Index:
    """The releases of each package.

    Each project's page is read once. When the index cannot be reached at all, the last copy of it serves.
    """

    def __init__(self, web: Web, cache: Cache, progress: Progress, torch_index: str | None) -> None:
        self._web, self._cache, self._progress = web, cache, progress
        self._projects: Once[dict[Version, Release]] = Once()
        self._reader = self
        self._skipped: set[str] = set()
        self.torch_index = torch_index
        self.offline: Unreachable | None = None
        if torch_index:
            web.remember_credentials(torch_index)

    @property
    def extras(self) -> list[str]:
        return [url for url in self._web.config.extras if url not in self._skipped]

    def releases(self, name: str) -> dict[Version, Release]:
        """Return a package's releases in PEP 440 order; none for one that the index does not know."""
        return self._reader._projects.get(name, lambda: self._reader._read(name))

    def put_first(self, url: str) -> None:
        """From now on, take each package that this index has from it alone, so that no other can take its place."""
        config = self._web.config
        self._web.config = replace(config, extras=tuple(dict.fromkeys([url, *config.extras])), first_index_wins=True)
        self._web.remember_credentials(url)
        self._projects = Once()

    def has(self, url: str, name: str) -> bool:
        """Say whether this very index has a package. Raises SourceError if it does not answer."""
        return bool(self._fetch(url, name).files)

    def share(self, other: "Index") -> None:
        """Let the other index read the pages for both from now on."""
        self._reader = other

    def knows(self, name: str) -> bool:
        """Say whether the index has a package.

        An earlier answer will do, since some pages run to megabytes. Resolving asks again.
        """
        copy = self._copy(name, self._web.config.index)
        return (copy.is_file() and copy.stat().st_size > len(to_json(_Page(files=())))) or bool(self.releases(name))

    def _copy(self, name: str, index: str) -> Path:
        return self._cache.path("index", f"{name}-{digest(index)[:12]}.json")

    def cpu_builds(self, name: str) -> dict[Version, Release]:
        """Return what PyTorch's CPU index has of a package. Raises SourceError if it does not answer."""
        url = self.torch_index
        if not url:
            raise Unreachable("REPRO_TORCH_INDEX is none")
        return self._projects.get((url, name), lambda: _releases([promptly(url, lambda: self._fetch(url, name))]))

    def hash_of(self, file: Download) -> str:
        """Return a file's SHA-256, from its download if the index lists none."""
        if file.sha256:
            return file.sha256
        with self._cache.scratch() as scratch:
            return self._web.download(file.url, scratch / "file", None)

    def authenticated(self, url: str) -> str:
        """Return a file's URL with the credentials of PyTorch's index, if that is its host."""
        index = urlsplit(self.torch_index or "")
        return url.replace(host(url), index.netloc, 1) if index.netloc and host(url) == host(index.geturl()) else url

    def _read(self, name: str) -> dict[Version, Release]:
        if not self.offline:
            try:
                return _releases(self._pages(name, self._fresh_page))
            except Unreachable as error:
                self.offline = error
        pages = self._pages(name, self._kept_page)
        self._progress.notice(f"The package index {self.offline}; working offline from the cache.")
        return _releases(pages)

    def _pages(self, name: str, read: Callable[[str, str], _Page]) -> list[_Page]:
        config, pages = self._web.config, []
        for url in config.extras if self.offline else self.extras:
            try:
                pages.append(read(url, name))
            except SourceError as error:
                # As pip does.
                self._skipped.add(url)
                self._progress.notice(f"Skipping the extra index {host(url)}: {error}.")
                continue
            self._skipped.discard(url)
            if pages[-1].files and config.first_index_wins:
                return pages
        return [*pages, read(config.index, name)]

    def _fresh_page(self, url: str, name: str) -> _Page:
        page = self._fetch(url, name)
        write_if_changed(self._copy(name, url), to_json(page))
        return page

    def _kept_page(self, url: str, name: str) -> _Page:
        try:
            return from_json(_Page, self._copy(name, url).read_bytes())
        except (OSError, ValueError):
            raise Unreachable(f"the package index {self.offline}, and {name} is not in the cache") from None

    def _fetch(self, index: str, name: str) -> _Page:
        headers = {"Accept": ACCEPT_JSON_PREFERRED, "Cache-Control": "max-age=0"}
        response = self._web.request(f"{index.rstrip('/')}/{name}/", headers=headers, allow=(404,))
        if response.status_code == 404:
            return _Page(files=())
        try:
            packages = ProjectPage.from_response(response, name).packages
        except (ValueError, UnsupportedContentTypeError, UnsupportedRepoVersionError):
            raise SourceError(f"{host(index)} answered for {name} with something that is not an index page") from None
        files = [
            (
                package.version,
                Download(
                    filename=package.filename,
                    url=package.url,
                    sha256=package.digests.get("sha256"),
                    size=package.size,
                    uploaded=package.upload_time,
                    requires_python=package.requires_python,
                    yanked=package.is_yanked,
                ),
            )
            for package in packages
            if package.version
            and re.fullmatch(r"\w[\w.+!-]*", package.filename, re.A)
            and package.package_type in ("wheel", "sdist")
        ]
        return _Page(files=tuple(files))
