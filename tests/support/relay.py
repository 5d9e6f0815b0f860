"""A loopback port in front of the engine's socket: a remote engine that can stall or vanish."""

import re
import socket
import threading
from contextlib import suppress

BUILDING = r"POST \S*/(build|images/load|images/create)"


class Relay:
    def __init__(self, path):
        self.path, self._sockets = path, []
        self._is_closed = False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"tcp://127.0.0.1:{self._listener.getsockname()[1]}"
        self.stall_on, self.stalled, self.requests = None, threading.Event(), []
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                engine = socket.socket(socket.AF_UNIX)
                engine.connect(self.path)
                self._sockets += [client, engine]
                for pair in ((client, engine), (engine, client)):
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, target):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and not self._is_closed:
                if data.startswith((b"POST ", b"GET ")):
                    self.requests.append(data.partition(b"\r")[0].decode())
                    if self.stall_on and re.match(self.stall_on, self.requests[-1]):
                        self.stalled.set()
                        return
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    @property
    def builds(self):
        return [request for request in self.requests if re.match(BUILDING, request)]

    def close(self):
        # The sockets close one by one, and no answer may pass through the later ones meanwhile.
        self._is_closed = True
        for one in (self._listener, *self._sockets):
            with suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()
