"""Ask the user's package indexes for the releases of a package."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from packaging.version import InvalidVersion, Version
from pypi_simple import (
    ACCEPT_JSON_PREFERRED,
    DistributionPackage,
    ProjectPage,
    UnsupportedContentTypeError,
    UnsupportedRepoVersionError,
)

from harness.base.errors import SourceError, Unreachable
from harness.base.host.cache import Cache
from harness.base.host.disk import write_if_changed
from harness.base.host.threads import Once
from harness.base.model.release import Download, Release
from harness.base.model.values import digest, from_json, to_json, value
from harness.base.progress import Progress

from .web import Web, call_with_short_timeout, host

# File names end up in paths, Dockerfiles and requirement files, so any other name is ignored.
_SAFE_FILENAME = re.compile(r"\w[\w.+!-]*", re.ASCII)


@value
class _Page:
    """One index's page for one package, as the cache stores it."""

    files: tuple[tuple[str, Download], ...]
    """Each file, after its version."""


_EMPTY_PAGE = _Page(files=())


def _group_into_releases(pages: list[_Page]) -> dict[Version, Release]:
    files_by_version: dict[Version, list[Download]] = {}
    for page in pages:
        for version, file in page.files:
            with suppress(InvalidVersion):
                files_by_version.setdefault(Version(version), []).append(file)
    return {
        version: Release(version=str(version), files=tuple(files_by_version[version]))
        for version in sorted(files_by_version)
    }


def _page_of(packages: list[DistributionPackage]) -> _Page:
    files = []
    for package in packages:
        if not package.version or not _SAFE_FILENAME.fullmatch(package.filename):
            continue
        if package.package_type not in ("wheel", "sdist"):
            continue
        download = Download(
            filename=package.filename,
            url=package.url,
            sha256=package.digests.get("sha256"),
            size=package.size,
            uploaded=package.upload_time,
            requires_python=package.requires_python,
            yanked=package.is_yanked,
        )
        files.append((package.version, download))
    return _Page(files=tuple(files))


class Index:
    """The releases that the user's main and extra indexes offer, and those of PyTorch's CPU index.

    Each package's page is fetched once. If the main index cannot be reached at all, the cached pages are used.
    """

    def __init__(self, web: Web, cache: Cache, progress: Progress, torch_index: str | None) -> None:
        self._web = web
        self._cache = cache
        self._progress = progress
        self._releases: Once[dict[Version, Release]] = Once()
        # The index object that fetches pages for this one. See `delegate_to`.
        self._delegate = self
        self._failing_extras: set[str] = set()
        self.torch_index = torch_index
        self.offline: Unreachable | None = None
        """The error that made us use cached pages, if there was one."""
        if torch_index:
            web.remember_credentials(torch_index)

    @property
    def extras(self) -> list[str]:
        """The extra indexes, without those that have failed."""
        return [url for url in self._web.config.extras if url not in self._failing_extras]

    def releases(self, name: str) -> dict[Version, Release]:
        """Return a package's releases in PEP 440 order. An unknown package has none."""
        delegate = self._delegate
        return delegate._releases.get(name, lambda: delegate._read_releases(name))

    def put_first(self, url: str) -> None:
        """From now on, take each package that this index has only from it, so that no other index can replace one."""
        config = self._web.config
        extras = tuple(dict.fromkeys([url, *config.extras]))
        self._web.config = replace(config, extras=extras, first_index_wins=True)
        self._web.remember_credentials(url)
        self._releases = Once()

    def has_package_at(self, url: str, name: str) -> bool:
        """Say whether the index at `url` has a package. Raises SourceError if it does not answer."""
        return bool(self._fetch_page(url, name).files)

    def delegate_to(self, other: "Index") -> None:
        """From now on, get releases through the other object, so that each page is fetched once for both."""
        self._delegate = other

    def has_package(self, name: str) -> bool:
        """Say whether the index has a package.

        A cached page is enough, since some pages have megabytes. Resolving asks the index again.
        """
        cache_file = self._cache_file(self._web.config.index, name)
        if cache_file.is_file() and cache_file.stat().st_size > len(to_json(_EMPTY_PAGE)):
            return True
        return bool(self.releases(name))

    def cpu_builds(self, name: str) -> dict[Version, Release]:
        """Return a package's releases on PyTorch's CPU index. Raises SourceError if that does not answer."""
        url = self.torch_index
        if not url:
            raise Unreachable("REPRO_TORCH_INDEX is none")

        def read() -> dict[Version, Release]:
            page = call_with_short_timeout(url, lambda: self._fetch_page(url, name))
            return _group_into_releases([page])

        return self._releases.get((url, name), read)

    def hash_of(self, file: Download) -> str:
        """Return a file's SHA-256. If the index lists none, the file is downloaded."""
        if file.sha256:
            return file.sha256
        with self._cache.scratch() as scratch:
            return self._web.download(file.url, scratch / "file", sha256=None)

    def with_torch_credentials(self, url: str) -> str:
        """Add the credentials of PyTorch's index to a file's URL, if the file is on that index's host."""
        torch_index = self.torch_index or ""
        credentials_and_host = urlsplit(torch_index).netloc
        if not credentials_and_host or host(url) != host(torch_index):
            return url
        return url.replace(host(url), credentials_and_host, 1)

    def _read_releases(self, name: str) -> dict[Version, Release]:
        if not self.offline:
            try:
                return _group_into_releases(self._collect_pages(name, self._fetch_and_cache_page))
            except Unreachable as error:
                self.offline = error
        pages = self._collect_pages(name, self._cached_page)
        self._progress.notice(f"The package index {self.offline}; working offline from the cache.")
        return _group_into_releases(pages)

    def _collect_pages(self, name: str, read_page: Callable[[str, str], _Page]) -> list[_Page]:
        """Read a package's page from each extra index, and then from the main one."""
        config = self._web.config
        # An extra index that failed may still have a page in the cache.
        extras = config.extras if self.offline else self.extras
        pages = []
        for url in extras:
            try:
                page = read_page(url, name)
            except SourceError as error:
                # pip also skips an extra index that fails.
                self._failing_extras.add(url)
                self._progress.notice(f"Skipping the extra index {host(url)}: {error}.")
                continue
            self._failing_extras.discard(url)
            pages.append(page)
            if page.files and config.first_index_wins:
                return pages
        return [*pages, read_page(config.index, name)]

    def _cache_file(self, url: str, name: str) -> Path:
        return self._cache.path("index", f"{name}-{digest(url)[:12]}.json")

    def _fetch_and_cache_page(self, url: str, name: str) -> _Page:
        page = self._fetch_page(url, name)
        write_if_changed(self._cache_file(url, name), to_json(page))
        return page

    def _cached_page(self, url: str, name: str) -> _Page:
        try:
            return from_json(_Page, self._cache_file(url, name).read_bytes())
        except (OSError, ValueError):
            raise Unreachable(f"the package index {self.offline}, and {name} is not in the cache") from None

    def _fetch_page(self, url: str, name: str) -> _Page:
        headers = {"Accept": ACCEPT_JSON_PREFERRED, "Cache-Control": "max-age=0"}
        response = self._web.request(f"{url.rstrip('/')}/{name}/", headers=headers, allow=(404,))
        if response.status_code == 404:
            return _EMPTY_PAGE
        try:
            packages = ProjectPage.from_response(response, name).packages
        except (ValueError, UnsupportedContentTypeError, UnsupportedRepoVersionError):
            raise SourceError(f"{host(url)} answered for {name} with something that is not an index page") from None
        return _page_of(packages)
