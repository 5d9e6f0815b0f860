"""Read the official Python image from a registry, by the OCI distribution API, so that every engine gets the same."""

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
from .web import Web, host, promptly

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
# Official images from before this day have glibc 2.31 or older, and wheels are chosen for 2.34.
_BUILT_ON_DEBIAN_12 = "2023-06-13"
_ACCEPT = ", ".join(
    [
        "application/vnd.oci.image.index.v1+json",
        "application/vnd.oci.image.manifest.v1+json",
        "application/vnd.docker.distribution.manifest.list.v2+json",
        "application/vnd.docker.distribution.manifest.v2+json",
    ]
)


class Registry:
    def __init__(self, address: str, web: Web) -> None:
        # As with Docker, a registry on loopback is spoken to without TLS.
        local = re.match(r"([^/]*@)?(localhost|127\.[\d.]+|\[::1\])([:/]|$)", address)
        url = address if "://" in address else ("http://" if local else "https://") + address
        if not is_http(url):
            raise InputError("REPRO_REGISTRY is neither a host, a URL nor none")
        web.remember_credentials(url)
        parts = urlsplit(url)
        self.url, self._web = f"{parts.scheme}://{host(url)}", web
        self._user = parts.netloc.rpartition("@")[0]
        self._repositories = [f"{parts.path}/{name}".replace("//", "/") for name in ("library/python", "python")]
        self._headers = {"Accept": _ACCEPT}
        # By digest. Each request for a manifest counts against Docker Hub's pull limit.
        self._documents: dict[str, dict[str, Any]] = {}

    @property
    def repository(self) -> str:
        return host(self.url) + self._repositories[0]

    def _get(self, path: str, method: str = "GET") -> requests.Response:
        for repository in self._repositories:
            url = f"{self.url}/v2{repository}/{path}"
            response = self._web.request(url, method=method, headers=self._headers, allow=(401, 404))
            if response.status_code == 401:
                self._sign_in(response.headers.get("WWW-Authenticate", ""))
                # With a fresh token, 401 is how some registries say that they have no such name.
                response = self._web.request(url, method=method, headers=self._headers, allow=(401, 404))
            if response.status_code == 200:
                self._repositories = [repository]
                return response
        raise SourceError(f"{host(self.url)} does not have python {path.partition('/')[2]}")

    def _docker_login(self) -> str:
        """Return what `docker login` has stored for this registry, as it would stand before the @ of a URL."""
        from docker import auth, errors

        try:
            login = auth.load_config().resolve_authconfig(None if self.url == DOCKER_HUB else host(self.url)) or {}
        except errors.DockerException:
            return ""
        parts = [login.get(key) or login.get(key.title()) for key in ("username", "password")]
        return ":".join(quote(str(part), safe="") for part in parts) if all(parts) else ""

    def _sign_in(self, challenge: str) -> None:
        fields = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        if not challenge.lower().startswith("bearer") or not is_http(realm := fields.pop("realm", "")):
            raise SourceError(f"{host(self.url)} answered 401")
        if user := self._user or self._docker_login():
            self._web.remember_credentials(realm.replace("://", f"://{user}@", 1))
        answer = self._web.request(f"{realm}?{urlencode(fields)}").json()
        self._headers = {"Accept": _ACCEPT, "Authorization": f"Bearer {answer.get('token') or answer['access_token']}"}

    def _document(self, kind: str, reference: str) -> tuple[str, dict[str, Any]]:
        if reference in self._documents:
            return reference, self._documents[reference]
        response = self._get(f"{kind}/{reference}")
        digest = "sha256:" + hashlib.sha256(response.content).hexdigest()
        if reference.startswith("sha256:") and digest != reference:
            raise SourceError(f"{host(self.url)} served {reference} with the wrong hash")
        return digest, self._documents.setdefault(digest, response.json())

    def _describe(self, reference: str, minor: str, arch: str) -> tuple[Base, list[str]]:
        wanted = _ARCHITECTURES.get(arch, arch)
        try:
            digest, manifest = self._document("manifests", reference)
            for item in manifest.get("manifests", []):
                if (item["platform"]["os"], item["platform"]["architecture"]) == ("linux", wanted):
                    manifest = self._document("manifests", item["digest"])[1]
                    break
            config = self._document("blobs", manifest["config"]["digest"])[1] if "config" in manifest else {}
            if config.get("architecture") != wanted:
                raise SourceError(f"{host(self.url)} has no python:{minor}-slim for {arch}")
            if "2000" < str(config.get("created")) < _BUILT_ON_DEBIAN_12:
                raise SourceError(f"{host(self.url)} has only an image whose glibc is too old for today's wheels")
            variables = " ".join((config.get("config") or {}).get("Env") or [])
            size = sum(layer["size"] for layer in manifest["layers"])
            layers = [str(layer["digest"]) for layer in manifest["layers"]]
        except (ValueError, KeyError, TypeError, AttributeError):
            raise SourceError(f"{host(self.url)} does not answer as a registry does") from None
        stated = re.search(rf"PYTHON_VERSION=({re.escape(minor)}\.\d+)", variables)
        # Unstated, it is taken to be a late patch release, which is what such a tag holds.
        python = stated[1] if stated else f"{minor}.99"
        return Base(kind="registry", python=python, arch=arch, digest=digest, size=size), layers

    def greet(self) -> None:
        """Raise Unreachable unless it answers promptly. What follows takes six requests, and gets the usual time."""
        promptly(self.url, lambda: self._web.request(f"{self.url}/v2/", allow=(401, 404)))

    def current(self, python: str, arch: str) -> Base:
        version = Version(python)
        base = self._describe(f"{python}-slim", f"3.{version.minor}", arch)[0]
        return replace(base, prerelease="".join(map(str, version.pre or ())))

    def layers(self, base: Base) -> list[str]:
        return self._describe(base.digest, base.minor, base.arch)[1]

    def pull(self, base: Base, folder: Path) -> list[Path]:
        paths = []
        for number, digest in enumerate(self.layers(base)):
            paths.append(folder / f"layer-{number}")
            url = f"{self.url}/v2{self._repositories[0]}/blobs/{digest}"
            # Docker Hub's token lasts five minutes, which the layer before may have taken. Asking renews it.
            self._get(f"blobs/{digest}", "HEAD")
            self._web.download(url, paths[-1], digest.removeprefix("sha256:"), self._headers)
        return paths
