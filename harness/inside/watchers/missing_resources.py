"""Report a host, port, library or program that a probe looked for and did not find, even if it handled the error."""

from __future__ import annotations

from .. import hooks
from ..events import VIEWER_HOST, shorten
from .channel import Channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


# Linux's values, to avoid importing `errno` and `socket`.
_NO_ROUTE_ERRORS = (99, 101, 113)  # EADDRNOTAVAIL, ENETUNREACH and EHOSTUNREACH
_ECONNREFUSED = 111
_SOCK_STREAM = 1
# The position of `flags` among the arguments of `getaddrinfo`.
_FLAGS_POSITION = 5
_MAX_NAME_LENGTH = 200


class MissingResources:
    """Watches for failed look-ups, so that the host does not take a limit of the sandbox for the bug."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._reported_names: set[str] = set()

    def install(self) -> None:
        on_program_search = self._search_observer("program")
        on_library_search = self._search_observer("library")
        hooks.after_import("socket", self._watch_sockets)
        hooks.after_import("subprocess", lambda module: hooks.observe(module.Popen, "_execute_child", self._on_spawn))
        hooks.after_import("shutil", lambda module: hooks.observe(module, "which", on_program_search))
        hooks.after_import("ctypes", lambda module: hooks.observe(module, "_dlopen", on_library_search))
        hooks.after_import("ctypes.util", lambda module: hooks.observe(module, "find_library", on_library_search))

    def _report(self, kind: str, resource: object) -> None:
        if isinstance(resource, bytes):
            resource = resource.decode(errors="replace")
        name = shorten(str(resource), _MAX_NAME_LENGTH)
        is_retry = kind == "network" and name in self._reported_names
        self._reported_names.add(name)
        description = {"kind": kind, "name": name, "again": is_retry}
        self._channel.send_once("missing_resource", description, key=(kind, name, is_retry))

    def _watch_sockets(self, socket: Any) -> None:
        def on_host_lookup(arguments: Any, _: Any, error: BaseException | None) -> None:
            # Without a name server, the error depends on the base image and the engine. So any but these counts.
            usage_errors = (socket.EAI_SERVICE, socket.EAI_SOCKTYPE, socket.EAI_FAMILY, socket.EAI_BADFLAGS)
            if not isinstance(error, OSError) or error.errno in usage_errors:
                return
            # Libraries test whether a text is an IP address by looking it up with this flag.
            if len(arguments) > _FLAGS_POSITION and arguments[_FLAGS_POSITION] & socket.AI_NUMERICHOST:
                return
            host = arguments[0] if arguments else "a host"
            if host and host != VIEWER_HOST:
                self._report("network", host)

        def on_connect(arguments: Any, result: Any, error: BaseException | None) -> None:
            # `connect` raises its error, and `connect_ex` returns the number.
            error_number = getattr(error, "errno", result)
            if not error_number or len(arguments) < 2:
                return
            client, address = arguments[:2]
            # Programs connect a datagram socket to learn their own address, and continue if that fails.
            if not isinstance(address, tuple) or client.type != _SOCK_STREAM:
                return
            host, port = address[:2]
            if isinstance(error, socket.gaierror):
                on_host_lookup([host], None, error)
            elif error_number in _NO_ROUTE_ERRORS and host not in ("::1", "localhost"):
                self._report("network", host)
            elif error_number == _ECONNREFUSED:
                self._report("port", port)

        for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex"):
            hooks.observe(socket, name, on_host_lookup)
        for name in ("connect", "connect_ex"):
            hooks.observe(socket.socket, name, on_connect)

    def _on_spawn(self, arguments: Any, _: Any, error: BaseException | None) -> None:
        if isinstance(error, FileNotFoundError) and error.filename:
            self._report("program", error.filename)

    def _search_observer(self, kind: str) -> Any:
        """Return an observer for a function that takes a name, and returns None or raises if it finds nothing."""

        def on_search(arguments: Any, result: Any, error: BaseException | None) -> None:
            if result is None and arguments and arguments[0]:
                self._report(kind, arguments[0])

        return on_search
