"""Build, list and remove images in Docker or Podman. All files are streamed, so the engine may be remote."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from docker.errors import NotFound

from harness.base.errors import ImageGone
from harness.base.host.cache import Cache, File, in_memory_file
from harness.base.host.settings import image_repository
from harness.base.host.threads import Stop, in_background
from harness.base.model.sandbox import USER
from harness.inside.events import PATH

from . import archive, loading, storage
from .daemon import Daemon, EngineRefusal, refusal_error, translate_errors
from .protocol import Image, tag_of

_IMAGE_LABEL = "repro-harness.image"
_USED_BY = ".used-by-"
_OCI_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_UPLOAD_SECONDS = 3600


def _layers_of(inspected: dict[str, Any]) -> tuple[str, ...]:
    return tuple(inspected["RootFS"]["Layers"])


class ImageStore:
    """The images that one cache has in an engine.

    Images are named by their content, so several caches may share one. A cache claims each image that it uses in two
    places: with the tag NAME.used-by-CACHE in the engine, and with a marker file in its own section "images". The
    marker holds the number of bytes that the image adds to its parent.
    """

    def __init__(self, daemon: Daemon, cache: Cache, stop: Stop) -> None:
        self._api = daemon.api
        self._is_podman = daemon.is_podman
        self._is_containerd = storage.is_containerd(daemon.info)
        self._arch = daemon.machine.arch
        self._cache = cache
        self._stop = stop
        self._ids: dict[str, str] = {}
        self._claimed: set[str] = set()

    def forget(self) -> None:
        """Forget which images exist. Call this when one turns out to have been removed."""
        self._ids.clear()
        self._claimed.clear()

    def _find_id(self, name: str) -> str | None:
        if name not in self._ids:
            with translate_errors(), suppress(NotFound):
                self._ids[name] = self._api.inspect_image(name)["Id"]
        return self._ids.get(name)

    def has(self, name: str) -> bool:
        return self._find_id(name) is not None

    def ensure(self, image: Image) -> str:
        """Build the image unless the engine has it, and return its id."""
        self._cache.hold(*(f"images/{tag_of(layer.name)}" for layer in image.lineage()))
        if image.name not in self._claimed:
            self._build_and_claim(image)
        image_id = self._find_id(image.name)
        if not image_id:
            raise ImageGone(f"the image {image.name} was removed as soon as it was built")
        return image_id

    def _marker(self, name: str) -> Path:
        return self._cache.folder / "images" / tag_of(name)

    def _build_and_claim(self, image: Image) -> None:
        repository, _, tag = image.name.partition(":")
        claim = f"{tag}{_USED_BY}{self._cache.name}"
        marker = self._marker(image.name)
        with self._cache.lock(f"image-{tag}"):
            is_built = self.has(image.name)
            is_claimed = is_built and marker.exists() and self.has(f"{repository}:{claim}")
            if not is_claimed:
                marker.parent.mkdir(exist_ok=True)
                marker.touch()
                if not is_built:
                    self._build(image)
                with translate_errors(), suppress(NotFound):
                    self._api.tag(image.name, repository, claim)
                marker.write_text(str(self._added_size(image)))
        self._claimed.add(image.name)

    def _added_size(self, image: Image) -> int:
        """Return the bytes that an image adds to its parent."""
        with translate_errors(), suppress(NotFound):
            parent_size = 0
            if image.parent and not image.rootfs:
                parent_size = self._api.inspect_image(image.parent.name)["Size"]
            return int(self._api.inspect_image(image.name)["Size"] - parent_size)
        return 0

    def _build(self, image: Image) -> None:
        if image.rootfs:
            files = chain(image.rootfs(), image.files())
            if self._is_containerd:
                self._load_first_layer(image, files)
            else:
                self._import_first_layer(image, files)
        else:
            self._add_layer(image)

    def _import_first_layer(self, image: Image, files: Iterable[File]) -> None:
        """Make an image without a parent, as `docker import` does. Neither a build nor a mount can do that."""
        changes = [f"USER {USER}:{USER}", f"ENV PATH={PATH}", "ENV LANG=C.UTF-8", f"LABEL {_IMAGE_LABEL}=1"]
        query = {"fromSrc": "-", "changes": changes}
        if self._is_podman:
            query["repo"] = image.name
        else:
            repository, _, tag = image.name.partition(":")
            query["repo"] = repository
            query["tag"] = tag
        self._post("/images/create", query, archive.stream(files))

    def _load_first_layer(self, image: Image, files: Iterable[File]) -> None:
        """Make an image without a parent on the containerd store.

        An import would be compressed there. That takes long, and no layer could be loaded onto the result.
        """
        config = {"User": f"{USER}:{USER}", "Env": [f"PATH={PATH}", "LANG=C.UTF-8"], "Labels": {_IMAGE_LABEL: "1"}}
        architecture = _OCI_ARCHITECTURES.get(self._arch, self._arch)
        empty_parent = {"Architecture": architecture, "Config": {}, "RootFS": {"Layers": []}}
        with self._cache.scratch() as scratch:
            layer = loading.pack(files, scratch / "layer.tar")
            self._load(loading.oci_archive(image.name, layer, config=config, parent=empty_parent))

    def _add_layer(self, image: Image) -> None:
        """Put an image's files on its parent: by a load where that works, and by a build elsewhere."""
        assert image.parent
        # The parent may need gigabytes of downloads, so this layer is packed meanwhile.
        ensuring_parent = in_background(partial(self.ensure, image.parent))
        files = list(image.files())
        with self._cache.scratch() as scratch:
            layer = None
            if not self._is_podman:
                layer = loading.pack(files, scratch / "layer.tar")
            ensuring_parent.result()
            parent = self._ensure_and_inspect(image.parent)
            if layer and self._try_to_load(image, layer, parent):
                return
        self._build_dockerfile(image, files)

    def _try_to_load(self, image: Image, layer: loading.PackedLayer, parent: dict[str, Any]) -> bool:
        if self._is_containerd and not loading.layer_sizes(parent):
            return False
        config = loading.child_config(parent, image.env)
        make_archive = loading.oci_archive if self._is_containerd else loading.docker_archive
        try:
            self._load(make_archive(image.name, layer, config=config, parent=parent))
        except EngineRefusal:
            return False
        return True

    def _load(self, image_archive: Iterator[bytes]) -> None:
        self._post("/images/load", {"quiet": "1"}, image_archive)

    def _build_dockerfile(self, image: Image, files: Sequence[File]) -> None:
        query = {"t": image.name, "rm": "1", "forcerm": "1", "networkmode": "none", "q": "1"}
        context = [in_memory_file("Dockerfile", image.dockerfile)]
        context += [replace(file, name=f"layer/{file.name}") for file in files]
        self._post("/build", query, archive.stream(context))

    def _ensure_and_inspect(self, image: Image) -> dict[str, Any]:
        """Return the engine's description of an image, and build it again if it was removed.

        This always asks the engine. If a parent were missing, a build would look for its name in a registry.
        """
        for _ in range(2):
            self.ensure(image)
            with translate_errors(), suppress(NotFound):
                return dict(self._api.inspect_image(image.name))
            self.forget()
        raise ImageGone(f"the image {image.name} keeps being removed")

    def _until_stopped(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            self._stop.check()
            yield piece

    def _post(self, path: str, query: dict[str, Any], body: Iterator[bytes]) -> None:
        # docker-py's own build() would send the user's registry logins and proxy passwords along.
        url = f"{self._api.base_url}/v{self._api.api_version}{path}"
        headers = {"Content-Type": "application/x-tar"}
        with translate_errors():
            response = self._api.post(
                url, params=query, data=self._until_stopped(body), headers=headers, timeout=_UPLOAD_SECONDS
            )
        # A load that fails to unpack still has a good status.
        if not response.ok or re.search(rb'"errorDetail"|Error unpacking', response.content):
            raise refusal_error(response.text[-400:])

    def _all_tags(self) -> list[str]:
        """List the names and claims of the images that any cache has made, without a registry's prefix."""
        with translate_errors():
            images = self._api.images(filters={"label": _IMAGE_LABEL})
        tags = [tag.rpartition("/")[2] for image in images for tag in image["RepoTags"] or []]
        return [tag for tag in tags if tag.startswith(f"{image_repository()}:")]

    def _claims_of_other_caches(self, name: str, tags: Iterable[str]) -> list[str]:
        claims = [tag for tag in tags if tag.startswith(name + _USED_BY)]
        return [claim for claim in claims if not claim.endswith(self._cache.name)]

    def removable_sizes(self, *, everything: bool) -> dict[str, int]:
        """Return this cache's images, or with `everything` those of any cache, and the bytes that removing each frees.

        Each image comes before its parent, since an engine keeps a layer for as long as another is built on it.
        """
        tags = self._all_tags()
        tag_by_name = {tag.partition(_USED_BY)[0]: tag for tag in tags}
        images = {}
        for name, tag in tag_by_name.items():
            with translate_errors(), suppress(NotFound):
                images[name] = self._api.inspect_image(tag)
        size_by_layers = {_layers_of(image): image["Size"] for image in images.values()}
        freed = {}
        for name in sorted(images, key=lambda name: -len(_layers_of(images[name]))):
            if not everything and not self._marker(name).exists():
                continue
            if not everything and self._claims_of_other_caches(name, tags):
                freed[name] = 0
            else:
                parent_layers = _layers_of(images[name])[:-1]
                freed[name] = images[name]["Size"] - size_by_layers.get(parent_layers, 0)
        return freed

    def remove(self, names: Iterable[str], *, everything: bool = False) -> None:
        """Drop this cache's claim on these images, and remove them.

        An image that another cache claims stays in the engine, unless `everything` is set.
        """
        self.forget()
        tags = self._all_tags()
        for name in names:
            other_claims = self._claims_of_other_caches(name, tags)
            tags_to_remove = [f"{name}{_USED_BY}{self._cache.name}"]
            if everything or not other_claims:
                tags_to_remove += [*other_claims, name]
            for tag in tags_to_remove:
                with translate_errors(), suppress(NotFound):
                    self._api.remove_image(tag)
