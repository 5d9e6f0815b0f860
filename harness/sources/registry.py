"""Read the official Python image from a container registry, through the OCI distribution API.

We do this ourselves instead of calling `docker pull`, so that bubblewrap gets the same base image as Docker. It also
lets us flatten the image: see `bases/official.py`.
"""

import hashlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import requests
from packaging.version import Version

from harness.base.errors import InputError, SourceError
from harness.base.host.settings import DOCKER_HUB
from harness.base.model.lock import Base

from .config import is_http
from .web import Web, call_with_short_timeout, host

_OCI_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
# Official images from before this day have glibc 2.31 or older, and wheels are chosen for 2.34.
_FIRST_DEBIAN_12_BUILD = "2023-06-13"
_ACCEPT = ", ".join(
    [
        "application/vnd.oci.image.index.v1+json",
        "application/vnd.oci.image.manifest.v1+json",
        "application/vnd.docker.distribution.manifest.list.v2+json",
        "application/vnd.docker.distribution.manifest.v2+json",
    ]
)
# `localhost:5000` or `user:password@127.0.0.1/mirror`
_LOOPBACK_ADDRESS = re.compile(r"([^/]*@)?(localhost|127\.[\d.]+|\[::1\])([:/]|$)")


def _with_scheme(address: str) -> str:
    if "://" in address:
        return address
    # Like Docker, we use no TLS for a registry on loopback.
    if _LOOPBACK_ADDRESS.match(address):
        return "http://" + address
    return "https://" + address


def _has_old_glibc(config: dict[str, Any]) -> bool:
    # A date before 2000 is a placeholder, as in reproducible builds, and says nothing about the age.
    return "2000" < str(config.get("created")) < _FIRST_DEBIAN_12_BUILD


def _python_version(config: dict[str, Any], minor: str) -> str:
    container_settings = config.get("config") or {}
    variables = " ".join(container_settings.get("Env") or [])
    match = re.search(rf"PYTHON_VERSION=({re.escape(minor)}\.\d+)", variables)
    if match:
        return match[1]
    # A tag such as 3.12-slim holds a late patch release.
    return f"{minor}.99"


class Registry:
    """A client for the `python` repository of Docker Hub or a mirror. `address` is the value of REPRO_REGISTRY."""

    def __init__(self, address: str, web: Web) -> None:
        url = _with_scheme(address)
        if not is_http(url):
            raise InputError("REPRO_REGISTRY must be a host, an http or https URL, or none")
        web.remember_credentials(url)
        parts = urlsplit(url)
        self.url = f"{parts.scheme}://{host(url)}"
        self._web = web
        self._credentials = parts.netloc.rpartition("@")[0]
        # Where the image may be. Once a path has answered, only that one is kept.
        self._repository_paths = [f"{parts.path}/{name}".replace("//", "/") for name in ("library/python", "python")]
        self._headers = {"Accept": _ACCEPT}
        # Each request for a manifest counts against Docker Hub's pull limit, so none is repeated.
        self._documents_by_digest: dict[str, dict[str, Any]] = {}

    @property
    def repository(self) -> str:
        """The repository's name for Docker, such as mirror.example.com/library/python."""
        return host(self.url) + self._repository_paths[0]

    def _request(self, kind: str, reference: str, method: str = "GET") -> requests.Response:
        """Request one of the "manifests" or "blobs", and sign in if the registry asks for it."""
        for repository_path in self._repository_paths:
            url = f"{self.url}/v2{repository_path}/{kind}/{reference}"
            response = self._web.request(url, method=method, headers=self._headers, allow=(401, 404))
            if response.status_code == 401:
                self._sign_in(response.headers.get("WWW-Authenticate", ""))
                # With a fresh token, 401 is how some registries say that they have no such name.
                response = self._web.request(url, method=method, headers=self._headers, allow=(401, 404))
            if response.status_code == 200:
                self._repository_paths = [repository_path]
                return response
        raise SourceError(f"{host(self.url)} does not have python {reference}")

    def _docker_login_credentials(self) -> str:
        """Return what `docker login` has stored for this registry, as USER:PASSWORD for a URL, or ""."""
        from docker import auth, errors

        registry = None if self.url == DOCKER_HUB else host(self.url)
        try:
            login = auth.load_config().resolve_authconfig(registry) or {}
        except errors.DockerException:
            return ""
        # Credential helpers capitalise these keys, and config.json does not.
        user = login.get("username") or login.get("Username")
        password = login.get("password") or login.get("Password")
        if not user or not password:
            return ""
        return quote(str(user), safe="") + ":" + quote(str(password), safe="")

    def _sign_in(self, challenge: str) -> None:
        """Get a token, for a challenge such as `Bearer realm="https://auth.docker.io/token",service="..."`."""
        parameters = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        token_url = parameters.pop("realm", "")
        if not challenge.lower().startswith("bearer") or not is_http(token_url):
            raise SourceError(f"{host(self.url)} answered 401")
        credentials = self._credentials or self._docker_login_credentials()
        if credentials:
            self._web.remember_credentials(token_url.replace("://", f"://{credentials}@", 1))
        reply = self._web.request(f"{token_url}?{urlencode(parameters)}").json()
        token = reply.get("token") or reply["access_token"]
        self._headers = {"Accept": _ACCEPT, "Authorization": f"Bearer {token}"}

    def _get_document(self, kind: str, reference: str) -> tuple[str, dict[str, Any]]:
        """Return the digest and the JSON of a manifest or an image's configuration."""
        if reference in self._documents_by_digest:
            return reference, self._documents_by_digest[reference]
        response = self._request(kind, reference)
        digest = "sha256:" + hashlib.sha256(response.content).hexdigest()
        if reference.startswith("sha256:") and digest != reference:
            raise SourceError(f"{host(self.url)} served {reference} with the wrong hash")
        return digest, self._documents_by_digest.setdefault(digest, response.json())

    def _manifest_for_platform(self, manifest: dict[str, Any], architecture: str) -> dict[str, Any]:
        """If a manifest lists images for several platforms, return that of ours. Otherwise return it unchanged."""
        for image in manifest.get("manifests", []):
            platform = image["platform"]
            if (platform["os"], platform["architecture"]) == ("linux", architecture):
                _, image_manifest = self._get_document("manifests", image["digest"])
                return image_manifest
        return manifest

    def _inspect(self, reference: str, *, minor: str, arch: str) -> tuple[Base, list[str]]:
        """Return the image that a tag or digest names, and the digests of its layers."""
        architecture = _OCI_ARCHITECTURES.get(arch, arch)
        try:
            digest, top_manifest = self._get_document("manifests", reference)
            manifest = self._manifest_for_platform(top_manifest, architecture)
            config: dict[str, Any] = {}
            if "config" in manifest:
                _, config = self._get_document("blobs", manifest["config"]["digest"])
            if config.get("architecture") != architecture:
                raise SourceError(f"{host(self.url)} has no python:{minor}-slim for {arch}")
            if _has_old_glibc(config):
                raise SourceError(f"{host(self.url)} has only an image whose glibc is too old for today's wheels")
            python = _python_version(config, minor)
            size = sum(layer["size"] for layer in manifest["layers"])
            layers = [str(layer["digest"]) for layer in manifest["layers"]]
        except (ValueError, KeyError, TypeError, AttributeError):
            raise SourceError(f"{host(self.url)} does not answer as a registry does") from None
        return Base(kind="registry", python=python, arch=arch, digest=digest, size=size), layers

    def ping(self) -> None:
        """Raise Unreachable unless the registry answers within a few seconds.

        Only this has the short timeout. Looking up an image takes six more requests, which get the usual one.
        """
        call_with_short_timeout(self.url, lambda: self._web.request(f"{self.url}/v2/", allow=(401, 404)))

    def current(self, python: str, arch: str) -> Base:
        """Return the image that the tag of this Python, such as 3.12-slim, points to now."""
        version = Version(python)
        base, _ = self._inspect(f"{python}-slim", minor=f"3.{version.minor}", arch=arch)
        if version.pre is None:
            return base
        phase, number = version.pre
        return replace(base, prerelease=f"{phase}{number}")

    def layers(self, base: Base) -> list[str]:
        """Return the digests of an image's layers, from the bottom up."""
        _, layers = self._inspect(base.digest, minor=base.minor, arch=base.arch)
        return layers

    def pull(self, base: Base, folder: Path) -> list[Path]:
        """Download an image's layers, and return their files from the bottom up."""
        paths = []
        for number, digest in enumerate(self.layers(base)):
            path = folder / f"layer-{number}"
            url = f"{self.url}/v2{self._repository_paths[0]}/blobs/{digest}"
            # Docker Hub's token lasts five minutes, which the previous layer may have used up. This renews it.
            self._request("blobs", digest, method="HEAD")
            self._web.download(url, path, digest.removeprefix("sha256:"), self._headers)
            paths.append(path)
        return paths
