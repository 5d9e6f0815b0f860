"""Compile sources to bytecode with a base's own Python, in containers that stay for the next request."""

import base64
import json
import posixpath
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..engines import Image, Pool
from ..errors import MachineError
from ..host.cache import File
from ..inside.tools import bytecode
from ..model.sandbox import Sandbox

# Sources in one request: few enough to keep every core busy with one package.
_BATCH_BYTES = 1 << 20
_LARGEST_SOURCE = 12 << 20
_SANDBOX = Sandbox(memory=2 << 30, cpus=1, pids=64, tmp=64 << 20, shm=1 << 20)
_COMMAND = ["python3", "-I", "-S", "-c", Path(bytecode.__file__).read_text("utf-8")]


def _worth_compiling(file: File) -> bool:
    return file.name.endswith(".py") and file.size < _LARGEST_SOURCE and "/tests/" not in file.name


def _batches(files: Iterable[File]) -> Iterator[list[File]]:
    batch: list[File] = []
    size = 0
    for file in filter(_worth_compiling, files):
        if batch and size + file.size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(file)
        size += file.size
    if batch:
        yield batch


class Compiler:
    """Each method writes files below `root`, under their names in the image."""

    def __init__(self, pool: Pool, cores: int) -> None:
        self._pool, self._threads = pool, ThreadPoolExecutor(min(cores, 8), "compile")

    def finish_base(self, image: Image, abi: str, root: Path) -> None:
        self._ask(image, root, {"base": abi})

    def index_libraries(self, image: Image, folder: str, root: Path) -> None:
        self._ask(image, root, {"libraries": folder})

    def compile(self, image: Image, sources: Iterable[File], root: Path) -> None:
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
            target = root / posixpath.normpath("/" + name).lstrip("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
