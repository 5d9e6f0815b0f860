"""One resolution by uv, for another Python and platform than the host's. Only wheels count, so nothing is built."""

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
from harness.sources import tags
from harness.sources.clients import Sources
from harness.sources.web import host

from . import legacy

# What PyPI's own headers say. A proxy may drop them, and uv then fetches every page and all metadata for each call.
_PYPIS_CACHING = """
[[index]]
url = "{}"
default = true
cache-control = {{ api = "max-age=600", files = "max-age=365000000, immutable" }}
"""


@dataclass(frozen=True)
class Resolved:
    wheel: Wheel
    uploaded: datetime | None
    is_stand_in: bool = False


class Unresolvable(Untestable):
    def __init__(self, explanation: str) -> None:
        lacks_wheel = re.search(r"no usable wheels|no wheels with", explanation)
        other = "python" if "does not satisfy Python" in explanation else "conflict"
        super().__init__("no-wheel" if lacks_wheel else other, one_line(explanation, 600))
        self.names = set(re.findall(r"[a-z0-9][a-z0-9-]*", explanation))
        named = r"([a-z0-9][a-z0-9-]*)(?:\[[^]]*\])?(?:\{[^}]*\})?[=<>~!]=?\d|versions? of ([a-z0-9][a-z0-9-]*)"
        self.packages = {first or second for first, second in re.findall(named, explanation)} - {"python"}
        """Unlike `names`, these are surely packages."""


def _as_pylock(versions: Mapping[str, str]) -> str:
    packages = (f'[[packages]]\nname = "{name}"\nversion = "{version}"\n' for name, version in versions.items())
    return 'lock-version = "1.0"\ncreated-by = "repro-harness"\n' + "".join(packages)


class Uv:
    def __init__(self, sources: Sources) -> None:
        self._index, self._web, self._cache, self._stop = sources.index, sources.web, sources.cache, sources.stop
        self._sources, self._refreshed = sources, set[str]()

    def resolve(
        self,
        requirements: Iterable[str],
        python: str,
        arch: str,
        *,
        cutoff: datetime | None = None,
        later: Mapping[str, datetime | None] | None = None,
        constraints: Collection[str] = (),
        overrides: Collection[str] = (),
        preferred: Mapping[str, str] | None = None,
        lowest: bool = False,
        fresh: Iterable[str] = (),
        stand_ins: Mapping[str, bytes] | None = None,
        alone: bool = False,
    ) -> dict[str, Resolved]:
        """Resolve requirements to one wheel for each package. `later` gives packages a cutoff of their own, or none.

        The pages of `fresh` are read anew, unless an earlier call did that; "*" is all of them, each time.
        `stand_ins` are wheels that hold only metadata, by file name. No cutoff applies to them.
        """
        config, stale = self._web.config, set(fresh) - self._refreshed
        command = [find_uv_bin(), "pip", "compile", "-", "--format=pylock.toml", "--quiet", "--color=never"]
        command += ["--no-config", "--config-file=uv.toml", "--no-python-downloads", "--no-header", "--no-sources"]
        command += ["--only-binary=:all:"]
        command += [f"--python={sys.executable}", f"--python-version={python.removesuffix('t')}"]
        command += [
            f"--python-platform={arch}-manylinux_2_{tags.GLIBC_MINOR}",
            f"--cache-dir={self._cache.path(TOOL_CACHES, 'uv')}",
        ]
        command += [f"--index-strategy={'first-index' if config.first_index_wins else 'unsafe-best-match'}"]
        command += ["--resolution=lowest"] if lowest else []
        command += ["--no-deps"] if alone else []
        if cutoff:
            command.append(f"--exclude-newer={timestamp(cutoff)}")
            for name, moment in (later or {}).items():
                command.append(f"--exclude-newer-package={name}={timestamp(moment) if moment else 'false'}")
        if self._index.offline:
            command.append("--offline")
        else:
            command += ["--refresh" if name == "*" else f"--refresh-package={name}" for name in stale]
        # URLs go through the environment, where other users cannot read their passwords.
        env = self._web.environment() | {"UV_NO_WRAP": "1"}
        if not config.is_public:
            env["UV_DEFAULT_INDEX"] = config.index
        if extras := self._index.extras:
            env["UV_INDEX"] = " ".join(extras)
        with self._cache.scratch() as scratch:
            for kind, lines in (("constraints", constraints), ("overrides", overrides)):
                if lines:
                    (scratch / f"{kind}.txt").write_text("\n".join(lines))
                    command.append(f"--{kind}={kind}.txt")
            if preferred:
                # uv keeps the versions that its output file has, as far as it can.
                (scratch / "pylock.toml").write_text(_as_pylock(preferred))
                command.append("--output-file=pylock.toml")
            if stand_ins:
                (scratch / "links").mkdir()
                for filename, content in stand_ins.items():
                    (scratch / "links" / filename).write_bytes(content)
                command.append("--find-links=links")
            run = partial(self._stop.run, command, stdin="\n".join(requirements).encode(), env=env, cwd=scratch)
            packages = tomllib.loads(self._output(run, scratch, python, arch)).get("packages", [])
        self._refreshed |= stale & {package["name"] for package in packages}
        return {package["name"]: self._choose(package, python, arch, stand_ins or {}) for package in packages}

    def _output(self, run: Callable[[], CompletedProcess[bytes]], scratch: Path, python: str, arch: str) -> str:
        """Run uv, and return its lock.

        Where uv fails on a release's metadata, we read that for it, and it tries again.
        """
        told: dict[legacy.NameAndVersion, bytes] = {}
        caching = _PYPIS_CACHING.format(self._web.config.index) if self._web.config.is_public else ""
        while True:
            (scratch / "uv.toml").write_text(legacy.as_settings(told) + caching)
            if not (done := run()).returncode:
                # With --quiet and an output file, uv prints nothing.
                return done.stdout.decode() or (scratch / "pylock.toml").read_text("utf-8")
            said = done.stderr.decode(errors="replace")
            refused = set(re.findall(r"Metadata for `([\w.-]+)` \(v([\w.!+]+)\) could not be parsed", said)) - set(told)
            if not (read := legacy.read_metadata(self._sources, refused, python, arch)):
                raise self._failure(said)
            told |= read

    def _failure(self, stderr: str) -> Exception:
        """Turn uv's complaint into our error.

        uv exits with 1 for a conflict and for a refused password alike, so this goes by its words.
        """
        text = re.sub(r"https?://[^\s`)]+", lambda url: host(url[0]), stderr)
        if "No space left on device" in text:
            return MachineError("the disk of the cache is full. Free some space, then add --resume")
        if refused := re.search(r"\b(401 Unauthorized|403 Forbidden)|valid authentication credentials", text):
            return SourceError(f"the package index refused us ({refused[0]}); check pip's or uv's credentials for it")
        if self._index.offline and re.search(
            r"not found in the cache|network (was|connectivity is) disabled", text, re.I
        ):
            return SourceError(f"the package index {self._index.offline}, and the cache lacks what this cell needs")
        if "No solution found" in text and not re.search(r"Failed to (fetch|download)|could not be queried", text):
            return Unresolvable(re.sub(r"^.*?cause: ", "", text.partition("\nhint:")[0], flags=re.S))
        return SourceError(f"resolving failed: {one_line(text.removeprefix('error: '), 500)}")

    def _listed_files(self, name: str, version: str) -> dict[str, Any]:
        """List a release's files from the index. uv lists only the wheels for the usual build of a Python."""
        release = self._index.releases(name).get(Version(version))
        return {
            file.filename: {
                "url": file.url,
                "hashes": {"sha256": file.sha256},
                "size": file.size,
                "upload-time": file.uploaded,
            }
            for file in (release.files if release else ())
        }

    def _choose(self, package: dict[str, Any], python: str, arch: str, stand_ins: Collection[str]) -> Resolved:
        files = package.get("wheels") or ([package["archive"]] if "archive" in package else [])
        named = {
            file.get("name") or unquote(urlsplit(file.get("url") or file["path"]).path.rpartition("/")[2]): file
            for file in files
        }
        for filename in named.keys() & stand_ins:
            return Resolved(
                Wheel(name=package["name"], version=package["version"], filename=filename, sha256=""), None, True
            )
        if is_free_threaded(python):
            named = self._listed_files(package["name"], package["version"])
        fitting = [(rank, name) for name in named if (rank := tags.fit(name, python, arch)) is not None]
        if not fitting:
            raise Unresolvable(f"{package['name']}=={package.get('version')} has no usable wheels")
        # Of two builds with the same tags, the later one.
        filename = max(fitting, key=lambda pair: (-pair[0], pair[1]))[1]
        file = named[filename]
        sha256 = file.get("hashes", {}).get("sha256")
        if not sha256:
            with self._cache.scratch() as scratch:
                sha256 = self._web.download(file["url"], scratch / "wheel", None)
        wheel = Wheel(
            name=package["name"], version=package["version"], filename=filename, sha256=sha256, size=file.get("size")
        )
        return Resolved(wheel, file.get("upload-time"))
