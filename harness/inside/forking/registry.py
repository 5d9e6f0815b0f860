"""The fork servers of this container. Each has a folder, named by its process id, which outlasts the runs."""

from __future__ import annotations

import marshal
import os

from ..events import STATE
from ..procfs import state_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SERVERS = STATE + "/fork-servers"
# The launcher has a rank's folder too, since the server that it leaves may serve ranks.
LAUNCHER_FOLDER = STATE + "/launcher-process"
_HISTORY = SERVERS + "/history"


def save(path: str, value: Any) -> None:
    """Write a value so that a reader sees all of it or no file."""
    with open(path + ".new", "wb") as file:
        marshal.dump(value, file)
    os.rename(path + ".new", path)


def load(path: str, default: Any = None) -> Any:
    try:
        with open(path, "rb") as file:
            return marshal.loads(file.read())
    except (OSError, EOFError, ValueError):
        return default


class ServerInfo:
    """What a server has imported, and under which conditions."""

    def __init__(
        self,
        *,
        key: str,
        hash_seed: str,
        imports: list[str],
        variables_read: dict[str, str | None],
        random_states: dict[str, str],
        launcher: str | None,
        position: tuple[int, int],
        pid: int = 0,
    ) -> None:
        self.key = key
        """The host's digest of all else that could have affected the imports, such as the recipe's files."""
        self.hash_seed = hash_seed
        self.imports = imports
        """The steps of the leading imports that it has done, as `recipes/plan/forking.py` names them."""
        self.variables_read = variables_read
        """The environment variables that those imports read, with their values then."""
        self.random_states = random_states
        """For each library with a global random generator, the start of its state."""
        self.launcher = launcher
        """The program, such as torchrun, if a launcher has left this server."""
        self.position = position
        """The number of the run and of the rank that first had this hash seed."""
        self.pid = pid

    @property
    def folder(self) -> str:
        return f"{SERVERS}/{self.pid}"

    @property
    def pipe(self) -> str:
        """The named pipe from which the server reads its requests."""
        return self.folder + "/requests"

    @property
    def info_file(self) -> str:
        return self.folder + "/info"

    def fits(self, environment: dict[str, str]) -> bool:
        """Say whether its imports would have read the same values in this environment."""
        return all(environment.get(name) == value for name, value in self.variables_read.items())


def read_server(pid: int | str) -> ServerInfo | None:
    """Return the server with this process id, if it is alive and was not stopped."""
    fields = load(f"{SERVERS}/{pid}/info")
    if fields and state_of(f"/proc/{pid}") in ("S", "R", "D"):
        return ServerInfo(**fields)
    return None


def live_servers() -> list[ServerInfo]:
    servers = [read_server(name) for name in os.listdir(SERVERS) if name.isdigit()]
    return [server for server in servers if server]


def own_paths(servers: list[ServerInfo]) -> set[str]:
    """Return the files that must outlast a run for these servers to be used."""
    paths = {SERVERS, _HISTORY}
    for server in servers:
        paths.update((server.folder, server.pipe, server.info_file))
    return paths


def read_history() -> list[tuple[str, list[str]]]:
    """Return this container's earlier runs: the name of each one's group of runs, and its ranks' hash seeds."""
    history: list[tuple[str, list[str]]] = load(_HISTORY, [])
    return history


def add_to_history(group: str, hash_seeds: list[str]) -> None:
    save(_HISTORY, [*read_history(), (group, hash_seeds)])
