"""The index, certificates and proxy that the user's uv or pip is set up for. Variables outrank files, and uv pip."""

import configparser
import os
import re
import sys
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlsplit

from platformdirs import site_config_path, user_config_path
from pypi_simple import PYPI_SIMPLE_ENDPOINT

from harness.base.errors import InputError


def _xdg(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable, "").split(os.pathsep)[0] or default)


def _pip_settings() -> dict[str, str]:
    name, chosen = "pip.conf", os.environ.get("PIP_CONFIG_FILE")
    system = [site_config_path("pip") / name, Path("/etc/pip.conf")]
    folders = [Path.home() / ".pip", _xdg("XDG_CONFIG_HOME", Path.home() / ".config") / "pip"]
    user = [folder / name for folder in [*folders, user_config_path("pip")]]
    paths = [*system, *([] if chosen else user), Path(sys.prefix, name), *([Path(chosen)] if chosen else [])]
    parser = configparser.RawConfigParser(strict=False)
    for path in [] if chosen == os.devnull else paths:
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):
            # The parser's own message quotes the line, which may hold a password.
            raise InputError(f"{path}: pip's configuration cannot be read") from None
    sections = [section for section in ("global", "install") if parser.has_section(section)]
    return {key.replace("_", "-"): text for section in sections for key, text in parser.items(section)}


def _uv_settings() -> dict[str, Any]:
    home = _xdg("XDG_CONFIG_HOME", Path.home() / ".config")
    paths = [Path("/etc/uv/uv.toml"), home / "uv/uv.toml", Path("uv.toml")]
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        paths = [Path(chosen)]
    settings: dict[str, Any] = {}
    for path in [] if os.environ.get("UV_NO_CONFIG") else filter(os.path.isfile, paths):
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (ValueError, OSError):
            raise InputError(f"{path}: uv's configuration cannot be read") from None
        settings |= table | table.get("pip", {})
    return settings


def with_credentials(url: str, name: str | None = None) -> str:
    """Add the credentials to an index's address.

    uv keeps the credentials of a named index in variables of their own.
    """
    if spelled := re.fullmatch(r"([\w.-]+)=(.+)", url):
        name, url = spelled[1], spelled[2]
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", name or "").upper()
    user, password = (quote(os.environ.get(f"{prefix}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD"))
    return url.replace("://", f"://{user}:{password}@", 1) if name and (user or password) else url


def is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


@dataclass(frozen=True)
class IndexConfig:
    """The user's indexes and network set-up. The URLs may hold credentials, so this is never printed or stored."""

    index: str = field(repr=False)
    extras: tuple[str, ...] = field(repr=False)
    first_index_wins: bool
    certificates: tuple[str, ...]
    client_certificate: str | None
    trusted_hosts: tuple[str, ...]
    proxy: str | None = field(repr=False)

    @property
    def is_public(self) -> bool:
        return not self.extras and self.index.rstrip("/") == PYPI_SIMPLE_ENDPOINT.rstrip("/")

    @classmethod
    def read(cls) -> Self:
        env, pip, uv = os.environ.get, _pip_settings(), _uv_settings()
        tables = [table for table in uv.get("index", []) if "url" in table and not table.get("explicit")]
        default = next(
            (with_credentials(table["url"], table.get("name")) for table in tables if table.get("default")), None
        )
        index = with_credentials(env("UV_DEFAULT_INDEX") or env("UV_INDEX_URL") or env("PIP_INDEX_URL") or "")
        index = index or default or uv.get("index-url") or pip.get("index-url") or PYPI_SIMPLE_ENDPOINT
        if not is_http(index):
            raise InputError("the package index that pip or uv is set up for is not a valid http or https URL")
        uv_extras = [with_credentials(url) for url in f"{env('UV_INDEX', '')} {env('UV_EXTRA_INDEX_URL', '')}".split()]
        uv_extras += [with_credentials(table["url"], table.get("name")) for table in tables if not table.get("default")]
        uv_extras += uv.get("extra-index-url", [])
        pip_extras = env("PIP_EXTRA_INDEX_URL", pip.get("extra-index-url", "")).split()
        strategy = env("UV_INDEX_STRATEGY") or uv.get("index-strategy", "first-index")
        bundles = [env("PIP_CERT"), pip.get("cert"), env("SSL_CERT_FILE"), env("REQUESTS_CA_BUNDLE")]
        trusted = f"{env('PIP_TRUSTED_HOST', pip.get('trusted-host', ''))} {env('UV_INSECURE_HOST', '')}".split()
        proxy = env("PIP_PROXY") or pip.get("proxy")
        return cls(
            index=index,
            extras=tuple(dict.fromkeys(filter(is_http, uv_extras + pip_extras))),
            first_index_wins=bool(uv_extras) and strategy == "first-index",
            certificates=tuple(dict.fromkeys(os.path.expanduser(path) for path in bundles if path)),
            client_certificate=env("SSL_CLIENT_CERT") or env("PIP_CLIENT_CERT") or pip.get("client-cert"),
            trusted_hosts=(*trusted, *uv.get("allow-insecure-host", [])),
            proxy=proxy and (proxy if "://" in proxy else "http://" + proxy),
        )
