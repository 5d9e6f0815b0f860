"""Compile sources to bytecode with a base's own Python, in containers that stay for the next request."""

import base64
import hashlib
import json
import posixpath
import re
import threading
from collections.abc import Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.base.errors import MachineError
from harness.base.host.cache import Cache, File, Tree
from harness.base.model.sandbox import Sandbox
from harness.containers.engines import Image, Pool
from harness.inside.tools import bytecode

# Sources in one request: few enough to keep every core busy with one package.
_BATCH_BYTES = 1 << 20
_LARGEST_SOURCE = 12 << 20
_SANDBOX = Sandbox(memory=2 << 30, cpus=1, pids=64, tmp=64 << 20, shm=1 << 20)
_COMMAND = ["python3", "-I", "-S", "-c", Path(bytecode.__file__).read_text("utf-8")]


def _worth_compiling(file: File) -> bool:
    return file.name.endswith(".py") and file.size < _LARGEST_SOURCE and "/tests/" not in file.name


def _batches(files: Iterable[File]) -> Iterator[list[File]]:
    """Group sources into requests, the largest first, so that no core is left with a long batch when the others have
    ended.
    """
    batch: list[File] = []
    size = 0
    for file in sorted(files, key=lambda file: -file.size):
        if batch and size + file.size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(file)
        size += file.size
    if batch:
        yield batch


def _source_name(compiled: File) -> str:
    return re.sub(r"__pycache__/([^/]+)\.[^.]+\.pyc$", r"\1.py", compiled.name)


def _write(root: Path, name: str, content: bytes) -> None:
    target = root / posixpath.normpath("/" + name).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(content)


class Compiler:
    """Compiles bytecode in containers. Files are written below a `root`, under their names in the image."""

    def __init__(self, pool: Pool, cache: Cache, cores: int) -> None:
        self._pool, self._cache, self._threads = pool, cache, ThreadPoolExecutor(min(cores, 8), "compile")
        # By the image, the source's name and its hash.
        self._compiled: dict[Hashable, File] = {}
        self._turns: dict[Hashable, threading.Lock] = {}

    def finish_base(self, image: Image, abi: str, root: Path) -> None:
        self._ask(image, root, {"base": abi})

    def index_libraries(self, image: Image, folder: str, root: Path) -> None:
        self._ask(image, root, {"libraries": folder})

    def bytecode(self, image: Image, package: str, key: str, sources: Iterable[File]) -> Tree:
        """Return a package's bytecode, from the cache's entry `key`.

        Its releases take turns, and each compiles only the files that differ.
        """
        new: dict[str, Hashable] = {}

        def fill(root: Path) -> None:
            left = []
            for source in filter(_worth_compiling, sources):
                identity = image.name, source.name, hashlib.sha256(source.read()).digest()
                if same := self._compiled.get(identity):
                    _write(root, same.name, same.read())
                else:
                    new[source.name] = identity
                    left.append(source)
            self._compile(image, left, root)

        with self._turns.setdefault((image.name, package), threading.Lock()):
            tree = self._cache.tree("bytecode", key, fill)
            if new:
                self._compiled |= {new[name]: file for file in tree.files() if (name := _source_name(file)) in new}
        return tree

    def _compile(self, image: Image, sources: Iterable[File], root: Path) -> None:
        def compile_batch(batch: list[File]) -> None:
            self._ask(image, root, {"sources": {file.name: base64.b64encode(file.read()).decode() for file in batch}})

        list(self._threads.map(compile_batch, _batches(sources)))

    def _ask(self, image: Image, root: Path, request: object) -> None:
        answer = self._pool.ask(image, _SANDBOX, _COMMAND, json.dumps(request).encode() + b"\n", 1800, "compiler")
        try:
            files = {name: base64.b64decode(content) for name, content in json.loads(answer.line).items()}
        except ValueError:
            raise MachineError("the base's Python gave an answer that cannot be read") from None
        for name, content in files.items():
            _write(root, name, content)
