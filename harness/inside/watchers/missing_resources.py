"""Report what a probe looked for in vain, even if it handled the error: the network, a library or a program."""

from __future__ import annotations

from ..events import VIEWER_HOST, shorten
from . import hooks
from .channel import Channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


_NO_ROUTE = (99, 101, 113)  # EADDRNOTAVAIL, ENETUNREACH and EHOSTUNREACH
_REFUSED = 111
_STREAM = 1


class MissingResources:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._looked_up: set[str] = set()

    def _report(self, kind: str, name: object) -> None:
        text = shorten(name.decode(errors="replace") if isinstance(name, bytes) else str(name), 200)
        again = kind == "network" and text in self._looked_up
        self._looked_up.add(text)
        self._channel.send_once("want", {"kind": kind, "name": text, "again": again}, kind, text, again)

    def install(self) -> None:
        hooks.after_import("socket", self._watch_sockets)
        hooks.after_import("subprocess", lambda module: hooks.observe(module.Popen, "_execute_child", self._started))
        hooks.after_import("shutil", lambda module: hooks.observe(module, "which", self._lookup("program")))
        hooks.after_import("ctypes", lambda module: hooks.observe(module, "_dlopen", self._lookup("library")))
        hooks.after_import("ctypes.util", lambda module: hooks.observe(module, "find_library", self._lookup("library")))

    def _watch_sockets(self, module: Any) -> None:
        def looked_up(arguments: Any, _: Any, error: BaseException | None) -> None:
            # Which error a look-up gives for want of a name server depends on the base and the engine.
            misuse = (module.EAI_SERVICE, module.EAI_SOCKTYPE, module.EAI_FAMILY, module.EAI_BADFLAGS)
            if isinstance(error, OSError) and error.errno not in misuse:
                name = arguments[0] if arguments else "a host"
                # Libraries try whether a text is an address by looking it up with this flag.
                is_trial = len(arguments) > 5 and arguments[5] & module.AI_NUMERICHOST
                if name and name != VIEWER_HOST and not is_trial:
                    self._report("network", name)

        def connected(arguments: Any, result: Any, error: BaseException | None) -> None:
            number = getattr(error, "errno", result)
            # Programs connect a datagram socket to learn their own address, and do without.
            if number and len(arguments) > 1 and isinstance(arguments[1], tuple) and arguments[0].type == _STREAM:
                address, port = arguments[1][:2]
                if isinstance(error, module.gaierror):
                    looked_up([address], None, error)
                elif number in _NO_ROUTE and address not in ("::1", "localhost"):
                    self._report("network", address)
                elif number == _REFUSED:
                    self._report("port", port)

        for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex"):
            hooks.observe(module, name, looked_up)
        for name in ("connect", "connect_ex"):
            hooks.observe(module.socket, name, connected)

    def _started(self, arguments: Any, _: Any, error: BaseException | None) -> None:
        if isinstance(error, FileNotFoundError) and error.filename:
            self._report("program", error.filename)

    def _lookup(self, kind: str) -> Any:
        def observer(arguments: Any, result: Any, error: BaseException | None) -> None:
            if result is None and arguments and arguments[0]:
                self._report(kind, arguments[0])

        return observer
