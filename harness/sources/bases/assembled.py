"""A base that is assembled from conda-forge's packages."""

import os
import re
import stat
from pathlib import Path

from packaging.version import Version

from harness.base.errors import Untestable
from harness.base.host.disk import walk
from harness.base.model.lock import Base
from harness.base.model.python import is_free_threaded, minor_number
from harness.base.model.values import digest
from harness.sources.conda import SUBDIRS, Conda
from harness.sources.tags import GLIBC_MINOR

from .rootfs import PREINSTALLED, Rootfs

_CONVENIENCES = ["bash|dash", "coreutils", "gawk", "findutils", "grep", "gzip", "sed", "tar", "libxcrypt1"]


_CONDA_UNUSED = re.compile(
    r"conda-meta/|include/(?!python3)|compiler_compat/|share/(doc|info|man|locale)/|share/terminfo/(?![dlstvx]/)"
    r"|.*\.a$|(bin/)?\w+-conda\w*-linux-gnu|CACHEDIR"
)


_SYSROOT_USED = re.compile(r"lib64/|sbin/ldconfig|usr/bin/(getconf|getent|ldd|locale)$|usr/lib64/gconv/")


# The best known of the names that the official image has.
_SERVICES = {
    "ftp": 21,
    "ssh": 22,
    "telnet": 23,
    "smtp": 25,
    "domain": 53,
    "http": 80,
    "ntp": 123,
    "imap2": 143,
    "https": 443,
}
_NETWORK_NAMES = {
    # The sysroot's own names modules that it lacks, and a failed look-up then says "Device or resource busy".
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\nservices: files\nprotocols: files\n",
    "etc/services": "".join(f"{name} {port}/{kind}\n" for name, port in _SERVICES.items() for kind in ("tcp", "udp")),
    "etc/protocols": "ip 0 IP\nicmp 1 ICMP\ntcp 6 TCP\nudp 17 UDP\nipv6 41 IPv6\nipv6-icmp 58 IPv6-ICMP\n",
}


def _unchecked(bytecode: Path) -> bytes | None:
    """Return conda-forge's .pyc, made to hold whatever its source's time is. None if installing changed the source."""
    content, source = bytecode.read_bytes(), bytecode.parent.with_name(bytecode.name.partition(".")[0] + ".py")
    flags, size = (int.from_bytes(content[at : at + 4], "little") for at in (4, 12))
    if flags or not source.is_file() or size != source.stat().st_size:
        return None
    return content[:4] + (1).to_bytes(4, "little") + content[8:]


def _flatten(prefix: Path, out: Rootfs) -> None:
    """Write a base in the official image's layout: Python under /usr/local, on the sysroot's C library."""
    for name, status in walk(prefix):
        if in_sysroot := re.fullmatch(r"[^/]+-conda-linux-gnu/sysroot/(.+)", name):
            placed = in_sysroot[1].replace("usr/lib64/locale/C.utf8/", "usr/lib/locale/C.utf8/")
            if placed == in_sysroot[1] and not _SYSROOT_USED.match(placed):
                continue
        elif _CONDA_UNUSED.match(name) or PREINSTALLED.match(placed := "usr/local/" + name):
            continue
        if stat.S_ISLNK(status.st_mode):
            out.link(placed, os.readlink(prefix / name))
        elif name.endswith(".pyc"):
            if content := _unchecked(prefix / name):
                out.file(placed, content)
        else:
            out.file(placed, (prefix / name).read_bytes(), executable=bool(status.st_mode & stat.S_IXUSR))
    for tool in sorted(name[14:] for name in out.names if re.fullmatch(r"usr/local/bin/[^/]+", name)):
        if f"usr/bin/{tool}" not in out.names:
            out.link(f"usr/bin/{tool}", f"../local/bin/{tool}")
    for shell in ("bash", "dash"):
        if "usr/bin/sh" not in out.names and f"usr/bin/{shell}" in out.names:
            out.link("usr/bin/sh", shell)
    out.link("bin", "usr/bin")
    out.link("lib", "lib64")
    out.link("usr/share/zoneinfo", "../local/share/zoneinfo")
    out.folder("etc/ld.so.conf.d")
    out.file(
        "etc/os-release", b'NAME="conda-forge"\nID=conda-forge\nPRETTY_NAME="repro-harness base from conda-forge"\n'
    )
    for name, text in _NETWORK_NAMES.items():
        out.file(name, text.encode())
    out.finish({})


def _python_spec(python: str) -> str:
    version, minor = python.removesuffix("t"), minor_number(python)
    build = f"*_cp3{minor}t" if is_free_threaded(python) else f"*_cp3{minor}" if minor >= 13 else "*"
    return f"python {version}.* {build}" if version.count(".") == 1 else f"python =={version} {build}"


class Assembled:
    def __init__(self, conda: Conda) -> None:
        self._conda = conda

    def current(self, python: str, arch: str) -> Base:
        glibc = f"2.{GLIBC_MINOR}"
        specs = [
            _python_spec(python),
            f"sysroot_{SUBDIRS.get(arch)} {glibc}.*",
            "libstdcxx",
            "libgomp",
            "libzlib",
            "tzdata",
        ]
        try:
            # conda-forge keeps pre-releases from those who did not ask by making them require this.
            markers = ["_python_rc"] if Version(python.removesuffix("t")).is_prerelease else []
            records = self._conda.solve(specs, arch, _CONVENIENCES, glibc, markers)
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
            prerelease="".join(re.findall(r"(?:a|b|rc)\d+$", version)),
            free_threaded=is_free_threaded(python),
        )

    def check(self, base: Base) -> None:
        self._conda.check(base.packages)

    def write(self, base: Base, scratch: Path, out: Rootfs) -> None:
        self._conda.install(base.packages, base.arch, scratch / "prefix", "/usr/local")
        _flatten(scratch / "prefix", out)
