"""Compile sources to bytecode with a base's own Python, in containers that are reused between requests."""

import base64
import hashlib
import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.base.errors import MachineError
from harness.base.host.cache import Cache, File, Tree
from harness.base.host.disk import walk
from harness.base.host.hardlinks import HardlinkIndex
from harness.base.model.sandbox import Sandbox
from harness.containers.engines import Image, Pool
from harness.containers.engines.protocol import tag_of
from harness.inside.tools import bytecode

# The sources in one request. This is small enough that a single package keeps every core busy.
_BATCH_BYTES = 1 << 20
_LARGEST_SOURCE_BYTES = 12 << 20
_MOST_THREADS = 8
_REQUEST_SECONDS = 1800
_SANDBOX = Sandbox(memory=2 << 30, cpus=1, pids=64, tmp=64 << 20, shm=1 << 20)
_COMMAND = ["python3", "-I", "-S", "-c", Path(bytecode.__file__).read_text("utf-8")]


def _is_worth_compiling(file: File) -> bool:
    return file.name.endswith(".py") and file.size < _LARGEST_SOURCE_BYTES and "/tests/" not in file.name


def _batches(files: Iterable[File]) -> Iterator[list[File]]:
    """Group sources into requests.

    The largest come first, so that no core starts a long batch when the others are about to finish.
    """
    batch: list[File] = []
    batch_size = 0
    for file in sorted(files, key=lambda file: -file.size):
        if batch and batch_size + file.size > _BATCH_BYTES:
            yield batch
            batch = []
            batch_size = 0
        batch.append(file)
        batch_size += file.size
    if batch:
        yield batch


def _source_name(compiled_name: str) -> str:
    """Return "pkg/mod.py" for "pkg/__pycache__/mod.cpython-312.pyc"."""
    return re.sub(r"__pycache__/([^/]+)\.[^.]+\.pyc$", r"\1.py", compiled_name)


def _identity(source: File) -> str:
    """Hash a source's name and content. The name counts because bytecode holds it."""
    return hashlib.sha256(source.name.encode() + b"\0" + source.read()).hexdigest()[:32]


def _write_below(root: Path, name: str, content: bytes) -> None:
    # The name comes from a container. Normalising it as an absolute path keeps ".." from leaving the root.
    target = root / posixpath.normpath("/" + name).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    target.write_bytes(content)


class Compiler:
    """Compiles bytecode in containers. Files are written below a `root`, under their names in the image."""

    def __init__(self, pool: Pool, cache: Cache, cores: int) -> None:
        self._pool = pool
        self._cache = cache
        self._threads = ThreadPoolExecutor(min(cores, _MOST_THREADS), thread_name_prefix="compile")

    def finish_base(self, image: Image, abi: str, root: Path) -> None:
        """Make the bytecode of the image's standard library, and the dynamic loader's cache."""
        self._ask(image, root, {"base": abi})

    def index_libraries(self, image: Image, folder: str, root: Path) -> None:
        """Make a cache for the dynamic loader that includes the libraries in `folder`."""
        self._ask(image, root, {"libraries": folder})

    def bytecode(self, image: Image, sources: Iterable[File], *, package: str, key: str) -> Tree:
        """Return a package's bytecode from the cache's entry `key`, and compile it first if that is missing.

        A package's releases are compiled one at a time, so that each can link to the files it shares with the others.
        """
        family = f"{tag_of(image.name)}-{package}"

        def fill(root: Path) -> None:
            hardlinks = HardlinkIndex(self._cache, "bytecode", family, key, root)
            self._link_or_compile(image, sources, root, hardlinks)

        if self._cache.has("bytecode", key):
            return self._cache.tree("bytecode", key, fill)
        with self._cache.lock(f"compiling-{family}"):
            return self._cache.tree("bytecode", key, fill)

    def _link_or_compile(self, image: Image, sources: Iterable[File], root: Path, hardlinks: HardlinkIndex) -> None:
        identities = {}
        not_yet_compiled = []
        for source in filter(_is_worth_compiling, sources):
            identities[source.name] = _identity(source)
            if not hardlinks.link(identities[source.name]):
                not_yet_compiled.append(source)
        self._compile(image, not_yet_compiled, root)
        for name, _ in walk(root):
            identity = identities.get(_source_name(name))
            if identity:
                hardlinks.add(identity, f"{root}/{name}")
        hardlinks.save()

    def _compile(self, image: Image, sources: Iterable[File], root: Path) -> None:
        def compile_batch(batch: list[File]) -> None:
            encoded = {file.name: base64.b64encode(file.read()).decode() for file in batch}
            self._ask(image, root, {"sources": encoded})

        # list() waits for every batch, and raises the first error.
        list(self._threads.map(compile_batch, _batches(sources)))

    def _ask(self, image: Image, root: Path, request: object) -> None:
        """Send a request to inside/tools/bytecode.py, and write the files that it answers with."""
        line = json.dumps(request).encode() + b"\n"
        reply = self._pool.ask(image, _SANDBOX, _COMMAND, [line], seconds=_REQUEST_SECONDS, group="compiler")
        try:
            files = {name: base64.b64decode(content) for name, content in json.loads(reply.line).items()}
        except ValueError:
            raise MachineError(
                "an image could not be prepared: its Python gave an answer that cannot be read"
            ) from None
        for name, content in files.items():
            _write_below(root, name, content)
