"""Take a lock's packages from the indexes that it names, and never from another index that has the same names."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version
from pypi_simple import PYPI_SIMPLE_ENDPOINT

from harness.base.errors import InputError, without_credentials
from harness.base.host.settings import TORCH_CPU_INDEX
from harness.base.model.lock import Base
from harness.sources import tags
from harness.sources.clients import Sources
from harness.sources.config import with_credentials
from harness.sources.web import host
from harness.upgrades.project.pins import LockContents, Pin

_PARALLEL_REQUESTS = 8
_FIND_LINKS_ADVICE = "Name each such wheel by its path, or serve them as an index"


def _normalised_url(url: str) -> str:
    return without_credentials(url).rstrip("/").lower()


def is_pytorch_index(url: str | None) -> bool:
    if not url:
        return False
    return host(url) == host(TORCH_CPU_INDEX)


def _is_public(url: str) -> bool:
    """Say whether an index is PyPI or PyTorch's. The user's own index is used in place of those."""
    return _normalised_url(url) == _normalised_url(PYPI_SIMPLE_ENDPOINT) or is_pytorch_index(url)


def _users_index_has_files(sources: Sources, pins: Sequence[Pin]) -> bool:
    """Say whether the user's index has a file with a locked hash for each pin, as it does for a lock from a mirror."""

    def has_file(pin: Pin) -> bool:
        release = sources.index.releases(pin.name).get(Version(pin.version))
        return release is not None and any(file.sha256 in pin.hashes for file in release.files)

    if not pins or not all(pin.hashes for pin in pins):
        return False
    with ThreadPoolExecutor(_PARALLEL_REQUESTS) as pool:
        return all(pool.map(has_file, pins))


def _use_index(sources: Sources, url: str, pins: Sequence[Pin], index_names: Mapping[str, str]) -> None:
    """Give an index priority over the others, if it is needed. `pins` are those that may come from it."""
    config = sources.web.config
    normalised = _normalised_url(url)
    if _is_public(url) or normalised == _normalised_url(config.index):
        return
    # The user needs to give no consent for an index that pip or uv is already set up for.
    address = next((extra for extra in config.extras if _normalised_url(extra) == normalised), None)
    if not address:
        if _users_index_has_files(sources, pins):
            return
        needed_by = f"{pins[0].name}, in {pins[0].file}," if pins else "a package of the project"
        sources.consent.check(url, needed_by)
        address = with_credentials(url, index_names.get(normalised))
    sources.index.put_first(address)

    tied_pins = [pin for pin in pins if pin.index == url]
    with ThreadPoolExecutor(_PARALLEL_REQUESTS) as pool:
        answers = pool.map(partial(sources.index.has_package_at, address), [pin.name for pin in tied_pins])
        for pin, is_there in zip(tied_pins, answers, strict=True):
            if not is_there:
                raise InputError(f"{pin.file} takes {pin.name} from {host(url)}, which does not have it")


def use_indexes_of(sources: Sources, contents: LockContents, declared: Mapping[str, str]) -> None:
    """Add the indexes that a side needs. Raises InputError for one that the user has neither set up nor allowed.

    `declared` has the project's indexes by their names. uv keeps their credentials under those names.
    """
    index_names = {_normalised_url(url): name for name, url in declared.items()}
    pins = contents.all_pins
    for url in dict.fromkeys(pin.index for pin in pins if pin.index):
        _use_index(sources, url, [pin for pin in pins if pin.index == url], index_names)
    for url in dict.fromkeys(contents.extra_indexes):
        _use_index(sources, url, pins, index_names)


def _is_copy_from_index(sources: Sources, pin: Pin, path: Path) -> bool:
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return _users_index_has_files(sources, [replace(pin, hashes=frozenset([sha256]))])


def _private_wheels_in(folder: Path, sources: Sources, pins: Sequence[Pin], base: Base, label: str) -> list[str]:
    """Return the path of each pinned wheel that a folder has, and the index does not."""
    normalised_names = {path: canonicalize_name(path.name) for path in folder.iterdir() if path.is_file()}
    wheels = []
    for pin in pins:
        stem = re.escape(canonicalize_name(f"{pin.name}-{pin.version}"))
        # A wheel's Python tag or an sdist's extension follows, so widget-1.0 does not match widget-1.0.1.
        files = [path for path, name in normalised_names.items() if re.match(rf"{stem}-(py|cp|tar|zip)", name)]
        private = [path for path in files if not _is_copy_from_index(sources, pin, path)]
        if not private:
            continue
        compatible = [path for path in private if tags.wheel_priority(path.name, base.target, base.arch) is not None]
        if not compatible:
            raise InputError(
                f"{label}: {private[0].name} is not a wheel for Linux and Python {base.minor}. {_FIND_LINKS_ADVICE}"
            )
        wheels.append(str(compatible[0]))
    return wheels


def linked_wheels(sources: Sources, contents: LockContents, root: Path, base: Base) -> list[str]:
    """Return the paths of the pinned wheels that a --find-links folder has, and the index does not.

    Raises InputError if a pin may come from links that cannot be read.
    """
    wheels = []
    for label, location in contents.find_links.items():
        if is_pytorch_index(location):
            continue
        folder = root / location
        if "://" not in location and folder.is_dir():
            wheels += _private_wheels_in(folder, sources, contents.all_pins, base, label)
        elif not _users_index_has_files(sources, contents.all_pins):
            raise InputError(f"{label}: --find-links does not name a folder on this machine. {_FIND_LINKS_ADVICE}")
    return wheels
