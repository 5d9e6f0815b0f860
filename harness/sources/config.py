"""Read the indexes, certificates and proxy that the user's uv or pip is set up with.

Environment variables override files. For the index, uv's settings override pip's.
"""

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

# uv's form for a named index: `company=https://example.com/simple`.
_NAMED_INDEX = re.compile(r"([\w.-]+)=(.+)")


def _config_home() -> Path:
    first_folder = os.environ.get("XDG_CONFIG_HOME", "").split(os.pathsep)[0]
    return Path(first_folder or Path.home() / ".config")


def _pip_config_files() -> list[Path]:
    """List the files that pip reads. Later ones override earlier ones."""
    chosen_file = os.environ.get("PIP_CONFIG_FILE")
    if chosen_file == os.devnull:
        return []
    system_files = [site_config_path("pip") / "pip.conf", Path("/etc/pip.conf")]
    environment_file = Path(sys.prefix, "pip.conf")
    if chosen_file:
        return [*system_files, environment_file, Path(chosen_file)]
    user_folders = [Path.home() / ".pip", _config_home() / "pip", user_config_path("pip")]
    user_files = [folder / "pip.conf" for folder in user_folders]
    return [*system_files, *user_files, environment_file]


def _read_pip_settings() -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    for path in _pip_config_files():
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):
            # The parser's own message quotes the line, which may hold a password.
            raise InputError(f"{path}: pip's configuration cannot be read") from None
    settings = {}
    for section in ("global", "install"):
        if parser.has_section(section):
            for key, text in parser.items(section):
                settings[key.replace("_", "-")] = text
    return settings


def _uv_config_files() -> list[Path]:
    """List the files that uv reads. Later ones override earlier ones."""
    if os.environ.get("UV_NO_CONFIG"):
        return []
    chosen_file = os.environ.get("UV_CONFIG_FILE")
    if chosen_file:
        return [Path(chosen_file)]
    return [Path("/etc/uv/uv.toml"), _config_home() / "uv/uv.toml", Path("uv.toml")]


def _read_uv_settings() -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for path in _uv_config_files():
        if not os.path.isfile(path):
            continue
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (ValueError, OSError):
            raise InputError(f"{path}: uv's configuration cannot be read") from None
        settings |= table | table.get("pip", {})
    return settings


def with_credentials(url: str, name: str | None = None) -> str:
    """Return an index's URL with the credentials from UV_INDEX_<NAME>_USERNAME and UV_INDEX_<NAME>_PASSWORD.

    The index's name may also be given as part of `url`, in the form NAME=URL.
    """
    named = _NAMED_INDEX.fullmatch(url)
    if named:
        name, url = named.groups()
    if not name:
        return url
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", name).upper()
    user = quote(os.environ.get(f"{prefix}_USERNAME", ""), safe="")
    password = quote(os.environ.get(f"{prefix}_PASSWORD", ""), safe="")
    if not user and not password:
        return url
    return url.replace("://", f"://{user}:{password}@", 1)


def is_http(url: str) -> bool:
    """Say whether a text is a valid http or https URL."""
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _first_variable(*names: str) -> str | None:
    """Return the first of these environment variables that is set and not empty."""
    for name in names:
        if os.environ.get(name):
            return os.environ[name]
    return None


def _uv_index_tables(uv: dict[str, Any], *, default: bool) -> list[str]:
    """Return the URLs of uv's `[[index]]` tables that are marked as the default, or of those that are not."""
    urls = []
    for table in uv.get("index", []):
        # An explicit index serves only the packages that a project assigns to it.
        if "url" in table and not table.get("explicit") and bool(table.get("default")) == default:
            urls.append(with_credentials(table["url"], table.get("name")))
    return urls


def _main_index(pip: dict[str, str], uv: dict[str, Any]) -> str:
    from_environment = _first_variable("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
    if from_environment:
        return with_credentials(from_environment)
    default_urls = _uv_index_tables(uv, default=True)
    if default_urls and default_urls[0]:
        return default_urls[0]
    return uv.get("index-url") or pip.get("index-url") or PYPI_SIMPLE_ENDPOINT


def _uv_extra_indexes(uv: dict[str, Any]) -> list[str]:
    from_environment = os.environ.get("UV_INDEX", "").split() + os.environ.get("UV_EXTRA_INDEX_URL", "").split()
    urls = [with_credentials(url) for url in from_environment]
    urls += _uv_index_tables(uv, default=False)
    urls += uv.get("extra-index-url", [])
    return urls


def _certificate_bundles(pip: dict[str, str]) -> tuple[str, ...]:
    paths = [
        os.environ.get("PIP_CERT"),
        pip.get("cert"),
        os.environ.get("SSL_CERT_FILE"),
        os.environ.get("REQUESTS_CA_BUNDLE"),
    ]
    return tuple(dict.fromkeys(os.path.expanduser(path) for path in paths if path))


def _trusted_hosts(pip: dict[str, str], uv: dict[str, Any]) -> tuple[str, ...]:
    pip_hosts = os.environ.get("PIP_TRUSTED_HOST", pip.get("trusted-host", "")).split()
    uv_hosts = os.environ.get("UV_INSECURE_HOST", "").split()
    return (*pip_hosts, *uv_hosts, *uv.get("allow-insecure-host", []))


def _proxy(pip: dict[str, str]) -> str | None:
    proxy = os.environ.get("PIP_PROXY") or pip.get("proxy")
    if proxy and "://" not in proxy:
        return "http://" + proxy
    return proxy


@dataclass(frozen=True)
class IndexConfig:
    """The user's indexes and network settings. The URLs may hold credentials, so this is never printed or stored."""

    index: str = field(repr=False)
    extras: tuple[str, ...] = field(repr=False)
    """Extra indexes. They are asked before the main one."""
    first_index_wins: bool
    """Whether a package comes only from the first index that has it, as with uv. pip merges all indexes."""
    certificates: tuple[str, ...]
    client_certificate: str | None
    trusted_hosts: tuple[str, ...]
    """Hosts whose certificates are not checked."""
    proxy: str | None = field(repr=False)

    @property
    def is_public(self) -> bool:
        """Whether PyPI is the only index."""
        return not self.extras and self.index.rstrip("/") == PYPI_SIMPLE_ENDPOINT.rstrip("/")

    @classmethod
    def read(cls) -> Self:
        pip = _read_pip_settings()
        uv = _read_uv_settings()
        index = _main_index(pip, uv)
        if not is_http(index):
            raise InputError("the package index that pip or uv is set up for is not a valid http or https URL")

        uv_extras = _uv_extra_indexes(uv)
        pip_extras = os.environ.get("PIP_EXTRA_INDEX_URL", pip.get("extra-index-url", "")).split()
        extras = [url for url in uv_extras + pip_extras if is_http(url)]
        strategy = os.environ.get("UV_INDEX_STRATEGY") or uv.get("index-strategy", "first-index")
        return cls(
            index=index,
            extras=tuple(dict.fromkeys(extras)),
            first_index_wins=bool(uv_extras) and strategy == "first-index",
            certificates=_certificate_bundles(pip),
            client_certificate=_first_variable("SSL_CLIENT_CERT", "PIP_CLIENT_CERT") or pip.get("client-cert"),
            trusted_hosts=_trusted_hosts(pip, uv),
            proxy=_proxy(pip),
        )
