"""An image as folders in the cache, which an engine mounts. Their files are hard links, so they take no room."""

import json
import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from harness.base.host.cache import Cache, File
from harness.base.host.disk import SMALL_FILES, walk
from harness.base.host.threads import Once, in_background

from .protocol import Image

# A folder with more files than this is mounted, which costs each run a little, instead of linked for each cell.
_LARGE = 200


class View(NamedTuple):
    root: Path
    mounts: dict[str, Path]
    """What is mounted over the root, by its path in the image. A folder comes before those within it."""


def _make_folder(path: str | Path) -> None:
    """Make a folder with its parents. Whatever our umask is, the probe's user must be able to enter it."""
    if not os.path.isdir(path):
        _make_folder(os.path.dirname(path))
        os.mkdir(path)
        os.chmod(path, 0o755)


def _place(root: Path, files: Iterable[File]) -> None:
    # Paths are plain strings here: with tens of thousands of files, pathlib takes longer than the system calls.
    make_folder = cache(_make_folder)
    for file in files:
        target = f"{root}/{file.name}"
        make_folder(os.path.dirname(target))
        try:
            _create(file, target)
        except FileExistsError:
            # Never written through: the name may be a link to a file in the cache.
            os.unlink(target)
            _create(file, target)


def _create(file: File, target: str) -> None:
    if file.link is not None:
        os.symlink(file.link, target)
        return
    if isinstance(file.source, str) and (not file.executable or os.access(file.source, os.X_OK)):
        _link(file.source, target)
    else:
        with open(target, "xb") as new:
            new.write(file.read())
    os.chmod(target, 0o755 if file.executable else 0o644)


def _link(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target, follow_symlinks=False)
    except FileExistsError:
        raise
    except OSError:
        shutil.copy(source, target, follow_symlinks=False)


def _add_folders_and_links(members: Sequence[File], root: Path) -> None:
    """Finish a base with its empty folders and its links.

    This comes after all files, so that none is written through a link.
    """
    for member in members:
        if member.folder_mode is not None:
            _make_folder(root / member.name)
    links = {PurePosixPath(member.name): member.link for member in members if member.link is not None}
    # Where a layer finds no such folder, the whole standard library would be linked anew for it.
    for library in root.glob("usr/local/lib/python3.*"):
        _make_folder(library / "site-packages")
    for name, target in links.items():
        if not any(parent in links for parent in name.parents) and not os.path.lexists(root / name):
            (root / name).symlink_to(target)


def _is_folder(path: Path) -> bool:
    with suppress(FileNotFoundError):
        return stat.S_ISDIR(path.lstat().st_mode)
    return False


def _by_name(folders: Iterable[Path]) -> dict[str, list[Path]]:
    entries = defaultdict(list)
    for folder in folders:
        for path in folder.iterdir():
            entries[path.name].append(path)
    return entries


class _Merger:
    """Lays layers over a root as an overlay would. Only folders that gain an entry are made anew, below `merged`."""

    def __init__(self, merged: Path) -> None:
        self._merged = merged
        self.mounts: dict[str, Path | None] = {}
        """None stands for the merged folder."""

    def overlay(self, root: Path, layers: Sequence[Path], at: str = "") -> None:
        if at and len(layers) == 1 and not any(root.iterdir()):
            self.mounts[at] = layers[0]
            return
        entries = _by_name(layers)

        def is_in_root(name: str) -> bool:
            alike = all(_is_folder(path) == _is_folder(root / name) for path in entries[name])
            return alike and (root / name).exists() and not (root / name).is_symlink()

        if not all(map(is_in_root, entries)):
            self.mounts[at] = None
            self._merge([root, *layers], at)
            return
        for name, paths in entries.items():
            if _is_folder(paths[-1]):
                self.overlay(root / name, paths, f"{at}/{name}")
            else:
                self.mounts[f"{at}/{name}"] = paths[-1]

    def _merge(self, folders: Sequence[Path], at: str) -> None:
        target = self._merged / at.lstrip("/")
        _make_folder(target)
        for name, paths in _by_name(folders).items():
            below = list(filter(_is_folder, paths))
            if paths[-1] not in below:
                _link(paths[-1], target / name)
            elif len(below) == 1 and any(islice(walk(below[0]), _LARGE, None)):
                _make_folder(target / name)
                self.mounts[f"{at}/{name}"] = below[0]
            else:
                self._merge(below, f"{at}/{name}")


def _tag(name: str) -> str:
    return name.partition(":")[2]


def _key(image: Image) -> str:
    return _tag(image.content or image.name)


class Folders:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._trees: Once[Path] = Once()
        self._views: Once[View] = Once()

    def has(self, name: str) -> bool:
        return self._cache.has("roots", _tag(name))

    def view(self, image: Image) -> View:
        self._cache.hold(f"roots/mounts-{_tag(image.name)}", *(f"roots/{_key(one)}" for one in image.lineage()))
        return self._views.get(image.name, lambda: self._view(image))

    def _view(self, image: Image) -> View:
        images = [image]
        while images[0].parent and not images[0].is_base:
            images.insert(0, images[0].parent)
        # Every layer's downloads start at once.
        root, *layers = (tree.result() for tree in [in_background(partial(self._tree, one)) for one in images])
        if not layers:
            return View(root, {})

        def fill(folder: Path) -> None:
            merger = _Merger(folder / "merged")
            merger.overlay(root, layers)
            mounts = {at: path and str(path.relative_to(self._cache.folder)) for at, path in merger.mounts.items()}
            (folder / "mounts.json").write_text(json.dumps(mounts))

        folder = self._cache.tree("roots", "mounts-" + _tag(image.name), fill).root
        listed = json.loads((folder / "mounts.json").read_text()).items()
        return View(root, {at: self._cache.folder / path if path else folder / f"merged{at}" for at, path in listed})

    def _tree(self, image: Image) -> Path:
        """Return an image's folder in the cache: a whole root for a base, and its own files for a layer."""

        def fill(folder: Path) -> None:
            rootfs = image.parent.rootfs if image.is_base and image.parent else image.rootfs
            members, own = rootfs() if rootfs else [], list(image.files())
            with SMALL_FILES:
                _place(folder, chain((one for one in members if one.link is None and one.folder_mode is None), own))
            if members:
                _add_folders_and_links(members, folder)

        return self._trees.get(key := _key(image), lambda: self._cache.tree("roots", key, fill).root)
