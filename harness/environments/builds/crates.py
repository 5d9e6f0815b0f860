"""Fetch the crates that a Cargo.lock names, for a build without a network.

cargo runs on the host, on a manifest of ours that only lists names and versions. Fetching executes nothing.
"""

import json
import os
import platform
import re
import shutil
import sys
import tomllib
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from harness.base.errors import SourceError, Untestable
from harness.base.host.cache import TOOL_CACHES
from harness.base.text import count, one_line
from harness.environments.tool_output import with_hosts_for_urls
from harness.sources.clients import Sources

# Names and versions come from the project and go into our manifest, so only plain ones are taken.
_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)
_VERSION = re.compile(r"\d[\w.+-]*", re.ASCII)
_CRATES_IO = "registry+https://github.com/rust-lang/crates.io-index"
_ANY_CRATES_IO = re.compile(r"registry\+\S+/rust-lang/crates\.io-index")
_MANIFEST_START = '[package]\nname = "crates"\nversion = "0.0.0"\n[lib]\npath = "lib.rs"\n[workspace]\n[dependencies]'


class _Crate(NamedTuple):
    name: str
    version: str
    checksum: str


def _is_plain_and_public(package: dict[str, Any]) -> bool:
    if not _ANY_CRATES_IO.fullmatch(package.get("source", "")):
        return False
    return bool(
        _NAME.fullmatch(package["name"]) and _VERSION.fullmatch(package["version"]) and package["checksum"].isalnum()
    )


def _locked_crates(cargo_locks: Iterable[bytes]) -> list[_Crate]:
    """List the crates of crates.io that these lock files name, each version once."""
    crates = {}
    try:
        for content in cargo_locks:
            for package in tomllib.loads(content.decode()).get("package", []):
                if _is_plain_and_public(package):
                    crate = _Crate(package["name"], package["version"], package["checksum"])
                    crates[crate.name, crate.version] = crate
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Untestable("build", "its Cargo.lock cannot be read") from None
    return list(crates.values())


def _find_cargo(sources: Sources) -> str:
    """Return the path of the user's cargo, or else install conda-forge's into the cache."""
    cargo = shutil.which("cargo")
    if cargo:
        return cargo
    if sys.platform != "linux":
        raise Untestable("build", "its crates are fetched with cargo, which is not installed on this machine")
    prefix = sources.cache.folder / "tools/rust/files"
    arch = platform.machine()
    packages = sources.system.solve(["rust"], arch)
    rust = sources.cache.tree("tools", "rust", lambda root: sources.conda.install(packages, arch, root, str(prefix)))
    return str(rust.root / "bin/cargo")


def _cargo_toml(crates: Iterable[_Crate]) -> str:
    lines = [_MANIFEST_START]
    for position, crate in enumerate(crates):
        dependency = f'package = "{crate.name}", version = "={crate.version}", default-features = false'
        lines.append(f"crate{position} = {{ {dependency} }}")
    return "\n".join(lines)


def _cargo_lock(crates: Iterable[_Crate]) -> str:
    lines = ["version = 3"]
    for crate in crates:
        lines.append("[[package]]")
        lines += [f"{key} = {json.dumps(value)}" for key, value in crate._asdict().items()]
        lines.append(f'source = "{_CRATES_IO}"')
    return "\n".join(lines)


def _run_cargo_fetch(sources: Sources, crates: Collection[_Crate], cargo_home: Path) -> None:
    cargo_home.mkdir(parents=True, exist_ok=True)
    # The user's own settings may name a mirror.
    with suppress(OSError):
        users_home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
        shutil.copy(users_home / "config.toml", cargo_home)
    with sources.cache.scratch() as scratch:
        (scratch / "Cargo.toml").write_text(_cargo_toml(crates))
        # With them in a lock file, cargo also takes crates that were yanked since.
        (scratch / "Cargo.lock").write_text(_cargo_lock(crates))
        (scratch / "lib.rs").touch()
        env = sources.web.environment() | {"CARGO_HOME": str(cargo_home), "CARGO_HTTP_CAINFO": sources.web.certificates}
        result = sources.stop.run([_find_cargo(sources), "fetch", "--quiet"], env=env, cwd=scratch)
    if result.returncode != 0:
        stderr = with_hosts_for_urls(result.stderr.decode(errors="replace"))
        raise SourceError(f"cargo could not fetch the crates of a build: {one_line(stderr, 500)}")


def fetch_crates(sources: Sources, cargo_locks: Iterable[bytes]) -> dict[str, bytes]:
    """Return each crate's archive, by its file name. In the build, cargo checks them against the lock's checksums."""
    crates = _locked_crates(cargo_locks)
    cargo_home = sources.cache.path(TOOL_CACHES, "cargo")
    filenames = {f"{crate.name}-{crate.version}.crate" for crate in crates}

    def cached_archives() -> dict[str, Path]:
        return {path.name: path for path in cargo_home.glob("registry/cache/*/*.crate") if path.name in filenames}

    with sources.cache.lock("cargo"):
        if cached_archives().keys() != filenames:
            with sources.progress.activity(f"Fetching {count(len(filenames), 'crate')}"):
                _run_cargo_fetch(sources, crates, cargo_home)
        return {filename: path.read_bytes() for filename, path in cached_archives().items()}
