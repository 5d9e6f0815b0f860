"""Make sure that a lock's packages come from the indexes that it names, and never from another with the same names."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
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


def _plain(url: str) -> str:
    return without_credentials(url).rstrip("/").lower()


def is_pytorchs(url: str | None) -> bool:
    return bool(url and host(url) == host(TORCH_CPU_INDEX))


def _is_public(url: str) -> bool:
    """Say whether an index is one whose packages the user's own index stands for."""
    return _plain(url) == _plain(PYPI_SIMPLE_ENDPOINT) or is_pytorchs(url)


def _are_on_our_index(sources: Sources, pins: Sequence[Pin]) -> bool:
    """Say whether the user's index has the very files of these pins, as when the lock was made through a mirror."""

    def is_there(pin: Pin) -> bool:
        release = sources.index.releases(pin.name).get(Version(pin.version))
        return bool(release and any(file.sha256 in pin.hashes for file in release.files))

    if not pins or not all(pin.hashes for pin in pins):
        return False
    with ThreadPoolExecutor(8) as pool:
        return all(pool.map(is_there, pins))


def _admit(sources: Sources, url: str, pins: Sequence[Pin], names: Mapping[str, str]) -> None:
    """Put one index first. `pins` are those that may come from it."""
    config = sources.web.config
    if _is_public(url) or _plain(url) == _plain(config.index):
        return
    address = next((known for known in config.extras if _plain(known) == _plain(url)), None)
    if not address:
        if _are_on_our_index(sources, pins):
            return
        sources.consent.check(url, f"{pins[0].name}, in {pins[0].file}," if pins else "a package of the project")
        address = with_credentials(url, names.get(_plain(url)))
    sources.index.put_first(address)
    only_there = [pin for pin in pins if pin.index == url]
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda pin: sources.index.has(address, pin.name), only_there)
        for pin, is_there in zip(only_there, answers, strict=True):
            if not is_there:
                raise InputError(f"{pin.file} takes {pin.name} from {host(url)}, which does not have it")


def use_indexes_of(sources: Sources, contents: LockContents, declared: Mapping[str, str]) -> None:
    """Add the indexes that a side needs. Raises InputError for one that the user has neither set up nor allowed.

    `declared` are the project's indexes by their names, under which uv keeps their credentials.
    """
    names = {_plain(url): name for name, url in declared.items()}
    pins = contents.all_pins
    for url in dict.fromkeys(pin.index for pin in pins if pin.index):
        _admit(sources, url, [pin for pin in pins if pin.index == url], names)
    for url in dict.fromkeys(contents.extra_indexes):
        _admit(sources, url, pins, names)


def _is_the_indexes_file(sources: Sources, pin: Pin, path: Path) -> bool:
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return _are_on_our_index(sources, [replace(pin, hashes=frozenset([sha256]))])


def linked_wheels(sources: Sources, contents: LockContents, root: Path, base: Base) -> list[str]:
    """Return the paths of the pinned wheels that a --find-links folder has, and the index does not.

    Raises InputError where a pin may come from links that cannot be read.
    """
    found = []
    for label, place in contents.find_links.items():
        if is_pytorchs(place):
            continue
        advice = "Name each such wheel by its path, or serve them as an index"
        folder = root / place
        if "://" in place or not folder.is_dir():
            if not _are_on_our_index(sources, contents.all_pins):
                raise InputError(f"{label}: --find-links names no folder of this machine. {advice}")
            continue
        files = {path: canonicalize_name(path.name) for path in folder.iterdir() if path.is_file()}
        for pin in contents.all_pins:
            stem = re.escape(canonicalize_name(f"{pin.name}-{pin.version}"))
            named = [path for path, name in files.items() if re.match(rf"{stem}-(py|cp|tar|zip)", name)]
            own = [path for path in named if not _is_the_indexes_file(sources, pin, path)]
            fitting = [str(path) for path in own if tags.fit(path.name, base.target, base.arch) is not None]
            if own and not fitting:
                raise InputError(f"{label}: {own[0].name} is no wheel for Linux and Python {base.minor}. {advice}")
            found += fitting[:1]
    return found
