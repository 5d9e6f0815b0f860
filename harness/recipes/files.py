"""Read the files that a recipe names, from its own folder and nowhere else. Faults raise ValueError."""

import stat
from itertools import product
from pathlib import Path, PurePosixPath

from harness.base.host.disk import walk

MOST_FILES = 2000
MOST_FILE_BYTES = 32 << 20
_SKIPPED = {"__pycache__", ".git"}


class Files:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._size = 0
        self.content: dict[str, bytes] = {}

    def _inside(self, name: str) -> Path:
        path = (self._folder / name).resolve()
        if not path.is_relative_to(self._folder):
            raise ValueError(f"{name} is a link that leads out of the recipe's folder")
        return path

    def add(self, name: str) -> None:
        try:
            if not self._inside(name).is_dir():
                self._add_file(name)
                return
            for below, _ in walk(self._inside(name), "" if name == "." else name + "/"):
                if not _SKIPPED.intersection(below.split("/")):
                    self._add_file(below)
        except FileNotFoundError:
            raise ValueError(f"there is no {name} beside the recipe") from None
        except (OSError, RuntimeError) as error:
            raise ValueError(f"{name} cannot be read: {getattr(error, 'strerror', error)}") from None

    def add_pytest_settings(self, test_file: str) -> None:
        """Add what pytest would read by itself, in the test's folder and those above it."""
        for folder, leaf in product(PurePosixPath(test_file).parents, ("conftest.py", "pytest.ini", ".pytest.ini")):
            if (self._folder / folder / leaf).is_file():
                self.add(str(folder / leaf))

    def _add_file(self, name: str) -> None:
        if name in self.content:
            return
        path = self._inside(name)
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or not name.isprintable():
            raise ValueError(f"{name} is not a plain file with a printable name")
        self._size += status.st_size
        if len(self.content) >= MOST_FILES or self._size > MOST_FILE_BYTES:
            raise ValueError(f"a recipe may bring at most {MOST_FILES} files and {MOST_FILE_BYTES >> 20} MiB")
        self.content[name] = path.read_bytes()
