"""A script stands in for cargo."""

import os
import tomllib

import pytest

from harness.base.errors import SourceError, Untestable
from harness.environments.builds.crates import fetch_crates
from harness.sources.clients import Sources

CRATES_IO = "registry+https://github.com/rust-lang/crates.io-index"
# It stores the manifest that it was given as the archive of serde 1.0.0.
FETCH = 'cache="$CARGO_HOME/registry/cache/x"; mkdir -p "$cache"; cp Cargo.toml "$cache/serde-1.0.0.crate"'


def package(name, source=CRATES_IO):
    return f"[[package]]\nname = '{name}'\nversion = '1.0.0'\nchecksum = 'ab12'\nsource = '{source}'\n".encode()


@pytest.fixture
def fetch_with(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    def fetch_with(script, cargo_lock):
        (tmp_path / "cargo").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "cargo").chmod(0o755)
        return fetch_crates(Sources(), [cargo_lock])

    return fetch_with


def test_cargo_is_asked_only_for_plain_names_from_crates_io(fetch_with):
    cargo_lock = package("serde") + package("own", "git+https://example.invalid/own") + package('x", path = "/')
    manifest = tomllib.loads(fetch_with(FETCH, cargo_lock)["serde-1.0.0.crate"].decode())
    assert manifest["dependencies"] == {"crate0": {"package": "serde", "version": "=1.0.0", "default-features": False}}


def test_cached_crates_need_no_cargo(fetch_with):
    fetch_with(FETCH, package("serde"))
    assert list(fetch_with("exit 1", package("serde"))) == ["serde-1.0.0.crate"]


def test_cargos_error_shows_only_the_host_of_a_url(fetch_with):
    with pytest.raises(SourceError, match=r"failed to get mirror\.invalid$"):
        fetch_with("echo failed to get https://mirror.invalid/secret >&2; exit 1", package("serde"))


def test_a_damaged_lock_is_untestable(fetch_with):
    with pytest.raises(Untestable, match="cannot be read"):
        fetch_with(FETCH, b"[[package")
