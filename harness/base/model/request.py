"""The input of the resolver."""

from dataclasses import field

from .lock import Base
from .values import value


@value
class Request:
    """What a lock is resolved from. The base image is chosen later, and then added."""

    requirements: tuple[str, ...]
    """The requirement on the subject comes first."""
    python: str
    """As the recipe writes it or, once the base image is chosen, the full version."""
    base: Base | None = None
    arch: str
    variant: str
    as_of: str
    cutoff: str | None = None
    """The cutoff of another lock, to use in place of the one that `as_of` gives."""
    held: dict[str, str] = field(default_factory=dict)
    """Versions to keep wherever the requirements allow it."""
    system: tuple[str, ...] = ()
    """System packages, from conda-forge."""
    build: bool = False
    """Whether to build a release from its sdist even if it has wheels, but only for other Pythons."""
    alone: bool = False
    """Whether the requirements are exact pins that are installed without their dependencies."""
    preferred: dict[str, str] = field(default_factory=dict)
    """Versions that the resolver starts from, as it does from an existing lock."""
    constraints: tuple[str, ...] = ()
    """Version limits that apply only if something else requires the package."""
    overrides: tuple[str, ...] = ()
    """Requirements that replace every other package's requirement of the same name."""
    building: tuple[str, ...] = ()
    """The packages that this environment is needed to build. Building them for it would never end."""
