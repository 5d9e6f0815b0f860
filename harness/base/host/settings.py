"""The harness's own settings, read from environment variables."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from platformdirs import user_cache_path

from harness.base.errors import InputError
from harness.base.text import parse_size

DOCKER_HUB = "https://registry-1.docker.io"
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def _read_variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _read_source_url(name: str, *, default: str) -> str | None:
    """Return the URL that a variable sets, or None if it turns that source off."""
    url = _read_variable(name) or default
    if url.lower() == "none":
        return None
    return url


def _read_mounts() -> bool:
    mode = _read_variable("REPRO_MOUNT").lower() or "auto"
    if mode not in ("auto", "always", "never"):
        raise InputError(f'REPRO_MOUNT must be auto, always or never, not "{mode}"')
    return mode != "never"


def _read_cache_limit() -> int | None:
    limit = _read_variable("REPRO_CACHE_LIMIT")
    if not limit:
        return None
    try:
        return parse_size(limit)
    except ValueError as error:
        raise InputError(f"REPRO_CACHE_LIMIT: {error}") from None


def _read_cache_folder() -> Path:
    folder = os.environ.get("REPRO_CACHE") or user_cache_path("repro-harness")
    return Path(folder).expanduser().resolve()


def _read_gpus() -> tuple[str, ...] | None:
    listing = os.environ.get("REPRO_GPUS")
    if listing is None:
        return None
    return tuple(gpu for gpu in listing.replace(",", " ").split() if gpu != "none")


@dataclass(frozen=True)
class Settings:
    """The values of the REPRO_* variables, with their defaults filled in."""

    cache: Path
    cache_limit: int | None
    registry: str | None
    torch_index: str | None
    conda_channel: str
    engine: str
    """The engine that `--engine auto` stands for."""
    gpus: tuple[str, ...] | None
    """The GPUs that runs may use. None means that the variable is not set."""
    mounts: bool
    """Whether a local engine gets a cell's packages as mounts, instead of in its image."""

    @classmethod
    def read(cls) -> Self:
        return cls(
            mounts=_read_mounts(),
            cache_limit=_read_cache_limit(),
            cache=_read_cache_folder(),
            registry=_read_source_url("REPRO_REGISTRY", default=DOCKER_HUB),
            torch_index=_read_source_url("REPRO_TORCH_INDEX", default=TORCH_CPU_INDEX),
            conda_channel=os.environ.get("REPRO_CONDA_CHANNEL") or "conda-forge",
            engine=_read_variable("REPRO_ENGINE").lower() or "auto",
            gpus=_read_gpus(),
        )


def image_repository() -> str:
    """Return the part of our images' names that comes before the tag."""
    name = os.environ.get("REPRO_IMAGE_NAME") or "repro-harness"
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
        raise InputError("REPRO_IMAGE_NAME takes lower-case letters, digits and dashes")
    return name


def data_folder(name: str) -> Path:
    """Return a data folder, such as "recipes". It is inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[2]
    in_wheel = package / "_shipped" / name
    if in_wheel.is_dir():
        return in_wheel
    return package.parent / name
