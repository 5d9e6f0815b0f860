"""A base image assembled from conda-forge's packages, in the layout of the official Python image."""

import os
import posixpath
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

from .rootfs import PREINSTALLED, RootfsWriter

_REQUIRED_PACKAGES = ("libstdcxx", "libgomp", "libzlib", "tzdata")
# These are installed if the channel has them.
_OPTIONAL_PACKAGES = ("bash|dash", "coreutils", "gawk", "findutils", "grep", "gzip", "sed", "tar", "libxcrypt1")
# From this Python on, conda-forge has a normal and a free-threaded build.
_FIRST_MINOR_WITH_TWO_BUILDS = 13

# Files that no run needs: conda's records, most headers, documentation, rare terminals, static libraries, and the
# cross-compiler's folders.
_UNUSED_CONDA_FILE = re.compile(
    r"conda-meta/|include/(?!python3)|compiler_compat/|share/(doc|info|man|locale)/|share/terminfo/(?![dlstvx]/)"
    r"|.*\.a$|(bin/)?\w+-conda\w*-linux-gnu|CACHEDIR"
)
# `x86_64-conda-linux-gnu/sysroot/lib64/libc.so.6`
_SYSROOT_FILE = re.compile(r"[^/]+-conda-linux-gnu/sysroot/(.+)")
# The parts of the sysroot that a run needs: the C library, its tools, and its character sets.
_USED_SYSROOT_FILE = re.compile(r"lib64/|sbin/ldconfig|usr/bin/(getconf|getent|ldd|locale)$|usr/lib64/gconv/")
_SYSROOT_LOCALE = "usr/lib64/locale/C.utf8/"
_IMAGE_LOCALE = "usr/lib/locale/C.utf8/"

# The best known entries of the official image's /etc/services.
_SERVICE_PORTS = {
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
_ETC_FILES = {
    "etc/os-release": 'NAME="conda-forge"\nID=conda-forge\nPRETTY_NAME="repro-harness base from conda-forge"\n',
    # The sysroot's own file names modules that it lacks. A failed look-up then says "Device or resource busy".
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\nservices: files\nprotocols: files\n",
    "etc/services": "".join(f"{name} {port}/tcp\n{name} {port}/udp\n" for name, port in _SERVICE_PORTS.items()),
    "etc/protocols": "ip 0 IP\nicmp 1 ICMP\ntcp 6 TCP\nudp 17 UDP\nipv6 41 IPv6\nipv6-icmp 58 IPv6-ICMP\n",
}

# A .pyc file starts with four 32-bit fields (PEP 552): a magic number, flags, and the source's time and size.
_PYC_FLAGS = slice(4, 8)
_PYC_SOURCE_SIZE = slice(12, 16)
_PYC_TIMESTAMP_BASED = 0
_PYC_UNCHECKED = 1


def _as_unchecked_pyc(pyc: Path) -> bytes | None:
    """Return a .pyc file, changed so that Python uses it whatever the time of its source is.

    Returns None if it may not match the source, which installing can change.
    """
    content = pyc.read_bytes()
    if int.from_bytes(content[_PYC_FLAGS], "little") != _PYC_TIMESTAMP_BASED:
        return None
    module_name = pyc.name.partition(".")[0]
    source = pyc.parent.with_name(f"{module_name}.py")
    if not source.is_file() or source.stat().st_size != int.from_bytes(content[_PYC_SOURCE_SIZE], "little"):
        return None
    return content[: _PYC_FLAGS.start] + _PYC_UNCHECKED.to_bytes(4, "little") + content[_PYC_FLAGS.stop :]


def _path_in_image(name: str) -> str | None:
    """Return where a file of the conda prefix goes, or None to leave it out.

    The sysroot's C library goes to the root, and everything else under /usr/local.
    """
    in_sysroot = _SYSROOT_FILE.fullmatch(name)
    if in_sysroot:
        path = in_sysroot[1]
        if _SYSROOT_LOCALE in path:
            return path.replace(_SYSROOT_LOCALE, _IMAGE_LOCALE)
        return path if _USED_SYSROOT_FILE.match(path) else None
    path = "usr/local/" + name
    if _UNUSED_CONDA_FILE.match(name) or PREINSTALLED.match(path):
        return None
    return path


def _copy_prefix(prefix: Path, rootfs: RootfsWriter) -> None:
    for name, status in walk(prefix):
        path = _path_in_image(name)
        if path is None:
            continue
        if stat.S_ISLNK(status.st_mode):
            rootfs.add_link(path, target=os.readlink(prefix / name))
        elif name.endswith(".pyc"):
            bytecode = _as_unchecked_pyc(prefix / name)
            if bytecode:
                rootfs.add_file(path, bytecode)
        else:
            rootfs.add_file(path, (prefix / name).read_bytes(), executable=bool(status.st_mode & stat.S_IXUSR))


def _add_standard_paths(rootfs: RootfsWriter) -> None:
    """Add the paths that programs expect on any Linux, such as /bin/sh and /usr/bin/env."""
    programs = [posixpath.basename(name) for name in rootfs.names if posixpath.dirname(name) == "usr/local/bin"]
    for program in sorted(programs):
        if f"usr/bin/{program}" not in rootfs.names:
            rootfs.add_link(f"usr/bin/{program}", target=f"../local/bin/{program}")
    for shell in ("bash", "dash"):
        if "usr/bin/sh" not in rootfs.names and f"usr/bin/{shell}" in rootfs.names:
            rootfs.add_link("usr/bin/sh", target=shell)
    rootfs.add_link("bin", target="usr/bin")
    rootfs.add_link("lib", target="lib64")
    rootfs.add_link("usr/share/zoneinfo", target="../local/share/zoneinfo")
    rootfs.add_folder("etc/ld.so.conf.d")
    for name, text in _ETC_FILES.items():
        rootfs.add_file(name, text.encode())


def _python_spec(python: str) -> str:
    """Return conda's spec for a Python: `python 3.14.* *_cp314t` for 3.14t."""
    minor = minor_number(python)
    if is_free_threaded(python):
        build = f"*_cp3{minor}t"
    elif minor >= _FIRST_MINOR_WITH_TWO_BUILDS:
        build = f"*_cp3{minor}"
    else:
        build = "*"
    version = python.removesuffix("t")
    has_patch_number = version.count(".") != 1
    if has_patch_number:
        return f"python =={version} {build}"
    return f"python {version}.* {build}"


def _split_prerelease(version: str) -> tuple[str, str]:
    """Return ("3.15.0", "rc1") for "3.15.0rc1", and ("3.12.4", "") for "3.12.4"."""
    release = re.sub(r"(?<=\d)[a-z].*", "", version)
    prerelease = re.search(r"(?:a|b|rc)\d+$", version)
    if prerelease:
        return release, prerelease[0]
    return release, ""


class CondaForgeSource:
    """The `BaseSource` that is used where no registry answers, or where there is no official image for a Python."""

    def __init__(self, conda: Conda) -> None:
        self._conda = conda

    def current(self, python: str, arch: str) -> Base:
        glibc = f"2.{GLIBC_MINOR}"
        specs = [_python_spec(python), f"sysroot_{SUBDIRS.get(arch)} {glibc}.*", *_REQUIRED_PACKAGES]
        virtual_packages = []
        if Version(python.removesuffix("t")).is_prerelease:
            # conda-forge's pre-releases require this package, so that nobody gets one by accident.
            virtual_packages.append("_python_rc")
        try:
            records = self._conda.solve(
                specs, arch, optional=_OPTIONAL_PACKAGES, glibc=glibc, virtual_packages=virtual_packages
            )
        except Untestable as error:
            detail = f"there is no base image with Python {python} for {arch}: {error.detail}"
            raise Untestable("no-release", detail) from None

        python_record = next(record for record in records if record["name"] == "python")
        version, prerelease = _split_prerelease(python_record["version"])
        packages = self._conda.packages(records)
        return Base(
            kind="conda-forge",
            python=version,
            arch=arch,
            digest="sha256:" + digest([package.sha256 for package in packages]),
            size=sum(package.size for package in packages),
            packages=packages,
            prerelease=prerelease,
            free_threaded=is_free_threaded(python),
        )

    def check_available(self, base: Base) -> None:
        self._conda.check_available(base.packages)

    def write(self, base: Base, scratch: Path, rootfs: RootfsWriter) -> None:
        prefix = scratch / "prefix"
        self._conda.install(base.packages, base.arch, prefix, "/usr/local")
        _copy_prefix(prefix, rootfs)
        _add_standard_paths(rootfs)
        rootfs.finish(account_files={})
