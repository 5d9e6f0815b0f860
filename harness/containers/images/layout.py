"""What goes into which layer, what each image is called, and its Dockerfile. All of it follows from the lock alone."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from harness import inside
from harness.base.host.cache import File, literal
from harness.base.host.settings import image_repository, shipped
from harness.base.model.lock import Base, Lock, Wheel, is_gpu_runtime
from harness.base.model.sandbox import USER
from harness.base.model.values import digest
from harness.inside.events import PROGRAMS, RANK_VARIABLE
from harness.sources.bases.choice import base_key
from harness.sources.store import site_packages
from harness.sources.system import system_key

_HEAVY_BYTES = 64 << 20
_BULKY_BYTES = 3 << 20
_MOST_BULKY = 8
_ENTRY = f"""\
import sys
sys.path.append("{PROGRAMS}")
from _repro.{{}} import main
sys.path.pop()
main()
"""
_HOOK = (
    f'import os, sys; "{RANK_VARIABLE}" in os.environ and '
    f'(sys.path.append("{PROGRAMS}"), __import__("_repro.watchers.watch").watchers.watch.install(), sys.path.pop())\n'
)
_ENTRY_POINTS = ("supervision.supervisor", "supervision.shim", "probing.probe", "tools.build", "tools.shell")


@cache
def _templates() -> Environment:
    loader = FileSystemLoader(shipped("dockerfiles"))
    return Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)


def render(template: str, **values: Any) -> str:
    return _templates().get_template(f"{template}.Dockerfile.j2").render(user=USER, **values)


@cache
def programs() -> tuple[File, ...]:
    """Return our own files in every cell's image."""
    folder, home = Path(inside.__file__).parent, PROGRAMS[1:]
    return (
        *(
            literal(f"{home}/_repro/{path.relative_to(folder).as_posix()}", path.read_text("utf-8"))
            for path in sorted(folder.rglob("*.py"))
        ),
        *(literal(f"{home}/{name.partition('.')[2]}.py", _ENTRY.format(name)) for name in _ENTRY_POINTS),
    )


def hook(abi: str) -> File:
    """Return the file that installs the watchers in every Python process of a rank."""
    return literal(f"{site_packages(abi)}/_repro.pth", _HOOK)


@cache
def programs_key() -> str:
    return digest([(file.name, file.read().decode()) for file in programs()], _HOOK)[:16]


def image_name(kind: str, *content: object) -> str:
    return f"{image_repository()}:{kind}-{digest(*content)[:16]}"


@dataclass(frozen=True)
class Layer:
    name: str
    wheels: tuple[Wheel, ...]


@dataclass(frozen=True)
class Layout:
    """From the bottom up: base and heavy packages, system packages, our programs, inputs, bulky packages, the cell."""

    bottom: Layer
    system: str | None
    """The name of the layer with the system packages."""
    programs: str
    inputs: str | None
    bulky: tuple[Layer, ...]
    cell: Layer
    dockerfile: str


def _is_heavy(wheel: Wheel) -> bool:
    return wheel.name == "torch" or is_gpu_runtime(wheel.name) or (wheel.size or 0) >= _HEAVY_BYTES


def _hashes(wheels: tuple[Wheel, ...]) -> list[str]:
    return [wheel.key for wheel in wheels]


def bottom_layer(base: Base, heavy: tuple[Wheel, ...]) -> Layer:
    return Layer(image_name("heavy" if heavy else "base", base_key(base), _hashes(heavy)), heavy)


def variant_env(variant: str) -> tuple[str, ...]:
    """Return the variables that a variant's image sets, each as NAME=VALUE."""
    if variant == "cuda":
        return ("NVIDIA_VISIBLE_DEVICES=void", "NVIDIA_DRIVER_CAPABILITIES=compute,utility")
    return ()


def layout(lock: Lock) -> Layout:
    heavy = tuple(filter(_is_heavy, lock.wheels))
    layers = [bottom_layer(lock.base, heavy)]
    system = image_name("layer", layers[0].name, system_key(lock.system), "indexed") if lock.system else None
    layers += [Layer(system, ())] if system else []
    ours = image_name("layer", layers[-1].name, programs_key())
    layers.append(Layer(ours, ()))
    inputs = image_name("layer", layers[-1].name, sorted(lock.served)) if lock.served else None
    layers += [Layer(inputs, ())] if inputs else []
    bulky = [wheel for wheel in lock.wheels if wheel not in heavy and (wheel.size or 0) >= _BULKY_BYTES]
    # A layer is shared only if all below it are, and large pure-Python packages, such as sympy, change least.
    bulky = sorted(bulky, key=lambda wheel: (not wheel.filename.endswith("-any.whl"), -(wheel.size or 0)))[:_MOST_BULKY]
    for wheel in bulky:
        layers.append(Layer(image_name("layer", layers[-1].name, wheel.key), (wheel,)))
    thin = tuple(wheel for wheel in lock.wheels if wheel not in heavy and wheel not in bulky)
    rest = tuple(wheel for wheel in thin if wheel.name != lock.subject)
    if sum(wheel.size or 0 for wheel in rest) >= _BULKY_BYTES:
        # Releases and candidates with the same dependencies then differ by the subject alone.
        layers.append(Layer(image_name("layer", layers[-1].name, _hashes(rest)), rest))
        thin = tuple(wheel for wheel in thin if wheel not in rest)
    below = [wheel for layer in layers for wheel in layer.wheels]
    env = variant_env(lock.variant)
    dockerfile = render(lock.variant, base=lock.base, parent=layers[-1].name, below=below, wheels=thin, env=env)
    cell = Layer(image_name("cell", dockerfile, _hashes(thin)), thin)
    shared = tuple(layer for layer in layers[1:] if layer.wheels)
    return Layout(layers[0], system, ours, inputs, shared, cell, dockerfile)
