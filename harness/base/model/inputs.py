"""What a recipe's inputs are pinned to. It holds no address."""

from dataclasses import field
from typing import Annotated, Any

from pydantic import Field

from .values import value

Hex = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]


@value
class InputFile:
    path: str
    size: int | None = None
    oid: Hex | None = None
    """The Hub's name for its content: git's hash or, for a large file, its SHA-256."""
    sha256: Hex | None = None
    """Known once a probe has asked for it and it was fetched."""


@value
class Pin:
    key: Annotated[str, Field(pattern=r"^[0-9a-f]{12}$")]
    """Stands for the recipe's line."""
    commit: Hex
    """A repository's commit, or a file's SHA-256."""
    files: tuple[InputFile, ...]
    content_type: Annotated[str, Field(pattern=r"^[ -~]*$")] = ""
    card: dict[str, Any] = field(default_factory=dict)
    """What the Hub says of the repository and clients read."""

    @property
    def fetched(self) -> tuple[InputFile, ...]:
        return tuple(file for file in self.files if file.sha256)


@value
class PinFile:
    format: int = 1
    inputs: tuple[Pin, ...] = ()
