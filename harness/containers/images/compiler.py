"""Compile sources to bytecode with a base's own Python, in containers that stay for the next request."""

import base64
import hashlib
import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

from harness.base.errors import MachineError
from harness.base.host.cache import Cache, File, Tree
from harness.base.host.disk import walk
from harness.base.host.hardlinks import HardlinkIndex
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


def _source_name(compiled: str) -> str:
    return re.sub(r"__pycache__/([^/]+)\.[^.]+\.pyc$", r"\1.py", compiled)


def _write(root: Path, name: str, content: bytes) -> None:
    target = root / posixpath.normpath("/" + name).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    target.write_bytes(content)


class Compiler:
    """Compiles bytecode in containers. Files are written below a `root`, under their names in the image."""

    def __init__(self, pool: Pool, cache: Cache, cores: int) -> None:
        self._pool, self._cache, self._threads = pool, cache, ThreadPoolExecutor(min(cores, 8), "compile")

    def finish_base(self, image: Image, abi: str, root: Path) -> None:
        self._ask(image, root, {"base": abi})

    def index_libraries(self, image: Image, folder: str, root: Path) -> None:
        self._ask(image, root, {"libraries": folder})

    def bytecode(self, image: Image, package: str, key: str, sources: Iterable[File]) -> Tree:
        """Return a package's bytecode, from the cache's entry `key`.

        Its releases take turns, and each compiles only the files that differ.
        """
        family = f"{image.name.partition(':')[2]}-{package}"

        def fill(root: Path) -> None:
            twins, identities, left = HardlinkIndex(self._cache, "bytecode", family, key, root), {}, []
            for source in filter(_worth_compiling, sources):
                identities[source.name] = hashlib.sha256(source.name.encode() + b"\0" + source.read()).hexdigest()[:32]
                if not twins.link(identities[source.name]):
                    left.append(source)
            self._compile(image, left, root)
            for name, _ in walk(root):
                if identity := identities.get(_source_name(name)):
                    twins.note(identity, f"{root}/{name}")
            twins.save()

        with nullcontext() if self._cache.has("bytecode", key) else self._cache.lock(f"compiling-{family}"):
            return self._cache.tree("bytecode", key, fill)

    def _compile(self, image: Image, sources: Iterable[File], root: Path) -> None:
        def compile_batch(batch: list[File]) -> None:
            self._ask(image, root, {"sources": {file.name: base64.b64encode(file.read()).decode() for file in batch}})

        list(self._threads.map(compile_batch, _batches(sources)))

    def _ask(self, image: Image, root: Path, request: object) -> None:
        answer = self._pool.ask(image, _SANDBOX, _COMMAND, [json.dumps(request).encode() + b"\n"], 1800, "compiler")
        try:
            files = {name: base64.b64decode(content) for name, content in json.loads(answer.line).items()}
        except ValueError:
            raise MachineError("the base's Python gave an answer that cannot be read") from None
        for name, content in files.items():
            _write(root, name, content)
