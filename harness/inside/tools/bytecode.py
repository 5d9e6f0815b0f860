"""Compile sources with the image's own Python. It stands alone: its text is passed to `python -c`.

It reads a length and a zip of sources, and writes a zip of files to add to the image. In both, a name is a request's
number followed by a path in the image. With the argument "base" it finishes a fresh base, as request 0;
with "libraries" and a folder, it adds that folder to the loader's cache.
"""

from __future__ import annotations

import glob
import importlib.util
import io
import marshal
import os
import site
import subprocess
import sys
import sysconfig
import warnings
import zipfile


def add_bytecode(result: zipfile.ZipFile, name: str, source: bytes) -> None:
    try:
        code = compile(source, name[name.index("/") :], "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # Templates and files for other Pythons. An import reports the error, if there ever is one.
        return
    # An unchecked hash-based .pyc: the image is read-only, and its files' times mean nothing.
    header = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + importlib.util.source_hash(source)
    result.writestr(importlib.util.cache_from_source(name), header + marshal.dumps(code))


def index_libraries(result: zipfile.ZipFile, *last: str) -> None:
    """The loader's cache. Of two libraries with one name, the base's own outranks one in the `last` folders."""
    usual = [*glob.glob("/usr/lib/*-linux-gnu"), "/lib64", "/usr/lib64", "/lib", "/usr/lib"]
    with open("/tmp/ld.so.conf", "w") as file:
        file.write("\n".join(["/usr/local/lib", "include /etc/ld.so.conf.d/*.conf", *usual, *last]) + "\n")
    # NVIDIA's hook makes the cache anew from this file, after adding the driver's folder to ld.so.conf.d.
    result.write("/tmp/ld.so.conf", "0/etc/ld.so.conf")
    command = ["/sbin/ldconfig", "-X", "-f", "/tmp/ld.so.conf", "-C", "/tmp/ld.so.cache"]
    subprocess.run(command, stderr=subprocess.DEVNULL, check=True)
    result.write("/tmp/ld.so.cache", "0/etc/ld.so.cache")


def finish_base(result: zipfile.ZipFile, abi: str) -> None:
    if not sys.version.startswith(abi.rstrip("t") + "."):
        sys.exit(f"the base holds Python {sys.version.split()[0]}, not {abi}")
    for folder, folders, names in os.walk(sysconfig.get_path("stdlib")):
        folders[:] = [name for name in folders if name not in ("site-packages", "test", "tests", "idlelib", "lib2to3")]
        for name in names:
            if name.endswith(".py") and os.path.isfile(f"{folder}/{name}"):
                with open(f"{folder}/{name}", "rb") as file:
                    add_bytecode(result, f"0{folder}/{name}", file.read())
    # A mirror's image may hold a distribution's Python, which looks for packages elsewhere.
    packages = f"/usr/local/lib/python{abi}/site-packages"
    if packages not in site.getsitepackages():
        result.writestr(f"0{site.getsitepackages()[0]}/_repro.pth", f"import site; site.addsitedir({packages!r})\n")
    if not os.path.exists("/usr/local/bin/python"):
        result.writestr("0/usr/local/bin/python", f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    index_libraries(result)


def main() -> None:
    warnings.simplefilter("ignore")
    size = int(sys.stdin.buffer.readline())
    answer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(sys.stdin.buffer.read(size))) as sources, zipfile.ZipFile(answer, "w") as result:
        for name in sources.namelist():
            add_bytecode(result, name, sources.read(name))
        if sys.argv[1:2] == ["base"]:
            finish_base(result, sys.argv[2])
        if sys.argv[1:2] == ["libraries"]:
            index_libraries(result, sys.argv[2])
    sys.stdout.buffer.write(answer.getvalue())


if __name__ == "__main__":
    main()
