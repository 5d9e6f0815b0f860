"""A base that is assembled from conda-forge's packages."""

import os
import re
import stat
import tarfile
from pathlib import Path

from ...errors import Untestable
from ...host.disk import walk
from ...model.lock import Base
from ...model.values import digest
from ..conda import SUBDIRS, Conda
from ..tags import GLIBC_MINOR
from .rootfs import PREINSTALLED, TarWriter

_CONVENIENCES = ["bash|dash", "coreutils", "findutils", "grep", "gzip", "sed", "tar"]


_CONDA_UNUSED = re.compile(
    r"conda-meta/|include/|compiler_compat/|share/(doc|info|man|locale)/|share/terminfo/(?![dlstvx]/)"
    r"|.*/__pycache__/|.*\.a$|(bin/)?\w+-conda\w*-linux-gnu|CACHEDIR"
)


_SYSROOT_USED = re.compile(r"lib64/|sbin/ldconfig|etc/nsswitch|usr/bin/(getconf|getent|ldd|locale)$|usr/lib64/gconv/")


def _flatten(prefix: Path, target: Path) -> None:
    """The official image's layout: Python under /usr/local, on the sysroot's C library."""
    with tarfile.open(target, "w") as archive:
        out = TarWriter(archive)
        for name, status in walk(prefix):
            if in_sysroot := re.fullmatch(r"[^/]+-conda-linux-gnu/sysroot/(.+)", name):
                placed = in_sysroot[1].replace("usr/lib64/locale/C.utf8/", "usr/lib/locale/C.utf8/")
                if placed == in_sysroot[1] and not _SYSROOT_USED.match(placed):
                    continue
            elif _CONDA_UNUSED.match(name) or PREINSTALLED.match(placed := "usr/local/" + name):
                continue
            if stat.S_ISLNK(status.st_mode):
                out.link(placed, os.readlink(prefix / name))
            else:
                out.file(placed, (prefix / name).read_bytes(), bool(status.st_mode & stat.S_IXUSR))
        for tool in sorted(name[14:] for name in out.names if re.fullmatch(r"usr/local/bin/[^/]+", name)):
            if f"usr/bin/{tool}" not in out.names:
                out.link(f"usr/bin/{tool}", f"../local/bin/{tool}")
        for shell in ("bash", "dash"):
            if "usr/bin/sh" not in out.names and f"usr/bin/{shell}" in out.names:
                out.link("usr/bin/sh", shell)
        out.link("bin", "usr/bin")
        out.link("lib", "lib64")
        out.link("usr/share/zoneinfo", "../local/share/zoneinfo")
        out.file("etc/ld.so.conf", b"/usr/local/lib\n")
        out.file(
            "etc/os-release", b'NAME="conda-forge"\nID=conda-forge\nPRETTY_NAME="repro-harness base from conda-forge"\n'
        )
        out.finish({})


class Assembled:
    def __init__(self, conda: Conda) -> None:
        self._conda = conda

    def current(self, python: str, arch: str) -> Base:
        glibc = f"2.{GLIBC_MINOR}"
        specs = [
            f"python {python}.*",
            f"sysroot_{SUBDIRS.get(arch)} {glibc}.*",
            "libstdcxx",
            "libgomp",
            "libzlib",
            "tzdata",
        ]
        try:
            records = self._conda.solve(specs, arch, _CONVENIENCES, glibc)
        except Untestable as error:
            raise Untestable(
                "no-release", f"there is no base with Python {python} for {arch}: {error.detail}"
            ) from None
        version = next(record["version"] for record in records if record["name"] == "python")
        packages = self._conda.packages(records)
        return Base(
            kind="conda-forge",
            python=re.sub(r"(?<=\d)[a-z].*", "", version),
            arch=arch,
            digest="sha256:" + digest([package.sha256 for package in packages]),
            size=sum(package.size for package in packages),
            packages=packages,
        )

    def check(self, base: Base) -> None:
        self._conda.check(base.packages)

    def write(self, base: Base, scratch: Path, target: Path) -> None:
        self._conda.install(base.packages, base.arch, scratch / "prefix", "/usr/local")
        _flatten(scratch / "prefix", target)
