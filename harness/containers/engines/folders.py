"""Store an image as folders in the cache, which an engine mounts. Their files are hard links, so they take no room."""

import json
import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from harness.base.host.cache import Cache, File
from harness.base.host.disk import SMALL_FILES_LOCK, walk
from harness.base.host.threads import Once, in_background

from .protocol import Image, tag_of

# A folder with more files than this is mounted, and not linked for each cell. Each mount costs each run a little.
_MOST_FILES_TO_LINK = 200


class View(NamedTuple):
    """An image as read-only mounts: a root folder, and what is mounted over it."""

    root: Path
    mounts: dict[str, Path]
    """Host paths by mount point. A folder comes before those within it."""


def _make_folder(path: str | Path) -> None:
    """Make a folder with its parents. Whatever our umask is, the probe's user must be able to enter it."""
    if not os.path.isdir(path):
        _make_folder(os.path.dirname(path))
        os.mkdir(path)
        os.chmod(path, 0o755)


def _write_files(root: Path, files: Iterable[File]) -> None:
    # Paths are plain strings here: with tens of thousands of files, pathlib takes longer than the system calls.
    make_folder_once = cache(_make_folder)
    for file in files:
        target = f"{root}/{file.name}"
        make_folder_once(os.path.dirname(target))
        try:
            _create_file(file, target)
        except FileExistsError:
            # Replace the file and never write into it: it may be a link to a file in the cache.
            os.unlink(target)
            _create_file(file, target)


def _create_file(file: File, target: str) -> None:
    if file.link is not None:
        os.symlink(file.link, target)
        return
    # A link shares its mode with the cached file, so a file that must gain the executable bit is copied.
    if isinstance(file.source, str) and (not file.executable or os.access(file.source, os.X_OK)):
        _link_or_copy(file.source, target)
    else:
        with open(target, "xb") as new_file:
            new_file.write(file.read())
    mode = 0o755 if file.executable else 0o644
    os.chmod(target, mode)


def _link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target, follow_symlinks=False)
    except FileExistsError:
        raise
    except OSError:
        shutil.copy(source, target, follow_symlinks=False)


def _add_folders_and_symlinks(members: Sequence[File], root: Path) -> None:
    """Add a base's empty folders and symbolic links.

    This must come after all regular files, so that none is written through a link.
    """
    for member in members:
        if member.folder_mode is not None:
            _make_folder(root / member.name)
    # If a layer had to add this folder, the whole standard library around it would be linked again for that layer.
    for library in root.glob("usr/local/lib/python3.*"):
        _make_folder(library / "site-packages")
    symlinks = {PurePosixPath(member.name): member.link for member in members if member.link is not None}
    for name, target in symlinks.items():
        is_below_a_symlink = any(parent in symlinks for parent in name.parents)
        if not is_below_a_symlink and not os.path.lexists(root / name):
            (root / name).symlink_to(target)


def _is_folder(path: Path) -> bool:
    """Say whether a path is a folder, and not a link to one."""
    try:
        return stat.S_ISDIR(path.lstat().st_mode)
    except FileNotFoundError:
        return False


def _is_large(folder: Path) -> bool:
    return any(islice(walk(folder), _MOST_FILES_TO_LINK, None))


def _entries_by_name(folders: Iterable[Path]) -> dict[str, list[Path]]:
    """Return each name in these folders with the paths that have it, in the order of the folders."""
    entries = defaultdict(list)
    for folder in folders:
        for path in folder.iterdir():
            entries[path.name].append(path)
    return entries


def _can_mount_over(target: Path, paths: Sequence[Path]) -> bool:
    """Say whether `target` can be a mount point for these paths. It must exist, be of their kind, and be no link."""
    is_same_kind = all(_is_folder(path) == _is_folder(target) for path in paths)
    return is_same_kind and target.exists() and not target.is_symlink()


class _MountPlanner:
    """Finds the mounts that show layers over a root as an overlay file system would.

    A mount needs an existing mount point. So a folder to which a layer adds an entry is made again below `merged`,
    from hard links, and is mounted as a whole.
    """

    def __init__(self, merged: Path) -> None:
        self._merged = merged
        self.mounts: dict[str, Path | None] = {}
        """Host paths by mount point. None stands for the folder of the same name below `merged`."""

    def overlay(self, root: Path, layers: Sequence[Path], mount_point: str = "") -> None:
        """Lay the layers' folders over the root's folder. All of them are at `mount_point` in the image."""
        if mount_point and len(layers) == 1 and not any(root.iterdir()):
            self.mounts[mount_point] = layers[0]
            return
        entries = _entries_by_name(layers)
        if not all(_can_mount_over(root / name, paths) for name, paths in entries.items()):
            self.mounts[mount_point] = None
            self._merge([root, *layers], mount_point)
            return
        for name, paths in entries.items():
            topmost = paths[-1]
            if _is_folder(topmost):
                self.overlay(root / name, paths, f"{mount_point}/{name}")
            else:
                self.mounts[f"{mount_point}/{name}"] = topmost

    def _merge(self, folders: Sequence[Path], mount_point: str) -> None:
        target = self._merged / mount_point.lstrip("/")
        _make_folder(target)
        for name, paths in _entries_by_name(folders).items():
            topmost = paths[-1]
            subfolders = [path for path in paths if _is_folder(path)]
            if topmost not in subfolders:
                _link_or_copy(topmost, target / name)
            elif len(subfolders) == 1 and _is_large(topmost):
                _make_folder(target / name)
                self.mounts[f"{mount_point}/{name}"] = topmost
            else:
                self._merge(subfolders, f"{mount_point}/{name}")


def _cache_key(image: Image) -> str:
    return tag_of(image.content or image.name)


def _base_and_layers(image: Image) -> list[Image]:
    """List the image's base and the layers on it, from the bottom up."""
    stack = [image]
    while image.parent and not image.is_base:
        image = image.parent
        stack.insert(0, image)
    return stack


def _write_image(image: Image, folder: Path) -> None:
    """Write a whole root file system for a base, and only its own files for a layer."""
    rootfs = image.rootfs
    if image.is_base and image.parent:
        rootfs = image.parent.rootfs
    members = rootfs() if rootfs else []
    own_files = list(image.files())
    regular_files = (member for member in members if member.link is None and member.folder_mode is None)
    with SMALL_FILES_LOCK:
        _write_files(folder, chain(regular_files, own_files))
    if members:
        _add_folders_and_symlinks(members, folder)


class FolderStore:
    """The images that are stored as folders, in the cache's section "roots"."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._folders: Once[Path] = Once()
        self._views: Once[View] = Once()

    def has(self, name: str) -> bool:
        return self._cache.has("roots", tag_of(name))

    def view(self, image: Image) -> View:
        """Make those of the image's folders that are missing, and return how to mount them."""
        layer_entries = [f"roots/{_cache_key(layer)}" for layer in image.lineage()]
        self._cache.hold(f"roots/mounts-{tag_of(image.name)}", *layer_entries)
        return self._views.get(image.name, lambda: self._make_view(image))

    def _make_view(self, image: Image) -> View:
        # Every layer's downloads start at once.
        futures = [in_background(partial(self._folder_of, layer)) for layer in _base_and_layers(image)]
        root, *layers = [future.result() for future in futures]
        if not layers:
            return View(root, {})
        entry = self._cache.tree("roots", f"mounts-{tag_of(image.name)}", partial(self._plan_mounts, root, layers)).root
        mounts = {}
        for mount_point, path_in_cache in json.loads((entry / "mounts.json").read_text()).items():
            if path_in_cache:
                mounts[mount_point] = self._cache.folder / path_in_cache
            else:
                mounts[mount_point] = entry / f"merged{mount_point}"
        return View(root, mounts)

    def _plan_mounts(self, root: Path, layers: Sequence[Path], entry: Path) -> None:
        """Fill a cache entry with the merged folders, and with the list of mounts in mounts.json."""
        planner = _MountPlanner(entry / "merged")
        planner.overlay(root, layers)
        mounts = {}
        for mount_point, path in planner.mounts.items():
            mounts[mount_point] = str(path.relative_to(self._cache.folder)) if path else None
        (entry / "mounts.json").write_text(json.dumps(mounts))

    def _folder_of(self, image: Image) -> Path:
        key = _cache_key(image)
        return self._folders.get(key, lambda: self._cache.tree("roots", key, partial(_write_image, image)).root)
