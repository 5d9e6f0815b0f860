"""Compile sources with the image's own Python. It stands alone: its text is passed to `python -c`.

It answers each line of JSON with the files to add to the image, by their paths and in base64. A request has "sources"
to compile, or a fresh "base" to finish, or a folder of "libraries" to add to the loader's cache.
"""

from __future__ import annotations

import binascii
import glob
import importlib.util
import json
import marshal
import os
import site
import sys
import sysconfig
import warnings


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def compiled(path: str, source: bytes) -> dict[str, bytes]:
    try:
        code = compile(source, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # Templates and files for other Pythons. An import reports the error, if there ever is one.
        return {}
    # An unchecked hash-based .pyc: the image is read-only, and its files' times mean nothing.
    header = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + importlib.util.source_hash(source)
    return {importlib.util.cache_from_source(path): header + marshal.dumps(code)}


def library_index(*last: str) -> dict[str, bytes]:
    """Return the loader's cache. Of two libraries with one name, the base's own outranks one in the `last` folders."""
    import subprocess

    usual = [*glob.glob("/usr/lib/*-linux-gnu"), "/lib64", "/usr/lib64", "/lib", "/usr/lib"]
    with open("/tmp/ld.so.conf", "w") as file:
        file.write("\n".join(["/usr/local/lib", "include /etc/ld.so.conf.d/*.conf", *usual, *last]) + "\n")
    command = ["/sbin/ldconfig", "-X", "-f", "/tmp/ld.so.conf", "-C", "/tmp/ld.so.cache"]
    subprocess.run(command, stderr=subprocess.DEVNULL, check=True)
    # NVIDIA's hook makes the cache anew from ld.so.conf, after adding the driver's folder to ld.so.conf.d.
    return {f"/etc/{name}": read(f"/tmp/{name}") for name in ("ld.so.conf", "ld.so.cache")}


def finishing(abi: str) -> dict[str, bytes]:
    if not sys.version.startswith(abi.rstrip("t") + "."):
        sys.exit(f"the base holds Python {sys.version.split()[0]}, not {abi}")
    files = library_index()
    for folder, folders, names in os.walk(sysconfig.get_path("stdlib")):
        folders[:] = [name for name in folders if name not in ("site-packages", "test", "tests", "idlelib", "lib2to3")]
        for path in (f"{folder}/{name}" for name in names if name.endswith(".py")):
            if os.path.isfile(path) and not is_compiled(path):
                files.update(compiled(path, read(path)))
    # A mirror's image may hold a distribution's Python, which looks for packages elsewhere.
    packages = f"/usr/local/lib/python{abi}/site-packages"
    if packages not in site.getsitepackages():
        files[f"{site.getsitepackages()[0]}/_repro.pth"] = f"import site; site.addsitedir({packages!r})\n".encode()
    if not os.path.exists("/usr/local/bin/python"):
        files["/usr/local/bin/python"] = f'#!/bin/sh\nexec {sys.executable} "$@"\n'.encode()
    return files


def is_compiled(path: str) -> bool:
    cached = importlib.util.cache_from_source(path)
    return os.path.exists(cached) and read(cached).startswith(importlib.util.MAGIC_NUMBER + b"\1")


def main() -> None:
    warnings.simplefilter("ignore")
    for line in sys.stdin.buffer:
        request, files = json.loads(line), {}
        for name, source in request.get("sources", {}).items():
            files.update(compiled("/" + name, binascii.a2b_base64(source)))
        if "base" in request:
            files = finishing(request["base"])
        if "libraries" in request:
            files = library_index(request["libraries"])
        print(
            json.dumps({path: binascii.b2a_base64(content, newline=False).decode() for path, content in files.items()})
        )
        # READY of events.py, which cannot be imported here.
        print("ready", flush=True)


if __name__ == "__main__":
    main()
