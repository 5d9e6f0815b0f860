"""Put a layer on an image by `docker load`, with an archive that leaves out the layers that the engine has.

This gives the same image as building the Dockerfile, as a test shows, and is much faster where mounts are not
available. A build makes some storage drivers compare every file of the parent. On fuse-overlayfs a thin layer loads in
0.11 s and builds in 0.83 s. On the containerd store, which Docker Desktop uses, one build on a parent of 187 MB reads
751 MB. That store loads only OCI archives, so there are two formats. Podman takes no partial archive, so it builds.

`parent` is always the answer to `docker inspect` for the parent image.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from harness.base.errors import as_machine_error
from harness.base.host.cache import File, in_memory_file
from harness.base.model.values import timestamp

from . import archive

# containerd needs the size of each layer in a manifest, but never reports it. So a label keeps the sizes.
_SIZES_LABEL = "repro-harness.sizes"
_OCI = "application/vnd.oci.image"


class PackedLayer(NamedTuple):
    """A layer as an uncompressed tar file on disk."""

    file: File
    digest: str


def child_config(parent: dict[str, Any], added_env: Iterable[str]) -> dict[str, Any]:
    """Return the configuration of an image that inherits its parent's, and sets some more variables."""
    inherited = parent["Config"]
    env = [*(inherited.get("Env") or ()), *added_env]
    return {"User": inherited.get("User"), "Env": env, "Labels": inherited.get("Labels")}


def pack(files: Iterable[File], path: Path) -> PackedLayer:
    """Write the files into a tar at `path`."""
    hasher = hashlib.sha256()
    with as_machine_error(), path.open("wb") as tar:
        for piece in archive.stream(files):
            hasher.update(piece)
            tar.write(piece)
        return PackedLayer(File(path.name, str(path), tar.tell()), f"sha256:{hasher.hexdigest()}")


def _image_json(layer: PackedLayer, *, config: dict[str, Any], parent: dict[str, Any]) -> dict[str, Any]:
    return {
        "architecture": parent["Architecture"],
        "os": "linux",
        "created": timestamp(),
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [*parent["RootFS"]["Layers"], layer.digest]},
    }


def docker_archive(name: str, layer: PackedLayer, *, config: dict[str, Any], parent: dict[str, Any]) -> Iterator[bytes]:
    """Stream an archive in Docker's own format. Docker never opens the file of a layer that it already has."""
    layer_files = ["absent.tar" for _ in parent["RootFS"]["Layers"]]
    layer_files.append(layer.file.name)
    manifest = json.dumps([{"Config": "image.json", "RepoTags": [name], "Layers": layer_files}])
    image = json.dumps(_image_json(layer, config=config, parent=parent))
    return archive.stream([in_memory_file("manifest.json", manifest), in_memory_file("image.json", image), layer.file])


def layer_sizes(parent: dict[str, Any]) -> list[int] | None:
    """Return the size of each layer of an image, if all came from `oci_archive` and so are uncompressed."""
    labels = parent["Config"].get("Labels") or {}
    sizes = [int(size) for size in labels.get(_SIZES_LABEL, "").split()]
    if len(sizes) != len(parent["RootFS"]["Layers"]):
        return None
    return sizes


def _json_blob(kind: str, document: object) -> tuple[File, dict[str, Any]]:
    """Return a document as a file of an OCI archive, and the descriptor that refers to it."""
    content = json.dumps(document).encode()
    sha256 = hashlib.sha256(content).hexdigest()
    descriptor = {"mediaType": f"{_OCI}.{kind}.v1+json", "digest": f"sha256:{sha256}", "size": len(content)}
    return in_memory_file(f"blobs/sha256/{sha256}", content), descriptor


def oci_archive(name: str, layer: PackedLayer, *, config: dict[str, Any], parent: dict[str, Any]) -> Iterator[bytes]:
    """Stream an OCI archive. containerd finds the layers that it leaves out among those that it has."""
    digests = [*parent["RootFS"]["Layers"], layer.digest]
    sizes = [*(layer_sizes(parent) or ()), layer.file.size]
    labels = config["Labels"] | {_SIZES_LABEL: " ".join(map(str, sizes))}
    image = _image_json(layer, config=config | {"Labels": labels}, parent=parent)
    config_blob, config_descriptor = _json_blob("config", image)
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{_OCI}.manifest.v1+json",
        "config": config_descriptor,
        "layers": [
            {"mediaType": f"{_OCI}.layer.v1.tar", "digest": digest, "size": size}
            for digest, size in zip(digests, sizes, strict=True)
        ],
    }
    manifest_blob, manifest_descriptor = _json_blob("manifest", manifest)
    manifest_descriptor["annotations"] = {"io.containerd.image.name": f"docker.io/library/{name}"}
    files = [
        in_memory_file("oci-layout", '{"imageLayoutVersion": "1.0.0"}'),
        in_memory_file("index.json", json.dumps({"schemaVersion": 2, "manifests": [manifest_descriptor]})),
        replace(layer.file, name="blobs/" + layer.digest.replace(":", "/")),
        config_blob,
        manifest_blob,
    ]
    return archive.stream(files)
