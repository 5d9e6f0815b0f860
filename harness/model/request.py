"""What a cell asks of the resolver."""

from dataclasses import field

from .values import value


@value
class Request:
    """All that decides a lock, but for its base."""

    requirements: tuple[str, ...]
    """The subject's comes first."""
    python: str
    arch: str
    variant: str
    as_of: str
    cutoff: str | None = None
    """A cutoff taken over from another lock."""
    held: dict[str, str] = field(default_factory=dict)
    """Versions to keep wherever the requirements allow it."""
