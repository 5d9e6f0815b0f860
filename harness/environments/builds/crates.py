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
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.base.errors import SourceError, Untestable
from harness.base.host.cache import TOOL_CACHES
from harness.base.text import count, one_line
from harness.sources.clients import Sources
from harness.sources.web import host

_NAME, _VERSION = re.compile(r"[A-Za-z][\w-]*", re.A), re.compile(r"\d[\w.+-]*", re.A)


def _crates(cargo_locks: Iterable[bytes]) -> dict[tuple[str, str], dict[str, Any]]:
    try:
        packages = [one for text in cargo_locks for one in tomllib.loads(text.decode()).get("package", [])]
        public = [
            one for one in packages if re.fullmatch(r"registry\+\S+/rust-lang/crates\.io-index", one.get("source", ""))
        ]
        return {
            (one["name"], one["version"]): one
            for one in public
            if _NAME.fullmatch(one["name"]) and _VERSION.fullmatch(one["version"]) and one["checksum"].isalnum()
        }
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Untestable("build", "its Cargo.lock cannot be read") from None


def _cargo(sources: Sources) -> str:
    """Find cargo: the user's, or else conda-forge's."""
    if found := shutil.which("cargo"):
        return found
    if sys.platform != "linux":
        raise Untestable("build", "its crates are fetched with cargo, which is not installed on this machine")
    prefix, arch = sources.cache.folder / "tools/rust/files", platform.machine()
    packages = sources.system.solve(["rust"], arch)
    return str(
        sources.cache.tree("tools", "rust", lambda root: sources.conda.install(packages, arch, root, str(prefix))).root
        / "bin/cargo"
    )


def _fetch(sources: Sources, wanted: Mapping[tuple[str, str], dict[str, Any]], home: Path) -> None:
    manifest = ['[package]\nname = "crates"\nversion = "0.0.0"\n[lib]\npath = "lib.rs"\n[workspace]\n[dependencies]']
    manifest += [
        f'crate{position} = {{ package = "{name}", version = "={version}", default-features = false }}'
        for position, (name, version) in enumerate(wanted)
    ]
    # With them in a lock file, cargo also takes crates that were yanked since.
    known = [
        "[[package]]\n"
        + "".join(f"{key} = {json.dumps(one[key])}\n" for key in ("name", "version", "checksum"))
        + 'source = "registry+https://github.com/rust-lang/crates.io-index"'
        for one in wanted.values()
    ]
    home.mkdir(parents=True, exist_ok=True)
    # The user's own settings may name a mirror.
    with suppress(OSError):
        shutil.copy(Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo", "config.toml"), home)
    with sources.cache.scratch() as scratch:
        (scratch / "Cargo.toml").write_text("\n".join(manifest))
        (scratch / "Cargo.lock").write_text("version = 3\n" + "\n".join(known))
        (scratch / "lib.rs").touch()
        env = sources.web.environment() | {"CARGO_HOME": str(home), "CARGO_HTTP_CAINFO": sources.web.certificates}
        done = sources.stop.run([_cargo(sources), "fetch", "--quiet"], env=env, cwd=scratch)
    if done.returncode:
        said = re.sub(r"https?://[^\s`)]+", lambda url: host(url[0]), done.stderr.decode(errors="replace"))
        raise SourceError(f"cargo could not fetch the crates of a build: {one_line(said, 500)}")


def crates(sources: Sources, cargo_locks: Iterable[bytes]) -> dict[str, bytes]:
    """Return each crate's archive, by its file name. Inside the build, cargo holds them to the lock's checksums."""
    wanted, home = _crates(cargo_locks), sources.cache.path(TOOL_CACHES, "cargo")
    names = {f"{name}-{version}.crate" for name, version in wanted}

    def present() -> dict[str, Path]:
        return {path.name: path for path in home.glob("registry/cache/*/*.crate") if path.name in names}

    with sources.cache.lock("cargo"):
        if present().keys() != names:
            with sources.progress.activity(f"Fetching {count(len(names), 'crate')}"):
                _fetch(sources, wanted, home)
        return {name: path.read_bytes() for name, path in present().items()}
