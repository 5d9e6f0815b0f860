"""What a cell asks of the resolver."""

from dataclasses import field

from .lock import Base
from .values import value


@value
class Request:
    """All that decides a lock, but for its base."""

    requirements: tuple[str, ...]
    """The subject's comes first."""
    python: str
    """As the recipe spells it or, once the base is chosen, the full version."""
    base: Base | None = None
    arch: str
    variant: str
    as_of: str
    cutoff: str | None = None
    """A cutoff taken over from another lock."""
    held: dict[str, str] = field(default_factory=dict)
    """Versions to keep wherever the requirements allow it."""

    system: tuple[str, ...] = ()
    """Packages of conda-forge."""
    build: bool = False
    alone: bool = False
    """Whether the requirements are exact pins that are taken as they are, without what they require."""
    preferred: dict[str, str] = field(default_factory=dict)
    """Versions that the resolver starts from, as it does from an existing lock."""
    constraints: tuple[str, ...] = ()
    """Bounds on packages, which do not themselves require them."""
    overrides: tuple[str, ...] = ()
    """Requirements that take the place of whatever any package says of the same name."""
    building: tuple[str, ...] = ()
    """The packages whose builds this is for, and which so cannot be built for it."""
