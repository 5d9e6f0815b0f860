"""The harness's own settings, read from the environment."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from platformdirs import user_cache_path

from harness.base.errors import InputError
from harness.base.text import byte_size

DOCKER_HUB = "https://registry-1.docker.io"
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def _source(name: str, default: str) -> str | None:
    setting = os.environ.get(name, "").strip() or default
    return None if setting.lower() == "none" else setting


@dataclass(frozen=True)
class Settings:
    cache: Path
    cache_limit: int | None
    registry: str | None
    torch_index: str | None
    conda_channel: str
    engine: str
    """What `--engine auto` means."""
    gpus: tuple[str, ...] | None
    mounts: bool
    """Whether a local engine gets a cell's packages as mounts, instead of in its image."""

    @classmethod
    def read(cls) -> Self:
        gpus, mount = os.environ.get("REPRO_GPUS"), os.environ.get("REPRO_MOUNT", "").strip().lower() or "auto"
        if mount not in ("auto", "always", "never"):
            raise InputError(f'REPRO_MOUNT is auto, always or never, not "{mount}"')
        try:
            limit = byte_size(given) if (given := os.environ.get("REPRO_CACHE_LIMIT", "").strip()) else None
        except ValueError as error:
            raise InputError(f"REPRO_CACHE_LIMIT: {error}") from None
        return cls(
            cache_limit=limit,
            mounts=mount != "never",
            cache=Path(os.environ.get("REPRO_CACHE") or user_cache_path("repro-harness")).expanduser().resolve(),
            registry=_source("REPRO_REGISTRY", DOCKER_HUB),
            torch_index=_source("REPRO_TORCH_INDEX", TORCH_CPU_INDEX),
            conda_channel=os.environ.get("REPRO_CONDA_CHANNEL") or "conda-forge",
            engine=os.environ.get("REPRO_ENGINE", "").strip().lower() or "auto",
            gpus=None if gpus is None else tuple(gpu for gpu in gpus.replace(",", " ").split() if gpu != "none"),
        )


def image_repository() -> str:
    name = os.environ.get("REPRO_IMAGE_NAME") or "repro-harness"
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
        raise InputError("REPRO_IMAGE_NAME takes lower-case letters, digits and dashes")
    return name


def shipped(name: str) -> Path:
    """Return a folder that is inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[2]
    inside = package / "_shipped" / name
    return inside if inside.is_dir() else package.parent / name
