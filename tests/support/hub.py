"""A Hugging Face Hub on loopback, which is also a plain file server."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        hub.requests.append((path, self.headers["Authorization"]))
        status, headers, body = hub.answer(path, self.headers["Authorization"])
        if start := int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-")):
            whole = f"bytes {start}-{len(body) - 1}/{len(body)}"
            status, body, headers = 206, body[start:], headers | {"Content-Range": whole}
        self.send_response(status)
        for name, text in {"Content-Length": str(len(body)), **headers}.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(body if "/api/" in path else body[: hub.breaks_off_at])


class FakeHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.files, self.redirects, self.requests = {}, {}, {}, []
        self.token, self.breaks_off_at = None, None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def push(self, name, files):
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        siblings = [
            {
                "rfilename": path,
                "size": len(data),
                "blobId": hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest(),
            }
            for path, data in files.items()
        ]
        self.repos[name if name.startswith("datasets/") else f"models/{name}"] = {"sha": commit, "siblings": siblings}
        self.files |= {f"/{name}/resolve/{commit}/{path}": data for path, data in files.items()}

    def downloads(self):
        return [path.rpartition("/")[2] for path, _ in self.requests if "/resolve/" in path]

    def answer(self, path, authorization):
        if self.token and authorization != f"Bearer {self.token}":
            return 401, {"X-Error-Code": "GatedRepo"}, b""
        if path in self.redirects:
            return 302, {"Location": self.redirects[path]}, b""
        if (api := re.fullmatch(r"/api/(.+)/revision/main", path)) and api[1] in self.repos:
            return 200, {}, json.dumps(self.repos[api[1]]).encode()
        return (200, {}, self.files[path]) if path in self.files else (404, {}, b"")
