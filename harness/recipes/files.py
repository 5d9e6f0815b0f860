"""Read the files that a recipe names, from its own folder and nowhere else."""

import stat
from pathlib import Path, PurePosixPath

from harness.base.host.disk import walk

MAX_TOTAL_BYTES = 32 << 20
_MAX_FILES = 2000
_SKIPPED_FOLDERS = {"__pycache__", ".git"}
_PYTEST_SETTINGS = ("conftest.py", "pytest.ini", ".pytest.ini")


class FileCollector:
    """Collects files from one folder into `content`, within limits on their number and total size.

    Its methods raise ValueError for a file that is missing, unreadable or outside the folder.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._total_bytes = 0
        self.content: dict[str, bytes] = {}

    def add(self, name: str) -> None:
        """Add a file, or a folder with everything in it."""
        try:
            path = self._resolve(name)
            if path.is_dir():
                self._add_folder(name, path)
            else:
                self._add_file(name)
        except FileNotFoundError:
            raise ValueError(f"there is no {name} beside the recipe") from None
        except (OSError, RuntimeError) as error:
            # Before Python 3.13, a loop of links raises RuntimeError, which has no `strerror`.
            raise ValueError(f"{name} cannot be read: {getattr(error, 'strerror', error)}") from None

    def add_pytest_settings(self, test_file: str) -> None:
        """Add the files that pytest would read by itself, in the test's folder and those above it."""
        for folder in PurePosixPath(test_file).parents:
            for filename in _PYTEST_SETTINGS:
                if (self._folder / folder / filename).is_file():
                    self.add(str(folder / filename))

    def _resolve(self, name: str) -> Path:
        path = (self._folder / name).resolve()
        if not path.is_relative_to(self._folder):
            raise ValueError(f"{name} is a link that leads out of the recipe's folder")
        return path

    def _add_folder(self, name: str, path: Path) -> None:
        prefix = "" if name == "." else name + "/"
        for file_name, _ in walk(path, prefix):
            if _SKIPPED_FOLDERS.isdisjoint(file_name.split("/")):
                self._add_file(file_name)

    def _add_file(self, name: str) -> None:
        if name in self.content:
            return
        path = self._resolve(name)
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or not name.isprintable():
            raise ValueError(f"{name} is not a regular file, or its name has an unprintable character")
        self._total_bytes += status.st_size
        if len(self.content) >= _MAX_FILES or self._total_bytes > MAX_TOTAL_BYTES:
            raise ValueError(f"a recipe may use at most {_MAX_FILES} files, with {MAX_TOTAL_BYTES >> 20} MiB in total")
        self.content[name] = path.read_bytes()
