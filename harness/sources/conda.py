"""Packages from conda-forge: for system packages, for a base image, and for bubblewrap where the host lacks it."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.base.errors import MachineError, SourceError, Untestable
from harness.base.host.cache import TOOL_CACHES, Cache
from harness.base.host.threads import Stop, in_background
from harness.base.model.lock import CondaPackage
from harness.base.text import one_line

from .web import Web, host

# conda's name for the platform of each architecture.
SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
_PARALLEL_CHECKS = 8
_PARALLEL_DOWNLOADS = 12
_STDERR_CHARACTERS_SHOWN = 300


def _shorten_urls(text: str) -> str:
    """Replace each URL by its host, since a channel's URL may hold a token."""
    return re.sub(r"https?://[^\s)]+", lambda url: host(url[0]), text)


class Conda:
    """Solves and installs packages from one conda channel, without needing conda."""

    def __init__(self, channel: str, web: Web, cache: Cache, stop: Stop) -> None:
        self._channel = channel
        self._web = web
        self._cache = cache
        self._stop = stop

    @cached_property
    def url(self) -> str:
        if "://" in self._channel:
            self._web.remember_credentials(self._channel)
            return self._channel.rstrip("/")
        from rattler import Channel

        return Channel(self._channel).base_url.rstrip("/")

    def _run_rattler(self, arch: str, request: dict[str, Any]) -> Any:
        """Send a request to `rattler_child.py`, and return its result."""
        if arch not in SUBDIRS:
            raise MachineError(f"only x86_64 and aarch64 are supported, and the engine runs on {arch}")
        command = [sys.executable, "-P", str(Path(__file__).with_name("rattler_child.py"))]
        stdin = json.dumps({**request, "subdir": SUBDIRS[arch]}).encode()
        process = self._stop.run(command, stdin=stdin, env=self._web.environment())
        if process.stdout:
            reply = json.loads(process.stdout)
        else:
            reply = {"error": process.stderr.decode(errors="replace")[-_STDERR_CHARACTERS_SHOWN:]}

        if "error" not in reply:
            return reply["result"]
        message = one_line(_shorten_urls(reply["error"]))
        if reply.get("unsolvable"):
            raise Untestable("no-release", message)
        raise SourceError(f"conda-forge: {message}")

    def ping(self) -> None:
        """Raise SourceError unless the channel's server answers."""
        self._web.request(f"{self.url}/noarch/repodata.json.zst", method="HEAD", allow=(403, 404, 405))

    def solve(
        self,
        specs: list[str],
        arch: str,
        *,
        optional: Sequence[str] = (),
        glibc: str = "2.17",
        virtual_packages: Sequence[str] = (),
    ) -> list[dict[str, Any]]:
        """Return the repodata records of the packages that satisfy `specs`. Raises Untestable if none do.

        An `optional` package is added if the channel has it; of "a|b", the first that it has. `virtual_packages` are
        treated as installed.
        """
        request = {
            "action": "solve",
            "channel": self.url,
            "specs": specs,
            "optional": optional,
            "glibc": glibc,
            "virtual_packages": virtual_packages,
            "cache": str(self._cache.path(TOOL_CACHES, "conda")),
            "timeout": 10 * self._web.timeout,
        }
        records = in_background(lambda: self._run_rattler(arch, request))
        # If the channel cannot be reached, this fails sooner than the solver, and with a clearer message.
        self.ping()
        return list(records.result())

    @staticmethod
    def packages(records: list[dict[str, Any]]) -> tuple[CondaPackage, ...]:
        """Turn the result of `solve` into what a lock stores."""
        return tuple(
            CondaPackage(subdir=record["subdir"], filename=record["fn"], sha256=record["sha256"], size=record["size"])
            for record in sorted(records, key=lambda record: record["fn"])
        )

    def _url_of(self, package: CondaPackage) -> str:
        return f"{self.url}/{package.subdir}/{package.filename}"

    def check_available(self, packages: Iterable[CondaPackage]) -> None:
        """Raise SourceError unless the channel still has all these packages."""

        def check(package: CondaPackage) -> None:
            self._web.request(self._url_of(package), method="HEAD", allow=(405,))

        with ThreadPoolExecutor(_PARALLEL_CHECKS) as pool:
            list(pool.map(check, packages))

    def install(self, packages: Sequence[CondaPackage], arch: str, target: Path, prefix: str) -> None:
        """Install packages into `target`, set up to run from `prefix`. Their install scripts are not run."""
        largest_first = sorted(packages, key=lambda package: package.size, reverse=True)
        with self._cache.scratch() as scratch, ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool:

            def download(package: CondaPackage) -> str:
                path = scratch / package.filename
                self._web.download(self._url_of(package), path, package.sha256)
                return str(path)

            files = list(pool.map(download, largest_first))
            request = {
                "action": "install",
                "files": files,
                "target": str(target),
                "prefix": prefix,
                "cache": str(scratch / "cache"),
            }
            self._run_rattler(arch, request)
