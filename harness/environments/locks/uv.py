"""Run uv to resolve requirements for another Python and platform than the host's. It sees only wheels, and builds none.

uv only resolves, and `installer` unpacks (see sources/store.py). The scripts and bytecode that uv writes are for the
host's Python, and a wheel that is unpacked once can serve every image.
"""

import re
import sys
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging.version import Version
from uv import find_uv_bin

from harness.base.errors import MachineError, SourceError, Untestable
from harness.base.host.cache import TOOL_CACHES
from harness.base.model.lock import Wheel
from harness.base.model.python import is_free_threaded
from harness.base.model.values import timestamp
from harness.base.text import one_line
from harness.environments.tool_output import with_hosts_for_urls
from harness.sources import tags
from harness.sources.clients import Sources

from . import legacy

ALL_PACKAGES = "*"
# What PyPI's own headers say. A proxy may drop them, and uv then fetches every page and all metadata for each call.
_PYPI_CACHE_SETTINGS = """
[[index]]
url = "{}"
default = true
cache-control = {{ api = "max-age=600", files = "max-age=365000000, immutable" }}
"""
# A package in uv's explanation of a conflict: "numpy>=2", "dask[array]==1.0", "dep{os_name == 'nt'}<3", or
# "no version of numpy".
_PACKAGE_IN_EXPLANATION = re.compile(
    r"([a-z0-9][a-z0-9-]*)(?:\[[^]]*\])?(?:\{[^}]*\})?[=<>~!]=?\d|versions? of ([a-z0-9][a-z0-9-]*)"
)
# Matches "Metadata for `pandas` (v0.24.2) could not be parsed".
_UNREADABLE_METADATA = re.compile(r"Metadata for `([\w.-]+)` \(v([\w.!+]+)\) could not be parsed")


@dataclass(frozen=True)
class Resolved:
    """The wheel that uv chose for one package."""

    wheel: Wheel
    uploaded: datetime | None
    is_stand_in: bool = False


def _untestable_reason(explanation: str) -> str:
    if re.search(r"no usable wheels|no wheels with", explanation):
        return "no-wheel"
    if "does not satisfy Python" in explanation:
        return "python"
    return "conflict"


class Unresolvable(Untestable):
    """No set of wheels meets the requirements. It is made from uv's explanation."""

    def __init__(self, explanation: str) -> None:
        super().__init__(_untestable_reason(explanation), one_line(explanation, 600))
        self.words = set(re.findall(r"[a-z0-9][a-z0-9-]*", explanation))
        """Every word of the explanation that could be a package's name."""
        matches = _PACKAGE_IN_EXPLANATION.findall(explanation)
        self.packages = {with_bound or without_bound for with_bound, without_bound in matches} - {"python"}
        """Those words that surely are."""


def _as_pylock(versions: Mapping[str, str]) -> str:
    packages = (f'[[packages]]\nname = "{name}"\nversion = "{version}"\n' for name, version in versions.items())
    return 'lock-version = "1.0"\ncreated-by = "repro-harness"\n' + "".join(packages)


def _cutoff_flags(cutoff: datetime, package_cutoffs: Mapping[str, datetime | None]) -> list[str]:
    flags = [f"--exclude-newer={timestamp(cutoff)}"]
    for name, package_cutoff in package_cutoffs.items():
        setting = timestamp(package_cutoff) if package_cutoff else "false"
        flags.append(f"--exclude-newer-package={name}={setting}")
    return flags


def _write_input_files(
    folder: Path,
    *,
    constraints: Collection[str],
    overrides: Collection[str],
    preferred: Mapping[str, str] | None,
    stand_ins: Mapping[str, bytes] | None,
) -> list[str]:
    """Write uv's input files into its working folder, and return the flags that name them."""
    flags = []
    for kind, lines in (("constraints", constraints), ("overrides", overrides)):
        if lines:
            (folder / f"{kind}.txt").write_text("\n".join(lines))
            flags.append(f"--{kind}={kind}.txt")
    if preferred:
        # uv keeps the versions that its output file has, as far as it can.
        (folder / "pylock.toml").write_text(_as_pylock(preferred))
        flags.append("--output-file=pylock.toml")
    if stand_ins:
        (folder / "links").mkdir()
        for filename, content in stand_ins.items():
            (folder / "links" / filename).write_bytes(content)
        flags.append("--find-links=links")
    return flags


def _files_by_name(package: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the files of a package in a pylock.toml. A requirement with a URL has an archive in place of wheels."""
    files = package.get("wheels") or []
    if not files and "archive" in package:
        files = [package["archive"]]
    by_name = {}
    for file in files:
        filename = file.get("name")
        if not filename:
            path = urlsplit(file.get("url") or file["path"]).path
            filename = unquote(path.rpartition("/")[2])
        by_name[filename] = file
    return by_name


def _best_wheel(filenames: Iterable[str], *, python: str, arch: str) -> str | None:
    """Return the wheel that fits best. Of two builds with the same tags, that is the later one."""
    ranks = {}
    for filename in filenames:
        rank = tags.wheel_priority(filename, python, arch)
        if rank is not None:
            ranks[filename] = rank
    return max(ranks, key=lambda filename: (-ranks[filename], filename), default=None)


class Uv:
    """Runs `uv pip compile` against the user's package index."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._index = sources.index
        self._web = sources.web
        self._cache = sources.cache
        self._stop = sources.stop
        self._refreshed: set[str] = set()

    def resolve(
        self,
        requirements: Iterable[str],
        *,
        python: str,
        arch: str,
        cutoff: datetime | None = None,
        package_cutoffs: Mapping[str, datetime | None] | None = None,
        constraints: Collection[str] = (),
        overrides: Collection[str] = (),
        preferred: Mapping[str, str] | None = None,
        lowest: bool = False,
        refresh: Iterable[str] = (),
        stand_ins: Mapping[str, bytes] | None = None,
        no_deps: bool = False,
    ) -> dict[str, Resolved]:
        """Resolve requirements to one wheel for each package.

        `package_cutoffs` gives packages a cutoff of their own, or none. The index pages of `refresh` are read again,
        unless an earlier call did that; ALL_PACKAGES reads all of them, each time. `stand_ins` are wheels that hold
        only metadata, by file name. No cutoff applies to them.
        """
        stale = set(refresh) - self._refreshed
        command = self._base_command(python=python, arch=arch)
        if lowest:
            command.append("--resolution=lowest")
        if no_deps:
            command.append("--no-deps")
        if cutoff:
            command += _cutoff_flags(cutoff, package_cutoffs or {})
        command += self._network_flags(stale)
        env = self._environment()
        with self._cache.scratch() as scratch:
            command += _write_input_files(
                scratch, constraints=constraints, overrides=overrides, preferred=preferred, stand_ins=stand_ins
            )
            run = partial(self._stop.run, command, stdin="\n".join(requirements).encode(), env=env, cwd=scratch)
            pylock = self._compile(run, scratch, python=python, arch=arch)
        packages = {package["name"]: package for package in tomllib.loads(pylock).get("packages", [])}
        self._refreshed |= stale & packages.keys()
        return {
            name: self._choose_wheel(package, stand_ins or {}, python=python, arch=arch)
            for name, package in packages.items()
        }

    def _base_command(self, *, python: str, arch: str) -> list[str]:
        strategy = "first-index" if self._web.config.first_index_wins else "unsafe-best-match"
        return [
            *(find_uv_bin(), "pip", "compile", "-", "--format=pylock.toml", "--quiet", "--color=never"),
            *("--no-config", "--config-file=uv.toml", "--no-python-downloads", "--no-header", "--no-sources"),
            "--only-binary=:all:",
            f"--python={sys.executable}",
            f"--python-version={python.removesuffix('t')}",
            f"--python-platform={arch}-manylinux_2_{tags.GLIBC_MINOR}",
            f"--cache-dir={self._cache.path(TOOL_CACHES, 'uv')}",
            f"--index-strategy={strategy}",
        ]

    def _network_flags(self, stale: Iterable[str]) -> list[str]:
        if self._index.offline:
            return ["--offline"]
        flags = []
        for name in stale:
            if name == ALL_PACKAGES:
                flags.append("--refresh")
            else:
                flags.append(f"--refresh-package={name}")
        return flags

    def _environment(self) -> dict[str, str]:
        # URLs go through the environment, where other users cannot read their passwords.
        env = self._web.environment() | {"UV_NO_WRAP": "1"}
        if not self._web.config.is_public:
            env["UV_DEFAULT_INDEX"] = self._web.config.index
        extra_indexes = self._index.extras
        if extra_indexes:
            env["UV_INDEX"] = " ".join(extra_indexes)
        return env

    def _compile(self, run: Callable[[], CompletedProcess[bytes]], folder: Path, *, python: str, arch: str) -> str:
        """Run uv in a folder, and return the pylock.toml that it makes.

        If uv cannot parse a release's metadata, we read that metadata for it, and run it again.
        """
        config = self._web.config
        cache_settings = _PYPI_CACHE_SETTINGS.format(config.index) if config.is_public else ""
        metadata: dict[legacy.NameAndVersion, bytes] = {}
        while True:
            (folder / "uv.toml").write_text(legacy.as_uv_settings(metadata) + cache_settings)
            result = run()
            if result.returncode == 0:
                # With --quiet and an output file, uv prints nothing.
                return result.stdout.decode() or (folder / "pylock.toml").read_text("utf-8")
            stderr = result.stderr.decode(errors="replace")
            unreadable = set(_UNREADABLE_METADATA.findall(stderr)) - metadata.keys()
            more_metadata = legacy.read_metadata(self._sources, unreadable, python=python, arch=arch)
            if not more_metadata:
                raise self._error_for(stderr)
            metadata |= more_metadata

    def _error_for(self, stderr: str) -> Exception:
        """Return our error for a failure of uv.

        uv exits with 1 for a conflict and for a refused password alike, so this goes by its message.
        """
        text = with_hosts_for_urls(stderr)
        if "No space left on device" in text:
            return MachineError("the cache's disk is full. Free some space, then run the command again")
        refusal = re.search(r"\b(401 Unauthorized|403 Forbidden)|valid authentication credentials", text)
        if refusal:
            advice = "check pip's or uv's credentials for it"
            return SourceError(f"the package index refused access ({refusal[0]}); {advice}")
        needs_network = re.search(r"not found in the cache|network (was|connectivity is) disabled", text, re.IGNORECASE)
        if self._index.offline and needs_network:
            return SourceError(f"the package index {self._index.offline}, and the cache lacks what this cell needs")
        failed_to_fetch = re.search(r"Failed to (fetch|download)|could not be queried", text)
        if "No solution found" in text and not failed_to_fetch:
            without_hints = text.partition("\nhint:")[0]
            return Unresolvable(re.sub(r"^.*?cause: ", "", without_hints, flags=re.DOTALL))
        return SourceError(f"resolving failed: {one_line(text.removeprefix('error: '), 500)}")

    def _files_on_index(self, name: str, version: str) -> dict[str, dict[str, Any]]:
        """Return all files of a release, in the form that they have in a pylock.toml."""
        release = self._index.releases(name).get(Version(version))
        if not release:
            return {}
        files = {}
        for file in release.files:
            hashes = {"sha256": file.sha256}
            files[file.filename] = {"url": file.url, "hashes": hashes, "size": file.size, "upload-time": file.uploaded}
        return files

    def _choose_wheel(self, package: dict[str, Any], stand_ins: Collection[str], *, python: str, arch: str) -> Resolved:
        """Choose one file of a package in a pylock.toml."""
        name = package["name"]
        files = _files_by_name(package)
        for filename in files:
            if filename in stand_ins:
                wheel = Wheel(name=name, version=package["version"], filename=filename, sha256="")
                return Resolved(wheel, uploaded=None, is_stand_in=True)
        if is_free_threaded(python):
            # uv lists only the wheels for the usual build of a Python.
            files = self._files_on_index(name, package["version"])
        best = _best_wheel(files, python=python, arch=arch)
        if not best:
            raise Unresolvable(f"{name}=={package.get('version')} has no usable wheels")
        file = files[best]
        sha256 = file.get("hashes", {}).get("sha256")
        if not sha256:
            with self._cache.scratch() as scratch:
                sha256 = self._web.download(file["url"], scratch / "wheel", None)
        wheel = Wheel(name=name, version=package["version"], filename=best, sha256=sha256, size=file.get("size"))
        return Resolved(wheel, uploaded=file.get("upload-time"))
