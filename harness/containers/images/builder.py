"""Turn a lock into an image on an engine, fetching and compiling only what that engine lacks.

At the bottom of a cell's layers is one of these:

- the raw base: the Python image as it was fetched. It is only used to compile bytecode, for itself and the others;
- the base: the raw one with its bytecode and the dynamic loader's cache;
- the heavy image: the base and the largest packages, stored as one layer.

The harness reads a base from the registry itself and flattens it, and does not have the engine pull it. So bubblewrap
gets the same base, and base and torch go in as one streamed import, which is much faster than adding a layer.

The raw base and the base each have a stage, which lacks /usr/local. An engine that mounts runs the stage instead.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.base.host.cache import Cache, File, Tree, in_memory_file
from harness.base.model.lock import Base, Lock, Wheel
from harness.containers.engines import Engine, Image, Pool
from harness.containers.engines.protocol import USR_LOCAL, tag_of
from harness.inside.events import INPUTS, SYSTEM
from harness.sources.bases.choice import base_cache_entry, base_key
from harness.sources.clients import Sources
from harness.sources.store import files_in_image
from harness.sources.system import system_key

from .compiler import Compiler
from .layout import (
    Layer,
    bottom_layer,
    image_name,
    layout,
    program_files,
    programs_key,
    render_dockerfile,
    variant_env,
    watcher_hook,
    wheel_keys,
)

_DOWNLOAD_THREADS = 4
# These mostly wait for a download, or for the compiler's containers.
_BYTECODE_THREADS = 16


def input_files(cache: Cache, lock: Lock) -> list[File]:
    """List a lock's input files, which the coordinator has put into the cache."""
    folder_in_image = INPUTS.removeprefix("/")
    folder_in_cache = cache.folder / "inputs"
    return [
        File(f"{folder_in_image}/{sha256}", f"{folder_in_cache}/{sha256}/files/content", size)
        for sha256, size in lock.served.items()
    ]


def _bytecode_key(base: Base, wheel: Wheel) -> str:
    return f"{base.abi}{base.prerelease}-{wheel.key}"


def _no_files() -> list[File]:
    return []


def _add_layer(parent: Image, name: str, files: Callable[[], Iterable[File]]) -> Image:
    return Image(
        name, files, parent=parent, dockerfile=render_dockerfile("layer", parent=parent.name), stage=parent.stage
    )


class _TreeJobs:
    """Makes cache entries in the background. A search puts the same wheels into many images, so each is made once."""

    def __init__(self, threads: int, name: str) -> None:
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix=name)
        self._started: dict[str, Future[Tree]] = {}

    def start(self, key: str, make: Callable[[], Tree]) -> Future[Tree]:
        """Return the job with this key. It is started if there is none, or if the last one failed."""
        job = self._started.get(key)
        if not job or (job.done() and job.exception()):
            job = self._pool.submit(make)
            self._started[key] = job
        return job


class ImageBuilder:
    """Describes the image of a lock. The files are downloaded and compiled only when an engine asks for them.

    Example:
        engine.ensure(builder.image(lock))
    """

    def __init__(self, engine: Engine, containers: Pool, sources: Sources) -> None:
        self._engine = engine
        self._bases = sources.bases
        self._store = sources.store
        self._system = sources.system
        self._cache = sources.cache
        self._progress = sources.progress
        self._downloads = _TreeJobs(_DOWNLOAD_THREADS, "fetch")
        self._compilations = _TreeJobs(_BYTECODE_THREADS, "bytecode")
        self._compiler = Compiler(containers, sources.cache, engine.machine.cpus)

    def missing_wheels(self, lock: Lock) -> list[Wheel]:
        """Return the wheels that must still go into the engine for this lock."""
        plan = layout(lock)
        wheels: list[Wheel] = []
        for layer in (plan.cell, *reversed(plan.bulky), plan.bottom):
            if self._engine.has(layer.name):
                break
            wheels += layer.wheels
        return wheels

    def hold(self, lock: Lock) -> None:
        """Protect the cache entries of a lock's image from eviction. The image's folders only link to their files."""
        entries = [f"inputs/{sha256}" for sha256 in lock.served]
        entries.append(f"bases/{base_cache_entry(lock.base)}")
        entries.append(f"bytecode/base-{base_key(lock.base)}")
        entries.append(f"system/{system_key(lock.system)}")
        for wheel in lock.wheels:
            entries.append(f"wheels/{wheel.key}")
            entries.append(f"bytecode/{_bytecode_key(lock.base, wheel)}")
        self._cache.hold(*entries)

    def has_base(self, base: Base) -> bool:
        return self._engine.has(self._base_image(base).name)

    def prefetch(self, lock: Lock) -> None:
        """Start the downloads for the upper layers, so that they go on while the lower ones are built."""
        for wheel in self.missing_wheels(lock):
            if not self._store.has(wheel):
                self._start_download(wheel)

    def _start_download(self, wheel: Wheel) -> Future[Tree]:
        return self._downloads.start(wheel.key, partial(self._store.unpacked, wheel))

    def _start_compiling(self, base: Base, wheel: Wheel) -> Future[Tree]:
        return self._compilations.start(_bytecode_key(base, wheel), partial(self._compile_wheel, base, wheel))

    def image(self, lock: Lock) -> Image:
        """Describe a lock's image, with all its layers."""
        plan = layout(lock)
        base = lock.base
        image = self._heavy_image(base, plan.bottom) if plan.bottom.wheels else self._base_image(base)
        if lock.variant == "cuda" and lock.system:
            # The GPU runtime rewrites the loader's cache, which would be a read-only mount.
            image = replace(image, stage=None)
        if plan.system:
            image = self._add_system_packages(image, plan.system, lock)
        image = _add_layer(image, plan.programs, partial(self._program_files, base))
        if plan.inputs:
            image = _add_layer(image, plan.inputs, partial(input_files, self._cache, lock))
        for layer in plan.bulky:
            image = _add_layer(image, layer.name, partial(self._package_files, base, layer.wheels))
            image = replace(image, content=image_name("layer", base.abi, base.prerelease, wheel_keys(layer.wheels)))
        image = _add_layer(image, plan.cell.name, partial(self._cell_files, base, plan.cell.wheels))
        return replace(image, dockerfile=plan.dockerfile, env=variant_env(lock.variant))

    def image_with_file(self, lock: Lock, name: str, content: str) -> Image:
        """Describe a lock's image with one more file in it."""
        cell = self.image(lock)
        return _add_layer(cell, image_name("shell", cell.name, name, content), lambda: [in_memory_file(name, content)])

    def _raw_image(self, base: Base) -> Image:
        def all_files() -> list[File]:
            return self._bases.files(base)

        def files_outside_usr_local() -> list[File]:
            return [file for file in all_files() if not file.name.startswith(f"{USR_LOCAL}/")]

        key = base_key(base)
        stage = Image(image_name("stage", key), _no_files, rootfs=files_outside_usr_local)
        return Image(image_name("raw", key), _no_files, rootfs=all_files, stage=stage)

    def _base_image(self, base: Base) -> Image:
        def files_outside_usr_local() -> Iterator[File]:
            return (file for file in self._generated_base_files(base) if not file.name.startswith(USR_LOCAL))

        raw = self._raw_image(base)
        assert raw.stage
        stage = _add_layer(raw.stage, image_name("stage", base_key(base), "finished"), files_outside_usr_local)
        finished = _add_layer(raw, bottom_layer(base, ()).name, partial(self._generated_base_files, base))
        return replace(finished, is_base=True, stage=stage)

    def _heavy_image(self, base: Base, layer: Layer) -> Image:
        """Describe the base and gigabytes of packages as one layer, which engines import far faster than they add."""

        def files() -> Iterator[File]:
            main_wheel = max(layer.wheels, key=lambda wheel: (wheel.name == "torch", wheel.size or 0))
            label = f"{main_wheel.name} {main_wheel.version}"
            if len(layer.wheels) > 1:
                label += " and its libraries"
            with self._progress.activity(f"Storing {label}, once for all cells"):
                yield from self._package_files(base, layer.wheels)
                yield from self._generated_base_files(base)

        return replace(self._base_image(base), name=layer.name, files=files, rootfs=partial(self._bases.files, base))

    def _add_system_packages(self, parent: Image, name: str, lock: Lock) -> Image:
        """Add two layers: the system packages, and then the dynamic loader's cache.

        They are two because only a container that holds the packages can make that cache.
        """
        package_files = partial(self._system.files, lock.system, lock.base.arch)
        with_packages = _add_layer(parent, image_name("layer", name, "packages"), package_files)

        def loader_cache_files() -> Iterator[File]:
            index_libraries = partial(self._compiler.index_libraries, with_packages, f"{SYSTEM}/lib")
            return self._cache.tree("bytecode", tag_of(name), index_libraries).files()

        return _add_layer(with_packages, name, loader_cache_files)

    def _generated_base_files(self, base: Base) -> Iterator[File]:
        """Yield what only the base's own programs can make: its standard library's bytecode, and the loader's cache."""

        def generate(root: Path) -> None:
            with self._progress.activity(f"Preparing the base image, {base.name}"):
                self._compiler.finish_base(self._raw_image(base), base.abi, root)

        for file in self._cache.tree("bytecode", f"base-{base_key(base)}", generate).files():
            yield File(file.name, file.source, file.size, executable=file.name.endswith("/bin/python"))

    def _program_files(self, base: Base) -> Iterator[File]:
        """Yield the harness's own programs, and their bytecode."""
        yield from program_files()
        key = f"programs-{base.abi}{base.prerelease}-{programs_key()}"
        bytecode = self._compiler.bytecode(self._raw_image(base), program_files(), package="_repro", key=key)
        yield from bytecode.files()

    def _cell_files(self, base: Base, wheels: Sequence[Wheel]) -> Iterator[File]:
        yield from self._package_files(base, wheels)
        yield watcher_hook(base.abi)

    def _package_files(self, base: Base, wheels: Sequence[Wheel]) -> Iterator[File]:
        """Yield the wheels' files, and then their bytecode.

        Downloading, compiling and the engine's reading of these files all overlap.
        """
        downloads = [self._start_download(wheel) for wheel in wheels]
        compilations = [self._start_compiling(base, wheel) for wheel in wheels]
        for download in downloads:
            yield from files_in_image(download.result(), base.abi)
        for compilation in compilations:
            yield from compilation.result().files()

    def _compile_wheel(self, base: Base, wheel: Wheel) -> Tree:
        key = _bytecode_key(base, wheel)
        sources = files_in_image(self._start_download(wheel).result(), base.abi)
        return self._compiler.bytecode(self._raw_image(base), sources, package=wheel.name, key=key)
