"""How a service is started in a run."""

from dataclasses import field

from .values import value


@value
class Login:
    port: int
    user: str | None = None
    password: str | None = None
    database: str | None = None


@value
class Launch:
    name: str
    port: int
    command: tuple[str, ...]
    files: dict[str, str] = field(default_factory=dict)
    """Written first."""
    before: tuple[str, ...] = ()
    """A command that must succeed before the server starts."""
    ready: tuple[str, ...] = ()
    """A command that is repeated until it succeeds, where an open port does not yet mean that the server answers."""
