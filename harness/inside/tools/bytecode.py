"""Compile sources with the image's own Python. This file is self-contained: its text is passed to `python -c`.

It answers each line of JSON with the files to add to the image, as a mapping from path to base64. A request has one of:

- "sources": files to compile;
- "base": the Python version of a new base image, which needs to be completed;
- "libraries": a folder to add to the dynamic loader's cache.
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

# The start of a hash-based .pyc that Python does not check against its source (PEP 552). The image is read-only, and
# the times of its files mean nothing.
PYC_HEADER = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little")
SKIPPED_STDLIB_FOLDERS = ("site-packages", "test", "tests", "idlelib", "lib2to3")


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def compile_source(path: str, source: bytes) -> dict[str, bytes]:
    """Return the path and content of a source file's .pyc, or nothing if it does not compile."""
    try:
        code = compile(source, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # It is a template, or a file for another Python. If something imports it, that import reports the error.
        return {}
    pyc = PYC_HEADER + importlib.util.source_hash(source) + marshal.dumps(code)
    return {importlib.util.cache_from_source(path): pyc}


def is_compiled(path: str) -> bool:
    pyc_path = importlib.util.cache_from_source(path)
    return os.path.exists(pyc_path) and read(pyc_path).startswith(PYC_HEADER)


def compile_standard_library() -> dict[str, bytes]:
    files = {}
    for folder, subfolders, names in os.walk(sysconfig.get_path("stdlib")):
        subfolders[:] = [name for name in subfolders if name not in SKIPPED_STDLIB_FOLDERS]
        for name in names:
            path = f"{folder}/{name}"
            if name.endswith(".py") and os.path.isfile(path) and not is_compiled(path):
                files.update(compile_source(path, read(path)))
    return files


def build_loader_cache(*extra_folders: str) -> dict[str, bytes]:
    """Return the dynamic loader's cache. Of two libraries with the same name, the base image's own is preferred."""
    import subprocess

    system_folders = [*glob.glob("/usr/lib/*-linux-gnu"), "/lib64", "/usr/lib64", "/lib", "/usr/lib"]
    lines = ["/usr/local/lib", "include /etc/ld.so.conf.d/*.conf", *system_folders, *extra_folders]
    with open("/tmp/ld.so.conf", "w") as file:
        file.write("\n".join(lines) + "\n")
    command = ["/sbin/ldconfig", "-X", "-f", "/tmp/ld.so.conf", "-C", "/tmp/ld.so.cache"]
    subprocess.run(command, stderr=subprocess.DEVNULL, check=True)
    # ld.so.conf is needed too: NVIDIA's hook adds the driver's folder to ld.so.conf.d, and then rebuilds the cache.
    return {f"/etc/{name}": read(f"/tmp/{name}") for name in ("ld.so.conf", "ld.so.cache")}


def complete_base_image(abi: str) -> dict[str, bytes]:
    """Return the files that a new base image lacks. `abi` is its Python's version, such as "3.12" or "3.13t"."""
    if not sys.version.startswith(abi.rstrip("t") + "."):
        sys.exit(f"the base image has Python {sys.version.split()[0]}, not {abi}")
    files = build_loader_cache()
    files.update(compile_standard_library())
    # A mirror's image may have a Linux distribution's Python, which looks for packages elsewhere.
    packages = f"/usr/local/lib/python{abi}/site-packages"
    if packages not in site.getsitepackages():
        files[f"{site.getsitepackages()[0]}/_repro.pth"] = f"import site; site.addsitedir({packages!r})\n".encode()
    if not os.path.exists("/usr/local/bin/python"):
        files["/usr/local/bin/python"] = f'#!/bin/sh\nexec {sys.executable} "$@"\n'.encode()
    return files


def answer(line: bytes) -> dict[str, bytes]:
    request = json.loads(line)
    if "libraries" in request:
        return build_loader_cache(request["libraries"])
    if "base" in request:
        return complete_base_image(request["base"])
    files = {}
    for name, source in request.get("sources", {}).items():
        files.update(compile_source("/" + name, binascii.a2b_base64(source)))
    return files


def main() -> None:
    warnings.simplefilter("ignore")
    for line in sys.stdin.buffer:
        files = answer(line)
        encoded = {path: binascii.b2a_base64(content, newline=False).decode() for path, content in files.items()}
        print(json.dumps(encoded))
        # This is READY of events.py, which cannot be imported here.
        print("ready", flush=True)


if __name__ == "__main__":
    main()
