"""Follow a program's leading imports, leave a fork server behind after them, and start afresh in each of its forks."""

from __future__ import annotations

import os
import sys
import time

from ..watchers.watch import Watchers
from . import random_state, server
from .registry import ServerInfo
from .side_effects import SideEffectMonitor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Iterator

# Imports that take less processor time than this are repeated, and get no server.
_MIN_SAVED_SECONDS = 0.1
# This is `ast.PyCF_ONLY_AST`. The probe's process must not import `ast`.
_ONLY_AST = 0x400


def parse_program(source: bytes, path: str) -> Any:
    """Return the syntax tree of a program."""
    return compile(source, path, "exec", _ONLY_AST, dont_inherit=True)


def _compile_in_pieces(tree: Any, path: str, import_count: int) -> list[CodeType]:
    """Compile each of the first statements by itself, and the rest as one more piece."""
    statements = tree.body
    bodies = [[statement] for statement in statements[:import_count]]
    # The rest repeats the last import, so that a string at its top does not become the docstring.
    bodies.append(statements[max(import_count - 1, 0) :])
    pieces = []
    future_imports: list[Any] = []
    for body in bodies:
        tree.body = future_imports + body
        pieces.append(compile(tree, path, "exec", dont_inherit=True))
        if body and getattr(body[0], "module", None) == "__future__":
            future_imports.append(body[0])
    return pieces


class Preloader:
    """Is told of each leading import statement of a process, and copies the process after those that are slow.

    It stops for good at the first statement with a side effect. The server from before that statement stays.
    One object lasts through all forks, since a fork of a server may import more, and leave a server in its turn.
    """

    def __init__(self, watchers: Watchers) -> None:
        self._watchers = watchers
        self._monitor: SideEffectMonitor | None = None
        self._origin: ServerInfo | None = None
        """The server that this process was forked from."""
        self._variables_written: dict[str, str | None] = {}

    def begin(self, *, key: str, position: tuple[int, int], launcher: str | None = None) -> None:
        """Call this before the program's first statement."""
        self._key = key
        self._position = self._origin.position if self._origin else position
        self._launcher = launcher
        self._hash_seed = os.environ["PYTHONHASHSEED"]
        self._imports: list[str] = []
        self._copied_at = time.process_time()
        self._monitor = SideEffectMonitor(self._watchers.channel)
        self._monitor.start()

    def end(self) -> None:
        """Call this before the first statement that is no leading import, or when an import has failed."""
        if self._monitor:
            self._monitor.stop()
            self._monitor = None

    def after_import(self, steps: list[str]) -> None:
        """Call this after each leading import. In a process that a server forks later, it raises `Forked`."""
        if not self._monitor:
            return
        self._imports += steps
        if time.process_time() - self._copied_at < _MIN_SAVED_SECONDS:
            return
        if self._origin and len(self._imports) <= len(self._origin.imports):
            return
        if self._monitor.side_effect() or not self._leave_server(self._monitor):
            self.end()
        self._copied_at = time.process_time()

    def pieces(self, tree: Any, path: str, imports: list[list[str]]) -> Iterator[CodeType]:
        """Yield a program in pieces for the caller to execute, and follow its leading imports in between."""
        try:
            *import_pieces, rest = _compile_in_pieces(tree, path, len(imports))
            for piece, steps in zip(import_pieces, imports):
                yield piece
                self.after_import(steps)
        finally:
            self.end()
        yield rest

    def _leave_server(self, monitor: SideEffectMonitor) -> bool:
        inherited_reads = self._origin.variables_read if self._origin else {}
        info = ServerInfo(
            key=self._key,
            hash_seed=self._hash_seed,
            imports=self._imports,
            variables_read={**monitor.variables_read, **inherited_reads},
            random_states=random_state.describe(),
            launcher=self._launcher,
            position=self._position,
        )
        variables_written = {**self._variables_written, **monitor.variables_written}
        self._watchers.is_paused = True
        try:
            return server.start(info)
        except server.Forked:
            self._variables_written = variables_written
            raise
        finally:
            self._watchers.is_paused = False

    def start_afresh(self, fork: server.Forked) -> None:
        """Make a new fork what a process would be that had just started, and done the same imports."""
        self.end()
        self._origin = fork.server
        environment: dict[str, Any] = {**fork.environment, **self._variables_written}
        environment["PYTHONHASHSEED"] = fork.server.hash_seed
        os.environ.clear()
        os.environ.update({name: value for name, value in environment.items() if value is not None})
        self._watchers.move_to(fork.folder)
        random_state.reseed()
        # The run's files may be other ones now.
        for finder in sys.path_importer_cache.values():
            if finder and hasattr(finder, "invalidate_caches"):
                finder.invalidate_caches()
        if "linecache" in sys.modules:
            sys.modules["linecache"].clearcache()
