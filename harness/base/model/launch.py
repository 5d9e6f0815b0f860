"""How a service, such as a database server, is started in a run."""

from dataclasses import field

from .values import value


@value
class Login:
    """What a probe needs to connect to a service."""

    port: int
    user: str | None = None
    password: str | None = None
    database: str | None = None


@value
class Launch:
    """The steps that start one service in the container."""

    name: str
    port: int
    command: tuple[str, ...]
    files: dict[str, str] = field(default_factory=dict)
    """The text of each file that is written before any command runs, by path."""
    before: tuple[str, ...] = ()
    """A command that must succeed before the server starts."""
    ready: tuple[str, ...] = ()
    """A command that is repeated until it succeeds, for a server that opens its port before it can answer."""
