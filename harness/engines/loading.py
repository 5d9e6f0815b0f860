"""Put a layer on an image by `docker load`, with an archive that leaves out the layers that the engine has.

It gives the image that the Dockerfile describes. Building that makes some storage drivers compare every file of the
parent, which takes seconds on top of torch; loading takes a fraction of one.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..errors import as_machine_error
from ..host.cache import File, literal
from ..model.values import timestamp
from . import archive

_PLAIN_LINE = re.compile(r"|#.*|FROM \S+|COPY layer/ /|USER (?P<user>[\d:]+)|ENV(?P<env>( \w+=[\w,./:-]*)+)")


def settings(dockerfile: str, parent: dict[str, Any]) -> dict[str, Any] | None:
    """The image's configuration; None if the Dockerfile does more than add the layer and set variables and the user."""
    config = {key: parent["Config"].get(key) for key in ("User", "Env", "Labels")}
    for line in dockerfile.splitlines():
        if not (found := _PLAIN_LINE.fullmatch(line)):
            return None
        config["User"] = found["user"] or config["User"]
        config["Env"] = [*(config["Env"] or ()), *(found["env"] or "").split()]
    return config


def pack(files: Iterable[File], path: Path) -> tuple[File, str]:
    """The layer as a tar, and its digest."""
    hasher = hashlib.sha256()
    with as_machine_error(), path.open("wb") as file:
        for piece in archive.stream(files):
            hasher.update(piece)
            file.write(piece)
        return File(path.name, str(path), file.tell()), "sha256:" + hasher.hexdigest()


def loadable(name: str, layer: File, digest: str, config: object, parent: dict[str, Any]) -> Iterator[bytes]:
    below = parent["RootFS"]["Layers"]
    image = {
        "architecture": parent["Architecture"],
        "os": "linux",
        "created": timestamp(),
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [*below, digest]},
    }
    manifest = [{"Config": "image.json", "RepoTags": [name], "Layers": [*["absent.tar"] * len(below), layer.name]}]
    documents = [literal("manifest.json", json.dumps(manifest)), literal("image.json", json.dumps(image))]
    return archive.stream([*documents, layer])
