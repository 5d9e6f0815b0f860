"""A package index on loopback, with tiny wheels and faults on demand."""

import base64
import hashlib
import io
import json
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import distribution
from urllib.parse import quote, unquote, urlsplit

from support import sources


def wheel(name, version, code="", requires=(), tag="py3-none-any", scripts=None, files=None):
    """The same arguments give the same bytes, so tests share images."""
    stem = f"{name.replace('-', '_')}-{version}"
    needs = "".join(f"Requires-Dist: {line}\n" for line in requires)
    entries = "".join(f"{script} = {target}\n" for script, target in (scripts or {}).items())
    content = {
        f"{name.replace('-', '_')}/__init__.py": code,
        **(files or {}),
        f"{stem}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{stem}.dist-info/entry_points.txt": "[console_scripts]\n" + entries,
    }
    content[f"{stem}.dist-info/RECORD"] = "".join(f"{path},,\n" for path in [*content, f"{stem}.dist-info/RECORD"])
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, text in content.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return f"{stem}-{tag}.whl", packed.getvalue()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        index, path = self.server, unquote(urlsplit(self.path).path)
        index.requests.append(self.path)
        fault = next((fault for pattern, fault in index.faults.items() if re.search(pattern, path)), None)
        if fault == "stall":
            index.stalled.set()
            index.closing.wait(120)
            return
        expected = index.password and "Basic " + base64.b64encode(f"user:{index.password}".encode()).decode()
        status, kind, body = index.answer(path)
        if isinstance(fault, int) or (expected and self.headers["Authorization"] != expected):
            status, body = fault or 401, b""
        if fault == "tamper":
            body += b"tampered"
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET


class Index(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/simple"
        self.projects, self.files, self.requests, self.faults = {}, {}, [], {}
        self.password, self.dates = None, True
        self.stalled, self.closing = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, *_):
        """Tests kill their clients."""

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def publish(self, name, version, code="", day="2024-06-01", yanked=False, sdist=False, **more):
        filename, content = (f"{name}-{version}.tar.gz", b"") if sdist else wheel(name, version, code, **more)
        self.upload(name, filename, content, day, yanked)

    def publish_source(self, name, version, code, day="2024-06-01", **more):
        if "tool" not in self.projects:
            self.publish("tool", "1.0", day="2020-01-01")
        self.upload(name, *sources.sdist(name, version, sources.project(name, version, code, **more)), day)

    def publish_pytest(self):
        """The one that runs these tests, with what it needs."""
        for one in map(distribution, ("pytest", "pluggy", "iniconfig", "packaging", "pygments")):
            with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
                for file in (file for file in one.files if ".." not in file.parts and file.suffix != ".pyc"):
                    archive.writestr(str(file), file.read_binary())
            self.upload(name := one.name.lower(), f"{name}-{one.version}-py3-none-any.whl", packed.getvalue())

    def upload(self, name, filename, content, day="2024-06-01", yanked=False):
        self.files[filename] = content
        self.projects.setdefault(name, []).append(
            {
                "filename": filename,
                "url": "/files/" + quote(filename),
                "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
                "size": len(content),
                "upload-time": f"{day}T12:00:00Z",
                "yanked": yanked,
            }
        )

    def answer(self, path):
        name = path.strip("/").rpartition("/")[2]
        if name in self.files:
            return 200, "application/octet-stream", self.files[name]
        if name not in self.projects:
            return 404, "text/plain", b""
        files = self.projects[name]
        if self.dates:
            page = {"meta": {"api-version": "1.1"}, "name": name, "files": files, "versions": []}
            return 200, "application/vnd.pypi.simple.v1+json", json.dumps(page).encode()
        links = (f'<a href="{one["url"]}#sha256={one["hashes"]["sha256"]}">{one["filename"]}</a>' for one in files)
        return 200, "text/html", "\n".join(links).encode()
