"""What goes into which layer, what each image is called, and its Dockerfile. All of it follows from the lock alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from harness import inside
from harness.base.host.cache import File, in_memory_file
from harness.base.host.settings import data_folder, image_repository
from harness.base.model.lock import Base, Lock, Wheel, is_gpu_runtime
from harness.base.model.sandbox import USER
from harness.base.model.values import digest
from harness.inside.events import PROGRAMS, RANK_VARIABLE, SIMULATED_GPUS_VARIABLE
from harness.sources.bases.choice import base_key
from harness.sources.store import site_packages
from harness.sources.system import system_key

# A heavy wheel is stored together with the base. A bulky one gets a layer of its own, which cells can share.
_HEAVY_BYTES = 64 << 20
_BULKY_BYTES = 3 << 20
_MOST_BULKY_LAYERS = 8
# The modules of inside/ that can be run. For "tools.build", the image has the script build.py, which calls its `main`.
_ENTRY_POINTS = (
    "supervision.supervisor",
    "supervision.shim",
    "probing.probe",
    "tools.build",
    "tools.shell",
    "tools.stand_in",
)
_ENTRY_SCRIPT = f"""\
import sys
sys.path.append("{PROGRAMS}")
from _repro.{{}} import main
sys.path.pop()
main()
"""
# Python runs a line of a .pth file only if it starts with "import", so each hook is one line.
_HOOK = (
    'import os, sys; "{variable}" in os.environ and '
    f'(sys.path.append("{PROGRAMS}"), '
    '__import__("_repro.{module}").{module}.install(), sys.path.pop())\n'
)
_WATCHER_HOOK = _HOOK.format(variable=RANK_VARIABLE, module="watchers.watch")
_WATCHER_HOOK += _HOOK.format(variable=SIMULATED_GPUS_VARIABLE, module="simulation.install")


@cache
def _templates() -> Environment:
    loader = FileSystemLoader(data_folder("dockerfiles"))
    return Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)


def render_dockerfile(template: str, **values: Any) -> str:
    """Return the Dockerfile that dockerfiles/TEMPLATE.Dockerfile.j2 gives for these values."""
    return _templates().get_template(f"{template}.Dockerfile.j2").render(user=USER, **values)


@cache
def program_files() -> tuple[File, ...]:
    """Return the harness's own files in every cell's image: the package inside/, and the scripts that start it."""
    package = Path(inside.__file__).parent
    folder_in_image = PROGRAMS.removeprefix("/")
    files = []
    for path in sorted(package.rglob("*.py")):
        name = path.relative_to(package).as_posix()
        files.append(in_memory_file(f"{folder_in_image}/_repro/{name}", path.read_text("utf-8")))
    for module in _ENTRY_POINTS:
        script = module.partition(".")[2]
        files.append(in_memory_file(f"{folder_in_image}/{script}.py", _ENTRY_SCRIPT.format(module)))
    return tuple(files)


def watcher_hook(abi: str) -> File:
    """Return the file that installs the watchers in every Python process of a rank, and the simulated GPUs."""
    return in_memory_file(f"{site_packages(abi)}/_repro.pth", _WATCHER_HOOK)


@cache
def programs_key() -> str:
    """Return a digest of the harness's own files in an image."""
    contents = [(file.name, file.read().decode()) for file in program_files()]
    return digest(contents, _WATCHER_HOOK)[:16]


def image_name(kind: str, *content: object) -> str:
    """Name an image by its content, as in "repro-harness:cell-0123456789abcdef"."""
    return f"{image_repository()}:{kind}-{digest(*content)[:16]}"


@dataclass(frozen=True)
class Layer:
    """The name of an image, and the wheels that it adds to its parent."""

    name: str
    wheels: tuple[Wheel, ...]


@dataclass(frozen=True)
class Layout:
    """The layers of a cell's image, from the bottom up. For a layer without wheels, only the name is given."""

    bottom: Layer
    """The base, with the heavy packages."""
    system: str | None
    programs: str
    inputs: str | None
    bulky: tuple[Layer, ...]
    """Large packages, which other cells may share."""
    cell: Layer
    dockerfile: str
    """The Dockerfile of the cell's layer."""


def wheel_keys(wheels: Iterable[Wheel]) -> list[str]:
    return [wheel.key for wheel in wheels]


def bottom_layer(base: Base, heavy: tuple[Wheel, ...]) -> Layer:
    kind = "heavy" if heavy else "base"
    return Layer(image_name(kind, base_key(base), wheel_keys(heavy)), heavy)


def variant_env(variant: str) -> tuple[str, ...]:
    """Return the variables that a variant's image sets, each as NAME=VALUE."""
    if variant == "cuda":
        return ("NVIDIA_VISIBLE_DEVICES=void", "NVIDIA_DRIVER_CAPABILITIES=compute,utility")
    return ()


def _size(wheel: Wheel) -> int:
    return wheel.size or 0


def _is_heavy(wheel: Wheel) -> bool:
    return wheel.name == "torch" or is_gpu_runtime(wheel.name) or _size(wheel) >= _HEAVY_BYTES


def _bulky_wheels(wheels: Iterable[Wheel]) -> list[Wheel]:
    """Choose the wheels that get a layer each, from the bottom up."""

    def position(wheel: Wheel) -> tuple[bool, int]:
        # A layer is shared only if all below it are, and large pure-Python packages, such as sympy, change least.
        is_compiled = not wheel.filename.endswith("-any.whl")
        return is_compiled, -_size(wheel)

    large = [wheel for wheel in wheels if _size(wheel) >= _BULKY_BYTES]
    return sorted(large, key=position)[:_MOST_BULKY_LAYERS]


def _shared_layers(parent: str, wheels: tuple[Wheel, ...], subject: str) -> list[Layer]:
    """Return the layers on `parent` that other cells may share: the bulky wheels, and then the small dependencies."""
    layers = []
    bulky = _bulky_wheels(wheels)
    for wheel in bulky:
        layers.append(Layer(image_name("layer", parent, wheel.key), (wheel,)))
        parent = layers[-1].name
    dependencies = tuple(wheel for wheel in wheels if wheel not in bulky and wheel.name != subject)
    if sum(map(_size, dependencies)) >= _BULKY_BYTES:
        # Releases and candidates with the same dependencies then differ by the subject alone.
        layers.append(Layer(image_name("layer", parent, wheel_keys(dependencies)), dependencies))
    return layers


def layout(lock: Lock) -> Layout:
    """Divide a lock into layers. Each layer's name includes that of its parent."""
    heavy = tuple(wheel for wheel in lock.wheels if _is_heavy(wheel))
    light = tuple(wheel for wheel in lock.wheels if not _is_heavy(wheel))
    bottom = bottom_layer(lock.base, heavy)
    system_layer = None
    if lock.system:
        system_layer = image_name("layer", bottom.name, system_key(lock.system), "indexed")
    programs_layer = image_name("layer", system_layer or bottom.name, programs_key())
    parent = programs_layer
    inputs_layer = None
    if lock.served:
        inputs_layer = image_name("layer", parent, sorted(lock.served))
        parent = inputs_layer
    shared = _shared_layers(parent, light, lock.subject)
    if shared:
        parent = shared[-1].name
    wheels_below = [wheel for layer in (bottom, *shared) for wheel in layer.wheels]
    cell_wheels = tuple(wheel for wheel in light if wheel not in wheels_below)
    env = variant_env(lock.variant)
    dockerfile = render_dockerfile(
        lock.variant, base=lock.base, parent=parent, below=wheels_below, wheels=cell_wheels, env=env
    )
    return Layout(
        bottom=bottom,
        system=system_layer,
        programs=programs_layer,
        inputs=inputs_layer,
        bulky=tuple(shared),
        cell=Layer(image_name("cell", dockerfile, wheel_keys(cell_wheels)), cell_wheels),
        dockerfile=dockerfile,
    )
