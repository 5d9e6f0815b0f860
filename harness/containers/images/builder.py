"""Turn a lock into an image on an engine, fetching and compiling only what that engine lacks.

At the bottom of a cell's layers lies one of these:

- the raw base, as it was fetched. It only compiles bytecode, for itself and for the others;
- the base: the raw one with its bytecode and the loader's cache;
- the heavy image: the base and the largest packages, stored as one.

The raw base and the base each have a stage, which lacks /usr/local. An engine that mounts runs the stage instead.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from harness.base.host.cache import Cache, File, Tree, literal
from harness.base.host.threads import in_background
from harness.base.model.lock import Base, Lock, Wheel
from harness.base.text import listed
from harness.containers.engines import Engine, Image, Pool
from harness.containers.engines.protocol import LOCAL
from harness.inside.events import INPUTS, SYSTEM
from harness.sources.bases.choice import base_entry, base_key
from harness.sources.clients import Sources
from harness.sources.store import placed
from harness.sources.system import system_key

from .compiler import Compiler
from .layout import Layer, bottom_layer, hook, image_name, layout, programs, programs_key, render, variant_env


def input_files(cache: Cache, lock: Lock) -> list[File]:
    """List a lock's input files, which the coordinator has put into the cache."""
    folder = cache.folder / "inputs"
    return [File(f"{INPUTS[1:]}/{name}", f"{folder}/{name}/files/content", size) for name, size in lock.served.items()]


def _bytecode_key(base: Base, wheel: Wheel) -> str:
    return f"{base.abi}{base.prerelease}-{wheel.key}"


class Builder:
    def __init__(self, engine: Engine, containers: Pool, sources: Sources) -> None:
        self._engine, self._bases, self._store, self._system = engine, sources.bases, sources.store, sources.system
        self._cache, self._progress = sources.cache, sources.progress
        self._fetching = ThreadPoolExecutor(4, "fetch")
        self._compiler = Compiler(containers, sources.cache, engine.machine.cpus)

    def missing(self, lock: Lock) -> list[Wheel]:
        """Return the wheels that must still go into the engine for this lock."""
        plan, wheels = layout(lock), list[Wheel]()
        for layer in (plan.cell, *reversed(plan.bulky), plan.bottom):
            if self._engine.has(layer.name):
                break
            wheels += layer.wheels
        return wheels

    def hold(self, lock: Lock) -> None:
        """Mark the entries that a lock's image is made of as used. Its folders only link to their files."""
        base, entries = base_key(lock.base), [f"inputs/{name}" for name in lock.served]
        entries += [f"bases/{base_entry(lock.base)}", f"bytecode/base-{base}", f"system/{system_key(lock.system)}"]
        for wheel in lock.wheels:
            entries += [f"wheels/{wheel.key}", f"bytecode/{_bytecode_key(lock.base, wheel)}"]
        self._cache.hold(*entries)

    def has_base(self, base: Base) -> bool:
        return self._engine.has(self._base(base).name)

    def image(self, lock: Lock) -> Image:
        plan, base = layout(lock), lock.base
        image = self._heavy(base, plan.bottom) if plan.bottom.wheels else self._base(base)
        if lock.variant == "cuda" and lock.system:
            # The GPU runtime rewrites the loader's cache, which would be a read-only mount.
            image = replace(image, stage=None)
        if plan.system:
            image = self._with_system(image, plan.system, lock)
        image = self._on(image, plan.programs, lambda: self._programs(base))
        if plan.inputs:
            image = self._on(image, plan.inputs, lambda: input_files(self._cache, lock))
        for layer in plan.bulky:
            image = self._on(image, layer.name, self._contents(base, layer.wheels))
            image = replace(
                image, content=image_name("layer", base.abi, base.prerelease, [one.key for one in layer.wheels])
            )
        contents = self._contents(base, plan.cell.wheels)
        cell = self._on(image, plan.cell.name, lambda: chain(contents(), [hook(base.abi)]))
        return replace(cell, dockerfile=plan.dockerfile, env=variant_env(lock.variant))

    def _programs(self, base: Base) -> Iterator[File]:
        yield from programs()
        key = f"programs-{base.abi}{base.prerelease}-{programs_key()}"
        yield from self._compiler.bytecode(self._raw(base), "_repro", key, programs()).files()

    def _with_system(self, parent: Image, name: str, lock: Lock) -> Image:
        """Add the system packages to an image, as two layers: the packages, and the loader's cache, which only a
        container that holds them can make.
        """
        packages = self._on(
            parent, image_name("layer", name, "packages"), lambda: self._system.files(lock.system, lock.base.arch)
        )

        def index(root: Path) -> None:
            self._compiler.index_libraries(packages, f"{SYSTEM}/lib", root)

        return self._on(packages, name, lambda: self._cache.tree("bytecode", name.partition(":")[2], index).files())

    def with_file(self, lock: Lock, name: str, content: str) -> Image:
        cell = self.image(lock)
        return self._on(cell, image_name("shell", cell.name, name, content), lambda: [literal(name, content)])

    def prefetch(self, lock: Lock) -> None:
        """Start on the upper layers' downloads while the lower ones are built."""
        for wheel in self.missing(lock):
            if not self._store.has(wheel):
                self._fetching.submit(self._store.unpacked, wheel)

    @staticmethod
    def _on(parent: Image, name: str, files: Callable[[], Iterable[File]]) -> Image:
        return Image(name, files, parent=parent, dockerfile=render("layer", parent=parent.name), stage=parent.stage)

    def _raw(self, base: Base) -> Image:
        def outside_local() -> list[File]:
            return [file for file in self._bases.files(base) if not file.name.startswith(LOCAL + "/")]

        key = base_key(base)
        stage = Image(image_name("stage", key), tuple, rootfs=outside_local)
        return Image(image_name("raw", key), tuple, rootfs=lambda: self._bases.files(base), stage=stage)

    def _finishing(self, base: Base) -> Iterator[File]:
        """Yield what only the base's own programs can make: its standard library's bytecode, and the loader's cache."""

        def fill(root: Path) -> None:
            with self._progress.activity(f"Preparing the base, {base.name}"):
                self._compiler.finish_base(self._raw(base), base.abi, root)

        for file in self._cache.tree("bytecode", "base-" + base_key(base), fill).files():
            yield File(file.name, file.source, file.size, file.name.endswith("/bin/python"))

    def _base(self, base: Base) -> Image:
        def outside_local() -> Iterator[File]:
            return (file for file in self._finishing(base) if not file.name.startswith(LOCAL))

        raw = self._raw(base)
        assert raw.stage
        stage = self._on(raw.stage, image_name("stage", base_key(base), "finished"), outside_local)
        finished = self._on(raw, bottom_layer(base, ()).name, lambda: self._finishing(base))
        return replace(finished, is_base=True, stage=stage)

    def _heavy(self, base: Base, layer: Layer) -> Image:
        """Store base and gigabytes as one streamed import, which engines take in far faster than a layer."""

        def files() -> Iterator[File]:
            largest = max(layer.wheels, key=lambda wheel: (wheel.name == "torch", wheel.size or 0))
            named = [f"{largest.name} {largest.version}", *(["its libraries"] if len(layer.wheels) > 1 else [])]
            with self._progress.activity(f"Storing {listed(named)}, once for every cell"):
                yield from self._contents(base, layer.wheels)()
                yield from self._finishing(base)

        return replace(self._base(base), name=layer.name, files=files, rootfs=lambda: self._bases.files(base))

    def _contents(self, base: Base, wheels: Sequence[Wheel]) -> Callable[[], Iterator[File]]:
        def compiled(wheel: Wheel, unpacked: Future[Tree]) -> Tree:
            key, sources = _bytecode_key(base, wheel), placed(unpacked.result(), base.abi)
            return self._compiler.bytecode(self._raw(base), wheel.name, key, sources)

        def files() -> Iterator[File]:
            # Downloading, compiling and the engine's reading of these files all overlap.
            trees = [self._fetching.submit(self._store.unpacked, wheel) for wheel in wheels]
            bytecodes = [in_background(partial(compiled, *pair)) for pair in zip(wheels, trees, strict=True)]
            for tree in trees:
                yield from placed(tree.result(), base.abi)
            for tree in bytecodes:
                yield from tree.result().files()

        return files
