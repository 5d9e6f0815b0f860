"""The images of Docker or Podman. They are streamed, so the engine may be on another machine."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from docker.errors import NotFound

from harness.base.errors import ImageGone
from harness.base.host.cache import Cache, File, literal
from harness.base.host.settings import image_repository
from harness.base.host.threads import Stop, in_background
from harness.base.model.sandbox import USER
from harness.inside.events import PATH

from . import archive, loading, storage
from .daemon import Daemon, EngineRefusal, explained, refusal
from .protocol import Image

_IMAGE_LABEL = "repro-harness.image"
# Images are named by their content, so several caches may share one. Each adds a tag that says so.
_USED_BY = ".used-by-"


class ImageStore:
    def __init__(self, daemon: Daemon, cache: Cache, stop: Stop) -> None:
        self._api, self._is_podman, self._cache, self._stop = daemon.api, daemon.is_podman, cache, stop
        self._is_containerd = storage.is_containerd(daemon.info)
        self._arch = daemon.machine.arch
        self._ids: dict[str, str] = {}
        self._claimed: set[str] = set()

    def forget(self) -> None:
        """Note that an image which we knew has been removed."""
        self._ids.clear()
        self._claimed.clear()

    def _find(self, name: str) -> str | None:
        if name not in self._ids:
            with explained(), suppress(NotFound):
                self._ids[name] = self._api.inspect_image(name)["Id"]
        return self._ids.get(name)

    def has(self, name: str) -> bool:
        return self._find(name) is not None

    def ensure(self, image: Image) -> str:
        self._cache.hold(*(f"images/{one.name.partition(':')[2]}" for one in image.lineage()))
        if image.name not in self._claimed:
            self._build_and_claim(image)
        if not (found := self._find(image.name)):
            raise ImageGone(f"the image {image.name} was removed as soon as it was built")
        return found

    def _build_and_claim(self, image: Image) -> None:
        """Build an image unless the engine has it, and note on both sides that this cache uses it."""
        repository, _, tag = image.name.partition(":")
        claim = f"{tag}{_USED_BY}{self._cache.name}"
        # The mark holds the number of bytes that the image adds.
        mark = self._cache.folder / "images" / tag
        with self._cache.lock("image-" + tag):
            is_built = self.has(image.name)
            if not (is_built and mark.exists() and self.has(f"{repository}:{claim}")):
                mark.parent.mkdir(exist_ok=True)
                mark.touch()
                if not is_built:
                    self._build(image)
                with explained(), suppress(NotFound):
                    self._api.tag(image.name, repository, claim)
                mark.write_text(str(self._own_size(image)))
        self._claimed.add(image.name)

    def _own_size(self, image: Image) -> int:
        with explained(), suppress(NotFound):
            below = self._api.inspect_image(image.parent.name)["Size"] if image.parent and not image.rootfs else 0
            return int(self._api.inspect_image(image.name)["Size"] - below)
        return 0

    def _stream(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            self._stop.check()
            yield piece

    def _import(self, image: Image, files: Iterable[File]) -> None:
        if self._is_containerd:
            # An import would be compressed there, which takes long, and could have no layer loaded onto it.
            config = {"User": f"{USER}:{USER}", "Env": [f"PATH={PATH}", "LANG=C.UTF-8"], "Labels": {_IMAGE_LABEL: "1"}}
            arch = {"x86_64": "amd64", "aarch64": "arm64"}.get(self._arch, self._arch)
            nothing = {"Architecture": arch, "Config": {}, "RootFS": {"Layers": []}}
            with self._cache.scratch() as scratch:
                layer = loading.pack(files, scratch / "layer.tar")
                self._post("/images/load", {"quiet": "1"}, loading.for_containerd(image.name, *layer, config, nothing))
            return
        changes = [f"USER {USER}:{USER}", f"ENV PATH={PATH}", "ENV LANG=C.UTF-8", f"LABEL {_IMAGE_LABEL}=1"]
        repository, _, tag = image.name.partition(":")
        name = {"repo": image.name} if self._is_podman else {"repo": repository, "tag": tag}
        self._post("/images/create", {"fromSrc": "-", "changes": changes, **name}, archive.stream(files))

    def _build(self, image: Image) -> None:
        if image.rootfs:
            self._import(image, chain(image.rootfs(), image.files()))
            return
        assert image.parent
        # The parent may be gigabytes on their way, and this layer is made meanwhile.
        below = in_background(partial(self.ensure, image.parent))
        files = list(image.files())
        with self._cache.scratch() as scratch:
            layer = None if self._is_podman else loading.pack(files, scratch / "layer.tar")
            below.result()
            parent = self._inspected(image.parent)
            fits = not self._is_containerd or loading.layer_sizes(parent)
            if layer and fits:
                config = loading.config_of(parent, image.env)
                loadable = loading.for_containerd if self._is_containerd else loading.for_docker
                with suppress(EngineRefusal):
                    self._post("/images/load", {"quiet": "1"}, loadable(image.name, *layer, config, parent))
                    return
        query = {"t": image.name, "rm": "1", "forcerm": "1", "networkmode": "none", "q": "1"}
        context = [literal("Dockerfile", image.dockerfile), *(replace(one, name="layer/" + one.name) for one in files)]
        self._post("/build", query, archive.stream(context))

    def _inspected(self, image: Image) -> dict[str, Any]:
        """Return what the engine says of an image.

        It is asked anew, since a missing parent must never send the engine to look for our name in a registry.
        """
        for _ in range(2):
            self.ensure(image)
            with explained(), suppress(NotFound):
                return dict(self._api.inspect_image(image.name))
            self.forget()
        raise ImageGone(f"the image {image.name} keeps being removed")

    def _post(self, path: str, query: dict[str, Any], body: Iterator[bytes]) -> None:
        # The library's own build() would send the user's registry logins and proxy passwords along.
        url, headers = f"{self._api.base_url}/v{self._api.api_version}{path}", {"Content-Type": "application/x-tar"}
        with explained():
            response = self._api.post(url, params=query, data=self._stream(body), headers=headers, timeout=3600)
        # A load whose unpacking failed still ends well, as far as its status says.
        if not response.ok or re.search(rb'"errorDetail"|Error unpacking', response.content):
            raise refusal(response.text[-400:])

    def _tags(self) -> list[str]:
        with explained():
            listed = self._api.images(filters={"label": _IMAGE_LABEL})
        names = (name.rpartition("/")[2] for image in listed for name in image["RepoTags"] or [])
        return [name for name in names if name.startswith(image_repository() + ":")]

    def _other_users(self, name: str, tags: Iterable[str]) -> list[str]:
        """Return the tags by which other caches claim an image."""
        claims = (tag for tag in tags if tag.startswith(name + _USED_BY))
        return [tag for tag in claims if not tag.endswith(self._cache.name)]

    def stored(self, *, everything: bool) -> dict[str, int]:
        """Return this cache's images, or any that a harness made, with the bytes that removing each would free.

        Each comes before its parent, since an engine keeps a layer for as long as another stands on it.
        """
        tags = self._tags()
        images = {}
        for name, tag in {tag.partition(_USED_BY)[0]: tag for tag in tags}.items():
            with explained(), suppress(NotFound):
                images[name] = self._api.inspect_image(tag)
        sizes = {tuple(image["RootFS"]["Layers"]): image["Size"] for image in images.values()}
        stored = {}
        for name, image in sorted(images.items(), key=lambda item: -len(item[1]["RootFS"]["Layers"])):
            if everything or (self._cache.folder / "images" / name.partition(":")[2]).exists():
                stays = not everything and self._other_users(name, tags)
                stored[name] = 0 if stays else image["Size"] - sizes.get(tuple(image["RootFS"]["Layers"][:-1]), 0)
        return stored

    def remove(self, names: Iterable[str], *, everything: bool = False) -> None:
        """Give up these images. One that another cache uses stays in the engine, unless `everything` is asked for."""
        self.forget()
        tags = self._tags()
        for name in names:
            others = self._other_users(name, tags)
            removed = [f"{name}{_USED_BY}{self._cache.name}"]
            if everything or not others:
                removed += [*others, name]
            for tag in removed:
                with explained(), suppress(NotFound):
                    self._api.remove_image(tag)
