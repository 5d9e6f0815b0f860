"""conda-forge as a source: of a base where no registry answers, and of bubblewrap where the system has none."""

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

SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}


class Conda:
    def __init__(self, channel: str, web: Web, cache: Cache, stop: Stop) -> None:
        self._channel, self._web, self._cache, self._stop = channel, web, cache, stop

    @cached_property
    def url(self) -> str:
        if "://" in self._channel:
            self._web.remember_credentials(self._channel)
            return self._channel.rstrip("/")
        from rattler import Channel

        return Channel(self._channel).base_url.rstrip("/")

    def _child(self, arch: str, **request: Any) -> Any:
        if arch not in SUBDIRS:
            raise MachineError(f"only x86_64 and aarch64 are supported, and the engine runs on {arch}")
        command = [sys.executable, "-P", str(Path(__file__).with_name("rattler_child.py"))]
        stdin = json.dumps({**request, "subdir": SUBDIRS[arch]}).encode()
        done = self._stop.run(command, stdin=stdin, env=self._web.environment())
        answer = json.loads(done.stdout or json.dumps({"error": done.stderr.decode(errors="replace")[-300:]}))
        if "error" in answer:
            message = one_line(re.sub(r"https?://[^\s)]+", lambda url: host(url[0]), answer["error"]))
            raise (
                Untestable("no-release", message)
                if answer.get("unsolvable")
                else SourceError(f"conda-forge: {message}")
            )
        return answer["result"]

    def ping(self) -> None:
        self._web.request(f"{self.url}/noarch/repodata.json.zst", method="HEAD", allow=(403, 404, 405))

    def solve(
        self,
        specs: list[str],
        arch: str,
        optional: Sequence[str] = (),
        glibc: str = "2.17",
        markers: Sequence[str] = (),
    ) -> list[dict[str, Any]]:
        """Choose the packages that meet these specs. `markers` are empty packages that are taken to be there."""
        request = {
            "do": "solve",
            "channel": self.url,
            "specs": specs,
            "optional": optional,
            "glibc": glibc,
            "markers": [(name, "1") for name in markers],
            "cache": str(self._cache.path(TOOL_CACHES, "conda")),
            "timeout": 10 * self._web.timeout,
        }
        records = in_background(lambda: self._child(arch, **request))
        # Asking meanwhile gives a prompt and plain message when the channel is out of reach.
        self.ping()
        return list(records.result())

    @staticmethod
    def packages(records: list[dict[str, Any]]) -> tuple[CondaPackage, ...]:
        return tuple(
            CondaPackage(subdir=record["subdir"], filename=record["fn"], sha256=record["sha256"], size=record["size"])
            for record in sorted(records, key=lambda record: record["fn"])
        )

    def _address(self, package: CondaPackage) -> str:
        return f"{self.url}/{package.subdir}/{package.filename}"

    def check(self, packages: Iterable[CondaPackage]) -> None:
        """Raise SourceError unless the channel still has them all."""
        with ThreadPoolExecutor(8) as pool:
            list(
                pool.map(
                    lambda package: self._web.request(self._address(package), method="HEAD", allow=(405,)), packages
                )
            )

    def install(self, packages: Sequence[CondaPackage], arch: str, target: Path, prefix: str) -> None:
        """Link packages into `target`, as if that were `prefix`. Their install scripts are not run."""
        with self._cache.scratch() as scratch, ThreadPoolExecutor(12) as pool:

            def fetch(package: CondaPackage) -> str:
                self._web.download(self._address(package), scratch / package.filename, package.sha256)
                return str(scratch / package.filename)

            files = list(pool.map(fetch, sorted(packages, key=lambda package: -package.size)))
            self._child(arch, do="link", files=files, target=str(target), prefix=prefix, cache=str(scratch / "cache"))
