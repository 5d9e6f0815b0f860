"""Put a layer on an image by `docker load`, with an archive that leaves out the layers that the engine has.

This gives the same image as building the Dockerfile, as a test shows, and is much faster where mounts are not
available. A build makes some storage drivers compare every file of the parent. On fuse-overlayfs a thin layer loads in
0.11 s and builds in 0.83 s. On the containerd store, which Docker Desktop uses, one build on a parent of 187 MB reads
751 MB. That store loads only OCI archives, so there are two formats. Podman takes no partial archive, so it builds.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.base.errors import as_machine_error
from harness.base.host.cache import File, literal
from harness.base.model.values import timestamp

from . import archive

# The sizes of an image's layers, which containerd wants to be told and never tells.
_SIZES = "repro-harness.sizes"
_OCI = "application/vnd.oci.image"


def config_of(parent: dict[str, Any], added_env: Iterable[str]) -> dict[str, Any]:
    """Return the configuration of an image that inherits its parent's, and sets some more variables."""
    inherited = parent["Config"]
    env = [*(inherited.get("Env") or ()), *added_env]
    return {"User": inherited.get("User"), "Env": env, "Labels": inherited.get("Labels")}


def pack(files: Iterable[File], path: Path) -> tuple[File, str]:
    """Return the layer as a tar, and its digest."""
    hasher = hashlib.sha256()
    with as_machine_error(), path.open("wb") as file:
        for piece in archive.stream(files):
            hasher.update(piece)
            file.write(piece)
        return File(path.name, str(path), file.tell()), "sha256:" + hasher.hexdigest()


def _image(config: object, parent: dict[str, Any], digest: str) -> dict[str, Any]:
    return {
        "architecture": parent["Architecture"],
        "os": "linux",
        "created": timestamp(),
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [*parent["RootFS"]["Layers"], digest]},
    }


def for_docker(name: str, layer: File, digest: str, config: dict[str, Any], parent: dict[str, Any]) -> Iterator[bytes]:
    layers = [*["absent.tar"] * len(parent["RootFS"]["Layers"]), layer.name]
    manifest = literal("manifest.json", json.dumps([{"Config": "image.json", "RepoTags": [name], "Layers": layers}]))
    return archive.stream([manifest, literal("image.json", json.dumps(_image(config, parent, digest))), layer])


def layer_sizes(parent: dict[str, Any]) -> list[int] | None:
    """Return the size of each layer of an image, if all were loaded by `for_containerd` and so are uncompressed."""
    sizes = [int(size) for size in (parent["Config"].get("Labels") or {}).get(_SIZES, "").split()]
    return sizes if len(sizes) == len(parent["RootFS"]["Layers"]) else None


def for_containerd(
    name: str, layer: File, digest: str, config: dict[str, Any], parent: dict[str, Any]
) -> Iterator[bytes]:
    """Yield an OCI archive. containerd finds the layers that it leaves out among those that it has."""
    digests, sizes = [*parent["RootFS"]["Layers"], digest], [*(layer_sizes(parent) or ()), layer.size]
    blobs = [replace(layer, name="blobs/" + digest.replace(":", "/"))]

    def stored(kind: str, document: object) -> dict[str, Any]:
        content = json.dumps(document).encode()
        sha256 = hashlib.sha256(content).hexdigest()
        blobs.append(literal(f"blobs/sha256/{sha256}", content))
        return {"mediaType": f"{_OCI}.{kind}.v1+json", "digest": f"sha256:{sha256}", "size": len(content)}

    labelled = config | {"Labels": config["Labels"] | {_SIZES: " ".join(map(str, sizes))}}
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{_OCI}.manifest.v1+json",
        "config": stored("config", _image(labelled, parent, digest)),
        "layers": [
            {"mediaType": f"{_OCI}.layer.v1.tar", "digest": one, "size": size}
            for one, size in zip(digests, sizes, strict=True)
        ],
    }
    named = stored("manifest", manifest) | {"annotations": {"io.containerd.image.name": f"docker.io/library/{name}"}}
    index = literal("index.json", json.dumps({"schemaVersion": 2, "manifests": [named]}))
    return archive.stream([literal("oci-layout", '{"imageLayoutVersion": "1.0.0"}'), index, *blobs])
