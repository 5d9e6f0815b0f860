"""Compile sources to bytecode with an image's own Python. Requests that wait together share a container."""

import io
import posixpath
import threading
import zipfile
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from ..engines import Engine, Image
from ..errors import MachineError
from ..host.cache import File
from ..inside.tools import bytecode
from ..model.sandbox import Sandbox
from ..text import one_line

# Sources per container, which bounds our memory.
_BATCH_BYTES = 12 << 20
_SANDBOX = Sandbox(memory=2 << 30, cpus=1, pids=64, tmp=64 << 20, shm=1 << 20)


@dataclass(eq=False)
class _Request:
    image: Image
    sources: list[File]
    root: Path
    done: Future[None] = field(default_factory=Future)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.sources)


def _worth_compiling(file: File) -> bool:
    return file.name.endswith(".py") and file.size < _BATCH_BYTES and "/tests/" not in file.name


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
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._cores = threading.Semaphore(engine.machine.cpus)
        self._guard = threading.Lock()
        self._waiting: list[_Request] = []

    def finish_base(self, image: Image, abi: str, root: Path) -> None:
        self._run([_Request(image, [], root)], "base", abi)

    def index_libraries(self, image: Image, folder: str, root: Path) -> None:
        self._run([_Request(image, [], root)], "libraries", folder)

    def compile(self, image: Image, sources: Iterable[File], root: Path) -> None:
        """Write the bytecode below `root`, under its names in the image."""
        for batch in _batches(sources):
            self._engine.ensure(image)
            request = _Request(image, batch, root)
            with self._guard:
                self._waiting.append(request)
            with self._cores:
                if group := self._company(request):
                    self._serve(group)
            request.done.result()

    def _company(self, request: _Request) -> list[_Request]:
        """The request and others that fit beside it; none if another thread has taken it along."""
        with self._guard:
            if request not in self._waiting:
                return []
            group, size = [request], request.size
            for other in self._waiting:
                if (
                    other is not request
                    and other.image.name == request.image.name
                    and size + other.size <= _BATCH_BYTES
                ):
                    group.append(other)
                    size += other.size
            self._waiting = [other for other in self._waiting if other not in group]
            return group

    def _serve(self, group: list[_Request]) -> None:
        try:
            self._run(group)
        except BaseException as error:
            for request in group:
                request.done.set_exception(error)
        else:
            for request in group:
                request.done.set_result(None)

    def _run(self, group: list[_Request], *arguments: str) -> None:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for number, request in enumerate(group):
                for file in request.sources:
                    archive.writestr(f"{number}/{file.name}", file.read())
        command = ["python3", "-I", "-S", "-c", Path(bytecode.__file__).read_text("utf-8"), *arguments]
        done = self._engine.execute(
            group[0].image, _SANDBOX, command, b"%d\n" % packed.tell() + packed.getvalue(), 1800
        )
        try:
            with zipfile.ZipFile(io.BytesIO(done.stdout)) as answer:
                for name in answer.namelist():
                    whose, _, path = name.partition("/")
                    target = group[int(whose)].root / posixpath.normpath("/" + path).lstrip("/")
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(answer.read(name))
        except zipfile.BadZipFile:
            raise MachineError(f"the base's Python did not run: {one_line(done.stderr) or 'it said nothing'}") from None
